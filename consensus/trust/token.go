package trust

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base32"
	"encoding/hex"
	"strings"

	"bigc/consensus/fault"
)

// TokenKind says what a token is good for.
type TokenKind string

// A join token admits a host. A user token speaks for one user from anywhere.
const (
	JoinToken TokenKind = "join"
	UserToken TokenKind = "user"
)

// Token is a secret together with the pin of the cluster that knows it, so its
// holder can tell that cluster from an impostor before showing the secret.
type Token struct {
	Kind   TokenKind
	Pin    Pin
	secret [20]byte
}

var tokenText = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// NewToken draws a token.
func NewToken(kind TokenKind, pin Pin) Token {
	t := Token{Kind: kind, Pin: pin}
	_, _ = rand.Read(t.secret[:]) // never fails
	return t
}

// Reveal returns the token as its holder types it. There is no String method, so
// that a token does not slip into a log in a usable form.
func (t Token) Reveal() string {
	return "bigc-" + string(t.Kind) + "-" + tokenText.EncodeToString(append(t.Pin[:], t.secret[:]...))
}

// ParseToken is the reverse of Reveal. It ignores surrounding white space.
func ParseToken(text string) (Token, error) {
	parts := strings.SplitN(strings.TrimSpace(text), "-", 3)
	if len(parts) == 3 && parts[0] == "bigc" {
		t := Token{Kind: TokenKind(parts[1])}
		raw, err := tokenText.DecodeString(parts[2])
		if err == nil && len(raw) == len(t.Pin)+len(t.secret) && (t.Kind == JoinToken || t.Kind == UserToken) {
			copy(t.secret[:], raw[copy(t.Pin[:], raw):])
			return t, nil
		}
	}
	return Token{}, fault.Invalid.Errorf("the token is malformed or cut short: copy the whole line that `bigc token create` prints")
}

// TokenHash is all that the cluster stores of a token.
type TokenHash [sha256.Size]byte

// Hash returns what the cluster looks the token up by.
func (t Token) Hash() TokenHash { return sha256.Sum256(append([]byte(t.Kind), t.secret[:]...)) }

// ID is the name under which a token is listed and revoked.
func (h TokenHash) ID() string { return hex.EncodeToString(h[:6]) }

// TLS connects only to a member of the token's cluster.
func (t Token) TLS() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // the pin takes the place of system roots and host names
		VerifyConnection: func(conn tls.ConnectionState) error {
			chain := conn.PeerCertificates
			if root := chain[len(chain)-1]; PinOf(root.Raw) == t.Pin {
				roots := x509.NewCertPool()
				roots.AddCert(root)
				_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots})
				return err
			}
			return fault.Unauthenticated.Errorf(
				"the token belongs to another cluster: make one with `bigc token create` on a member of this one")
		},
	}
}
