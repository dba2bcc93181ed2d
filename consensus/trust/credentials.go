package trust

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync/atomic"
)

// Credentials prove that a node is a member, and check the same of its peers.
type Credentials struct {
	Pin      Pin
	key      Key
	secret   [32]byte
	roots    *x509.CertPool
	sessions tls.ClientSessionCache
	cert     atomic.Pointer[tls.Certificate]
}

// NewCredentials joins a node's key with the grant that was issued for it.
func NewCredentials(key Key, grant Grant) (*Credentials, error) {
	root, err := x509.ParseCertificate(grant.Authority)
	if err != nil {
		return nil, fmt.Errorf("read the authority's certificate: %w", err)
	}
	c := &Credentials{
		Pin: PinOf(grant.Authority), key: key, secret: grant.Secret,
		roots: x509.NewCertPool(), sessions: tls.NewLRUClientSessionCache(256),
	}
	c.roots.AddCert(root)
	return c, c.Renew(grant)
}

// Renew switches new connections to a later certificate for the same key.
func (c *Credentials) Renew(grant Grant) error {
	signer, err := c.key.signer()
	if err != nil {
		return err
	}
	leaf, err := x509.ParseCertificate(grant.Cert)
	if err != nil {
		return fmt.Errorf("read this node's certificate: %w", err)
	}
	// The authority rides along for clients that know only its pin.
	c.cert.Store(&tls.Certificate{Certificate: [][]byte{grant.Cert, grant.Authority}, PrivateKey: signer, Leaf: leaf})
	return nil
}

// Certificate returns the node's current certificate.
func (c *Credentials) Certificate() *x509.Certificate { return c.cert.Load().Leaf }

// Secret returns a key for one purpose that is the same on every member.
func (c *Credentials) Secret(purpose string) [32]byte {
	mac := hmac.New(sha256.New, c.secret[:])
	mac.Write([]byte(purpose))
	return [32]byte(mac.Sum(nil))
}

// FrontTLS serves clients, which have no certificate.
func (c *Credentials) FrontTLS() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS13,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.cert.Load(), nil },
	}
}

// ServerTLS serves members only.
func (c *Credentials) ServerTLS() *tls.Config {
	config := c.FrontTLS()
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, c.roots
	return config
}

// ClientTLS connects to the named member and no other.
func (c *Credentials) ClientTLS(node string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: c.roots, ServerName: serverName(node), ClientSessionCache: c.sessions,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.cert.Load(), nil },
	}
}

// NodeOf names the member at the other end of a verified connection.
func NodeOf(conn tls.ConnectionState) string { return conn.PeerCertificates[0].Subject.CommonName }
