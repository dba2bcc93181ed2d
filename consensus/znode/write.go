package znode

import (
	"bytes"
	"fmt"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// Result is the answer to a write.
type Result struct {
	// Done has an entry for each op, or after a refusal for each op before the
	// refused one.
	Done []Outcome `cbor:"1,keyasint,omitempty"`
	// Refusal, unless empty, is why op number len(Done) failed and nothing changed.
	Refusal fault.Kind `cbor:"2,keyasint,omitempty"`
}

// Outcome is the znode that an op worked on, as the op left it.
type Outcome struct {
	Path string `cbor:"1,keyasint,omitempty"`
	Stat Stat   `cbor:"2,keyasint"`
}

const accepted fault.Kind = ""

// undo is what it takes to reverse one op of a write that fails further on.
type undo struct {
	verb   Verb
	node   *node
	before node    // for SetData and SetACL
	parent history // for Create and Delete
}

func (t *Tree) applyWrite(at state.Moment, d *decoder) (any, error) {
	by, who := d.tenure(), d.identity()
	t.ops = reuse(t.ops)
	for n := d.uint(); n > 0 && !d.bad; n-- {
		t.ops = append(t.ops, d.op())
	}
	if d.bad {
		return nil, errMalformed
	}
	if by != (Tenure{}) {
		if _, err := t.held(by); err != nil {
			return nil, err
		}
	}
	t.result, t.undo = Result{Done: reuse(t.result.Done)}, reuse(t.undo)
	t.aclBudget = maxWriteACLs
	for i := range t.ops {
		op := &t.ops[i]
		var n *node
		switch op.Verb {
		case Create:
			n, t.result.Refusal = t.create(at, by.Session, &who, op)
		case Delete:
			n, t.result.Refusal = t.delete(&who, op)
		case SetData, SetACL, Check:
			n, t.result.Refusal = t.update(&who, op)
		}
		if t.result.Refusal != accepted {
			t.rollBack()
			return &t.result, nil
		}
		t.result.Done = append(t.result.Done, Outcome{op.Path, n.stat()})
	}
	t.advance()
	return &t.result, nil
}

// create leaves the path of a sequential znode in op.
func (t *Tree) create(at state.Moment, session SessionID, who *Identity, op *Op) (*node, fault.Kind) {
	if op.Mode >= Container && op.Mode <= SequentialTTL {
		return nil, fault.Unsupported
	}
	var owner SessionID
	if op.Mode&Ephemeral != 0 {
		owner = session
	}
	parentPath, _, ok := split(op.Path)
	if !ok || op.Mode&^EphemeralSequential != 0 || op.Mode&Ephemeral != 0 && session == 0 {
		return nil, fault.Invalid
	}
	list, ok := who.resolve(op.ACL, &t.aclBudget)
	if !ok {
		return nil, fault.InvalidACL
	}
	parent := t.find(parentPath)
	if parent == nil {
		return nil, fault.NotFound
	}
	if !who.may(CreateChild, parent.acl) {
		return nil, fault.Denied
	}
	if op.Mode&Sequential != 0 {
		op.Path = fmt.Sprintf("%s%010d", op.Path, parent.history().created)
	}
	name := op.Path[len(parentPath)+1:]
	switch {
	case flawOf(op.Path) != "":
		return nil, fault.Invalid
	case op.Path == "/" || parent.child(name) != nil:
		return nil, fault.Exists
	case !who.mayWriteAt(op.Path):
		return nil, fault.Denied
	case parent.owner != 0:
		return nil, fault.EphemeralParent
	}
	t.last.Node, t.lastDirty = at.Next(t.last.Node), true
	n := &node{
		id: t.last.Node, parent: parent, name: strings.Clone(name), data: bytes.Clone(op.Data), acl: list,
		owner: owner, czxid: t.zxid, mzxid: t.zxid, ctime: t.now, mtime: t.now,
	}
	t.remember(Create, n)
	t.link(n)
	t.mark(n)
	parent.family.created++
	t.childChanged(NodeCreated, n, op.Path)
	return n, accepted
}

func (t *Tree) delete(who *Identity, op *Op) (*node, fault.Kind) {
	parentPath, _, ok := split(op.Path)
	n := t.find(op.Path)
	if !ok || n != nil && n.id <= lastBuiltinID {
		return nil, fault.Invalid
	}
	switch parent := t.find(parentPath); {
	case parent == nil:
		return nil, fault.NotFound
	case !who.may(DeleteChild, parent.acl) || !who.mayWriteAt(op.Path):
		return nil, fault.Denied
	case n == nil:
		return nil, fault.NotFound
	case !op.expects(n.version):
		return nil, fault.BadVersion
	case n.numChildren() > 0:
		return nil, fault.NotEmpty
	}
	t.remember(Delete, n)
	t.remove(n, op.Path)
	return n, accepted
}

func (t *Tree) remove(n *node, path string) {
	t.unlink(n)
	t.markGone(n)
	t.childChanged(NodeDeleted, n, path)
}

func (t *Tree) childChanged(how EventType, n *node, path string) {
	n.parent.family.pzxid = t.zxid
	t.mark(n.parent)
	t.effects.Events = append(t.effects.Events,
		Event{how, path, t.zxid, n.acl}, Event{ChildrenChanged, Parent(path), t.zxid, n.parent.acl})
}

// update does the ops that work on one existing znode at a given version.
func (t *Tree) update(who *Identity, op *Op) (*node, fault.Kind) {
	if flawOf(op.Path) != "" {
		return nil, fault.Invalid
	}
	var list acl
	if op.Verb == SetACL {
		var ok bool
		if list, ok = who.resolve(op.ACL, &t.aclBudget); !ok {
			return nil, fault.InvalidACL
		}
	}
	n := t.find(op.Path)
	if n == nil {
		return nil, fault.NotFound
	}
	needs, version := Write, n.version
	switch op.Verb {
	case SetACL:
		needs, version = Admin, n.aversion
	case Check:
		needs = Read
	}
	switch {
	case !who.may(needs, n.acl) || op.Verb != Check && !who.mayWriteAt(op.Path):
		return nil, fault.Denied
	case !op.expects(version):
		return nil, fault.BadVersion
	case op.Verb == Check:
		return n, accepted
	}
	t.remember(op.Verb, n)
	t.mark(n)
	if op.Verb == SetACL {
		n.acl, n.aversion = list, version+1
		return n, accepted
	}
	t.replaceData(n, bytes.Clone(op.Data))
	n.version, n.mzxid, n.mtime = version+1, t.zxid, t.now
	t.effects.Events = append(t.effects.Events, Event{DataChanged, op.Path, t.zxid, n.acl})
	return n, accepted
}

func (op *Op) expects(version int32) bool { return op.Version == AnyVersion || op.Version == version }

func (who *Identity) mayWriteAt(path string) bool { return who.Rank == Cluster || !Reserved(path) }

// remember is called before n changes. A lone op needs no undo, because every op
// makes all its checks first.
func (t *Tree) remember(verb Verb, n *node) {
	if len(t.ops) == 1 {
		return
	}
	u := undo{verb: verb, node: n, before: *n}
	if n.parent != nil {
		u.parent = n.parent.history()
	}
	t.undo = append(t.undo, u)
}

func (t *Tree) rollBack() {
	for i := len(t.undo) - 1; i >= 0; i-- {
		u := &t.undo[i]
		n, was := u.node, &u.before
		switch u.verb {
		case Create:
			t.unlink(n)
			t.markGone(n)
			n.parent.family.history = u.parent
		case Delete:
			t.link(n)
			t.mark(n)
			n.parent.family.history = u.parent
		default:
			t.replaceData(n, was.data)
			n.version, n.mzxid, n.mtime, n.acl, n.aversion = was.version, was.mzxid, was.mtime, was.acl, was.aversion
		}
	}
	t.effects.Events = reuse(t.effects.Events)
}
