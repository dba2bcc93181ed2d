package znode

import (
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

// lastSequence is the last number that has ten digits, and so sorts after the rest.
const lastSequence = 9_999_999_999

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
		if err := t.held(by); err != nil {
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
		case Import:
			n, t.result.Refusal = t.adopt(at, &who, op)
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
	t.last.Lift = max(t.last.Lift, state.IncarnationOf(t.last.Zxid)-at.Incarnation)
	return &t.result, nil
}

// create leaves the path of a sequential znode in op.
func (t *Tree) create(at state.Moment, session SessionID, who *Identity, op *Op) (*node, fault.Kind) {
	parentPath, _, ok := split(op.Path)
	if !ok || !op.hasValidMode(session) {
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
	if op.Mode.IsSequential() {
		if parent.history().created > lastSequence {
			return nil, fault.TooLarge
		}
		op.Path = fmt.Sprintf("%s%010d", op.Path, parent.history().created)
	}
	name := op.Path[len(parentPath)+1:]
	switch {
	case flawOf(op.Path) != "":
		return nil, fault.Invalid
	case op.Path == "/" || parent.children().get(name) != nil:
		return nil, fault.Exists
	case strings.HasPrefix(op.Path, quotaPath+"/"): // how a client sets a quota, which nothing would enforce
		return nil, fault.Unsupported
	case !who.mayWriteAt(op.Path):
		return nil, fault.Denied
	case parent.is(Ephemeral):
		return nil, fault.EphemeralParent
	}
	t.last.Node, t.lastDirty = at.Next(t.last.Node), true
	n := &node{id: t.last.Node, parent: parent, acl: list, czxid: t.zxid, mzxid: t.zxid, ctime: t.now, mtime: t.now}
	n.fill(name, op.Data)
	n.become(op.Mode.plain(), session, op.TTL)
	t.remember(Create, n, parent)
	t.link(n)
	t.mark(n)
	parent.extra.created++
	t.childChanged(NodeCreated, n, op.Path)
	return n, accepted
}

func (op *Op) hasValidMode(session SessionID) bool {
	switch op.Mode.plain() {
	case Persistent, Container:
		return op.TTL == 0
	case Ephemeral:
		return op.TTL == 0 && session != 0
	case TTL:
		return op.TTL > 0 && op.TTL <= MaxTTL
	}
	return false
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
	case n.children().count > 0:
		return nil, fault.NotEmpty
	}
	t.remember(Delete, n, n.parent)
	t.remove(n, op.Path)
	return n, accepted
}

func (t *Tree) remove(n *node, path string) {
	t.unlink(n)
	t.markGone(n)
	t.childChanged(NodeDeleted, n, path)
}

func (t *Tree) childChanged(how EventType, n *node, path string) {
	n.parent.extra.pzxid = t.zxid
	n.parent.spare(t.now, reapGrace)
	t.mark(n.parent)
	t.effects.Events = append(t.effects.Events,
		Event{how, path, t.zxid, n.acl}, Event{ChildrenChanged, Parent(path), t.zxid, n.parent.acl})
}

// update does the ops that work on one existing znode at a given version.
func (t *Tree) update(who *Identity, op *Op) (*node, fault.Kind) {
	if flawOf(op.Path) != "" {
		return nil, fault.Invalid
	}
	var list *acl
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
	t.remember(op.Verb, n, n)
	if version++; version == AnyVersion { // it has gone all the way round
		version = 0
	}
	if op.Verb == SetACL {
		n.acl, n.aversion = list, version
	} else {
		t.replaceData(n, op.Data)
		n.version, n.mzxid, n.mtime = version, t.zxid, t.now
		t.effects.Events = append(t.effects.Events, Event{DataChanged, op.Path, t.zxid, n.acl})
	}
	t.mark(n)
	return n, accepted
}

func (op *Op) expects(version int32) bool { return op.Version == AnyVersion || op.Version == version }

func (who *Identity) mayWriteAt(path string) bool { return who.Rank == Cluster || !Reserved(path) }
