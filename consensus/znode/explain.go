package znode

import "bigc/consensus/fault"

// The tree refuses with a bare fault.Kind, which is all that the wire protocol
// carries. This file has the words for people.

// MaxSize bounds the path and data of one op that does not come over the wire
// protocol. It leaves room for a header in the 1 MiB that clients will read.
const MaxSize = 1023 << 10

const askAnOperator = "put user:password in BIGC_ZK_AUTH, or run the command as root or as the user that runs bigc"

// Vet finds what is wrong with op whatever the tree holds.
func (op *Op) Vet() error {
	size := len(op.Path) + len(op.Data)
	if op.Verb == Import && size > 1<<20 { // a client could have written up to that
		return fault.TooLarge.Errorf("cannot import %.200s, as a znode holds at most 1 MiB: move its data to a file first", op.Path)
	}
	if (op.Mode == TTL || op.Mode == SequentialTTL) && (op.TTL < 1 || op.TTL > MaxTTL) {
		return fault.Invalid.Errorf("give %.200s a TTL of at least 1ms and at most 34 years", op.Path)
	}
	if op.Verb != Import && size > MaxSize {
		return fault.TooLarge.Errorf("a znode holds at most %d KiB of path and data: keep larger data in a file", MaxSize>>10)
	}
	if op.Mode.IsSequential() && flawOf(op.Path+"0") == "" {
		return nil
	}
	return CheckPath(op.Path)
}

// Explain turns the refusal of op into an error that says what to do.
func (op *Op) Explain(refusal fault.Kind) error {
	why := string(refusal)
	switch refusal {
	case fault.NotFound:
		if why = "it does not exist"; op.Verb == Create {
			why = "its parent does not exist; add -p to create parents"
		} else if op.Verb == Import {
			why = "its parent does not exist; put the parent's line before it"
		}
	case fault.Exists:
		if why = "it already exists"; op.Verb == Create {
			why += "; change it with bigc zk set"
		}
	case fault.InvalidACL:
		why = "its ACL is invalid; the schemes are world, auth, digest, ip and sasl, and auth needs user:password in BIGC_ZK_AUTH"
	case fault.NotEmpty:
		why = "it has children; add -r to delete them too"
	case fault.BadVersion:
		why = "it is no longer at that version; read it again"
	case fault.EphemeralParent:
		why = "its parent is ephemeral and cannot have children"
	case fault.Unsupported:
		why = "bigc has no quotas on znodes, so there is none to set"
	case fault.TooLarge:
		why = "its parent has used up its sequence numbers; use another parent"
	case fault.Denied, fault.Invalid:
		if op.Path == "/" && op.Verb == Delete || Reserved(op.Path) {
			why = "it belongs to the cluster; name a znode of your own"
		} else if refusal == fault.Denied {
			why = "an ACL forbids it; " + askAnOperator
		}
	}
	verb := map[Verb]string{Create: "create", Delete: "delete", SetData: "set", SetACL: "set the ACL of", Check: "check", Import: "import"}[op.Verb]
	return refusal.Errorf("cannot %s %s: %s", verb, op.Path, why)
}

// ExplainRead does for a read what Explain does for an op.
func ExplainRead(path string, refusal fault.Kind) error {
	if refusal == fault.Denied {
		return refusal.Errorf("cannot read %s: its ACL forbids it; %s", path, askAnOperator)
	}
	return refusal.Errorf("znode %s does not exist; see what does with bigc zk ls", path)
}
