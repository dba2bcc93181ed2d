package trust

import "bigc/consensus/fault"

// Caller is who a request comes from. One name governs files, jobs and all else.
type Caller struct {
	User   string   `cbor:"1,keyasint,omitempty"`
	Groups []string `cbor:"2,keyasint,omitempty"`
	// Super is set for root and for the user that the node runs as. They pass
	// every permission check and may act as anyone.
	Super bool `cbor:"3,keyasint,omitempty"`
	// Claimed is set on a trusted network, where the caller's word for its name is
	// taken. Until it gives one it is Nobody.
	Claimed bool `cbor:"4,keyasint,omitempty"`
}

// Nobody is the user of a caller on a trusted network that gave no name.
const Nobody = "nobody"

// System is bigc itself, doing the cluster's own housekeeping. What bigc does
// for a user it does as that user.
var System = Caller{User: "root", Super: true}

// NeedSuper refuses anyone but a superuser the named action.
func (c Caller) NeedSuper(action string) error {
	if c.Super {
		return nil
	}
	return fault.Denied.Errorf("%s may not %s: run the command as root or as the user that runs bigc", c.User, action)
}
