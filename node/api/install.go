package api

import (
	"encoding/base64"
	"fmt"
	"net/netip"
)

// InstallerPath is where every node serves install.sh, to any host.
const InstallerPath = "/install.sh"

// Origin is a node that a new host can install from.
type Origin struct {
	Addr    netip.AddrPort `json:"addr"`
	KeyHash []byte         `json:"key_hash"` // SHA-256 of its public key
}

// Pin is the node's key as curl's --pinnedpubkey takes it.
func (o Origin) Pin() string { return "sha256//" + base64.StdEncoding.EncodeToString(o.KeyHash) }

// JoinLine is the shell command that installs bigc and joins. It has no sudo, which
// would write the token to the system's log.
func (o Origin) JoinLine(token string) string {
	return fmt.Sprintf("curl -fsSk --pinnedpubkey %s 'https://%s%s' | BIGC_TOKEN=%s sh", o.Pin(), o.Addr, InstallerPath, token)
}
