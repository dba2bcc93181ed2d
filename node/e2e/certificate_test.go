package e2e

import (
	"archive/zip"
	"crypto/x509"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/node/api"
)

// keysFile is a node's key and certificate, as its directory holds them.
type keysFile struct {
	Key   trust.Key   `cbor:"1,keyasint"`
	Grant trust.Grant `cbor:"2,keyasint"`
}

func readKeys(t *testing.T, n *Node) (keys keysFile, cert *x509.Certificate) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(n.Dir, "keys"))
	Check(t, err)
	Check(t, state.Decode(data, &keys))
	cert, err = x509.ParseCertificate(keys.Grant.Cert)
	Check(t, err)
	return keys, cert
}

func authorityOf(t *testing.T, n *Node) trust.Authority {
	t.Helper()
	path := filepath.Join(TempDir(t), "backup.zip")
	n.Run("backup", path)
	archive, err := zip.OpenReader(path)
	Check(t, err)
	defer archive.Close()
	data, err := fs.ReadFile(archive, api.BackupSeedEntry)
	Check(t, err)
	var seed coordinator.Seed
	Check(t, state.Decode(data, &seed))
	return seed.Authority
}

func TestCertificatesRenewThemselves(t *testing.T) {
	t.Parallel()
	c := Start(t, 3)
	ageing, expired := c.Add("--gateway"), c.Add("--gateway")
	c.WaitHealthy()
	authority := authorityOf(t, c.Any())
	for _, n := range c.Nodes {
		n.Kill()
		age := 2 * trust.CertificateTerm
		if n == ageing {
			age = trust.CertificateTerm * 3 / 4
		}
		keys, cert := readKeys(t, n)
		var err error
		keys.Grant, err = authority.Issue(cert.Subject.CommonName, cert.RawSubjectPublicKeyInfo, time.Now().Add(-age))
		Check(t, err)
		Check(t, os.WriteFile(filepath.Join(n.Dir, "keys"), state.Encode(keys), 0o600))
	}

	// The voters need no quorum for it, and only the last node needs its token again.
	for _, n := range c.Nodes {
		if n != expired {
			n.Flags, n.Env = c.Flags, nil
		}
		n.Start()
		Eventually(t, n.Addr+" has a new certificate", func() bool {
			_, cert := readKeys(t, n)
			return time.Until(cert.NotAfter) > trust.CertificateTerm/2
		})
	}
	if status := c.WaitHealthy(); len(status.Nodes) != len(c.Nodes) {
		t.Errorf("a node came back as a new one: %+v", status.Nodes)
	}
}
