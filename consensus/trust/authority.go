// Package trust owns certificates, tokens and the question of who a caller is.
//
// The first node makes an Authority, which the voters replicate. Each node holds
// Credentials issued by it, and a Token pins it. The Gate names the user behind a
// client's connection, or refuses it; every client port goes through the Gate.
package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"time"

	"bigc/consensus/fault"
)

// CertificateTerm is how long a node's certificate is good for.
const CertificateTerm = 365 * 24 * time.Hour

// Certificates are valid from long ago, so a host with a slow clock can join.
var longAgo = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// Authority is a cluster's root of trust.
type Authority struct {
	Cert []byte `cbor:"1,keyasint"` // DER
	Key  []byte `cbor:"2,keyasint"` // PKCS #8
	// Secret is shared by all members. Keys for gossip and block tokens derive from it.
	Secret [32]byte `cbor:"3,keyasint"`
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority() (Authority, error) {
	key, err := NewKey()
	if err != nil {
		return Authority{}, err
	}
	signer, err := key.signer()
	if err != nil {
		return Authority{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "bigc cluster authority"},
		NotBefore: longAgo, NotAfter: time.Now().AddDate(100, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign,
	}
	a := Authority{Key: key}
	_, _ = rand.Read(a.Secret[:]) // never fails
	a.Cert, err = x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	return a, err
}

// Grant is what the authority hands to a node that it admits.
type Grant struct {
	Authority []byte   `json:"authority" cbor:"1,keyasint"`
	Cert      []byte   `json:"cert" cbor:"2,keyasint"`
	Secret    [32]byte `json:"secret" cbor:"3,keyasint"`
}

// Issue certifies that the holder of publicKey (PKIX) is the named node.
func (a Authority) Issue(node string, publicKey []byte, now time.Time) (Grant, error) {
	public, err := x509.ParsePKIXPublicKey(publicKey)
	if err != nil {
		return Grant{}, fault.Invalid.Errorf("read the key of node %s: %v", node, err)
	}
	root, err := x509.ParseCertificate(a.Cert)
	if err != nil {
		return Grant{}, fmt.Errorf("read the authority's certificate: %w", err)
	}
	signer, err := Key(a.Key).signer()
	if err != nil {
		return Grant{}, err
	}
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: node},
		DNSNames:  []string{serverName(node)},
		NotBefore: longAgo, NotAfter: now.Add(CertificateTerm),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, root, public, signer)
	return Grant{Authority: a.Cert, Cert: cert, Secret: a.Secret}, err
}

func serverName(node string) string { return node + ".node.bigc" }

// Pin is the hash of an authority's certificate. It identifies the cluster.
type Pin [sha256.Size]byte

// PinOf returns the pin of an authority's certificate.
func PinOf(cert []byte) Pin { return sha256.Sum256(cert) }

// Cluster is the short form of the pin that people see.
func (p Pin) Cluster() string { return hex.EncodeToString(p[:6]) }

// Key is a private key in PKCS #8 form.
type Key []byte

// NewKey makes a P-256 key, the kind that every TLS client knows.
func NewKey() (Key, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

// Public returns the public half in PKIX form.
func (k Key) Public() ([]byte, error) {
	signer, err := k.signer()
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKIXPublicKey(signer.Public())
}

func (k Key) signer() (*ecdsa.PrivateKey, error) {
	parsed, err := x509.ParsePKCS8PrivateKey(k)
	if err != nil {
		return nil, fmt.Errorf("read private key: %w", err)
	}
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("read private key: unexpected %T", parsed)
	}
	return key, nil
}
