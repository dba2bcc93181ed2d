// Package sasl is the server's side of SASL DIGEST-MD5 (RFC 2831), by which a client
// proves that it knows a password without sending it.
//
// It offers authentication only: what follows on the connection is neither signed nor
// encrypted. The caller carries the messages, and keeps the secrets.
package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"strings"

	"bigc/consensus/fault"
)

// Mechanism is the name by which protocols negotiate this package's exchange.
const Mechanism = "DIGEST-MD5"

// maxResponse is the RFC's limit.
const maxResponse = 4096

// Exchange is one client's one try.
type Exchange struct {
	realm, nonce string
	used         bool
}

// Begin starts an exchange. The realm is the server's own constant, with no quotes in it.
func Begin(realm string) *Exchange { return &Exchange{realm: realm, nonce: rand.Text()} }

// Challenge is the first message, which the server sends.
func (e *Exchange) Challenge() []byte {
	return []byte(`realm="` + e.realm + `",nonce="` + e.nonce + `",qop="auth",charset=utf-8,algorithm=md5-sess`)
}

// Secret returns all that a server needs to keep of a password. It is as good as the
// password within its realm.
func Secret(user, realm, password string) []byte {
	sum := md5.Sum([]byte(latin1(user) + ":" + latin1(realm) + ":" + latin1(password)))
	return sum[:]
}

// Verify checks the client's answer to the challenge. secretOf returns nil for an
// unknown user. The proof is the last message, and shows the client that the server
// knows the secret too. Every failure is fault.Unauthenticated, and an unknown user
// looks like a wrong password.
func (e *Exchange) Verify(response []byte, secretOf func(user string) []byte) (user string, proof []byte, err error) {
	if e.used || len(response) > maxResponse {
		return "", nil, fault.Unauthenticated.Errorf("the SASL response is a second one, or is over %d bytes", maxResponse)
	}
	e.used = true
	said, ok := parse(string(response))
	if _, given := said["qop"]; ok && !given {
		said["qop"] = "auth"
	}
	user = said["username"]
	actAs, acts := said["authzid"]
	switch {
	case !ok || said["nonce"] != e.nonce || said["nc"] != "00000001" || said["cnonce"] == "":
		return "", nil, fault.Unauthenticated.Errorf("the SASL response does not answer this %s challenge", Mechanism)
	case said["qop"] != "auth":
		return "", nil, fault.Unauthenticated.Errorf("SASL can neither sign nor encrypt here: set the client's protection to authentication")
	case actAs != "" && actAs != user:
		return "", nil, fault.Unauthenticated.Errorf("SASL user %q may not act as %q: leave out the authorization id", user, actAs)
	}
	secret := secretOf(user)
	session := string(secret) + ":" + e.nonce + ":" + said["cnonce"]
	if acts {
		session += ":" + actAs
	}
	digest := func(method string) string {
		return hash(hash(session), e.nonce, said["nc"], said["cnonce"], said["qop"], hash(method, said["digest-uri"]))
	}
	if subtle.ConstantTimeCompare([]byte(said["response"]), []byte(digest("AUTHENTICATE"))) != 1 || secret == nil {
		return "", nil, fault.Unauthenticated.Errorf("SASL user %q is unknown, or the password is wrong", user)
	}
	return user, []byte("rspauth=" + digest("")), nil
}

func hash(parts ...string) string {
	sum := md5.Sum([]byte(strings.Join(parts, ":")))
	return hex.EncodeToString(sum[:])
}

// latin1 recodes text that ISO 8859-1 can hold, as the RFC wants before hashing.
func latin1(s string) string {
	var recoded []byte
	for _, r := range s {
		if r > 0xff {
			return s
		}
		recoded = append(recoded, byte(r))
	}
	return string(recoded)
}
