package znode

import (
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// Past is what an imported znode brings from the tree that it was in.
type Past struct {
	// Stat gives the zxids, times, Version and Aversion. The rest follows from the tree.
	Stat Stat `cbor:"1,keyasint"`
	// Sequence is the number of its next sequential child.
	Sequence int64 `cbor:"2,keyasint,omitempty"`
	// Counted says that the parent was imported too, so its stat already tells of this child.
	Counted bool `cbor:"3,keyasint,omitempty"`
	// Seen is the last zxid of that tree. This one's rises above it and above Stat's,
	// as a server that is behind its client must turn it away.
	Seen Zxid `cbor:"4,keyasint,omitempty"`
}

// Sequence works out the number of the next sequential child, for a znode of which
// only the stat is known. It is right for the first 2^31 children.
func (s Stat) Sequence() int64 { return int64(uint32(s.Cversion+s.NumChildren) / 2) }

const (
	// maxImportedZxid leaves room for all later changes and restores.
	maxImportedZxid = 1 << 62
	// importGrace keeps an imported container or TTL znode until its children have followed.
	importGrace = time.Minute
)

// adopt does an Import.
func (t *Tree) adopt(at state.Moment, who *Identity, op *Op) (n *node, refusal fault.Kind) {
	past, s := op.Past, &op.Past.Stat
	seen := max(past.Seen, s.Czxid, s.Mzxid, s.Pzxid)
	switch {
	case who.Rank < Operator:
		return nil, fault.Denied
	case op.Mode.IsSequential() || seen > maxImportedZxid || past.Sequence < 0 || past.Sequence > lastSequence+1:
		return nil, fault.Invalid
	}
	t.zxid = max(t.zxid, seen+1)
	if op.Path == "/" {
		n, refusal = t.replaceRoot(who, op)
	} else {
		n, refusal = t.createImported(at, who, op)
	}
	if refusal != accepted {
		return nil, refusal
	}
	n.czxid, n.mzxid, n.ctime, n.mtime, n.version, n.aversion = s.Czxid, s.Mzxid, s.Ctime, s.Mtime, s.Version, s.Aversion
	// A counter never goes back, or a name could be given twice.
	if h := (history{pzxid: s.Pzxid, created: max(past.Sequence, n.history().created)}); h != n.history() {
		n.extend().history = h
	}
	n.spare(t.now, importGrace)
	t.mark(n)
	return n, accepted
}

func (t *Tree) replaceRoot(who *Identity, op *Op) (*node, fault.Kind) {
	list, ok := who.resolve(op.ACL, &t.aclBudget)
	if !ok {
		return nil, fault.InvalidACL
	}
	t.remember(Import, t.root, t.root)
	t.replaceData(t.root, op.Data)
	t.root.acl = list
	t.effects.Events = append(t.effects.Events, Event{DataChanged, "/", t.zxid, list})
	return t.root, accepted
}

func (t *Tree) createImported(at state.Moment, who *Identity, op *Op) (*node, fault.Kind) {
	var before history
	if parentPath, _, _ := split(op.Path); t.find(parentPath) != nil {
		before = t.find(parentPath).history()
	}
	n, refusal := t.create(at, 0, who, op)
	if refusal == accepted && op.Past.Counted && before.created > 0 {
		n.parent.extra.history = before
	}
	return n, refusal
}
