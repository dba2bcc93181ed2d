package zookeeper

import (
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/znode"
)

type opcode int32

const (
	opError                opcode = -1 // only in the reply to a multi
	opCreate               opcode = 1
	opDelete               opcode = 2
	opExists               opcode = 3
	opGetData              opcode = 4
	opSetData              opcode = 5
	opGetACL               opcode = 6
	opSetACL               opcode = 7
	opGetChildren          opcode = 8
	opSync                 opcode = 9
	opPing                 opcode = 11
	opGetChildren2         opcode = 12
	opCheck                opcode = 13 // only in a multi
	opMulti                opcode = 14
	opCreate2              opcode = 15
	opReconfig             opcode = 16
	opCheckWatches         opcode = 17
	opRemoveWatches        opcode = 18
	opCreateContainer      opcode = 19
	opCreateTTL            opcode = 21
	opMultiRead            opcode = 22
	opAuth                 opcode = 100
	opSetWatches           opcode = 101
	opSASL                 opcode = 102
	opGetEphemerals        opcode = 103
	opGetAllChildrenNumber opcode = 104
	opSetWatches2          opcode = 105
	opAddWatch             opcode = 106
	opWhoAmI               opcode = 107
	opCloseSession         opcode = -11
)

// request is what the reply to a request depends on. It outlives the frame.
type request struct {
	xid     int32
	op      opcode
	write   bool
	watch   bool
	path    string   // of a read
	items   []opcode // of a multi
	arrived time.Duration
}

// body is the rest of a request. It points into the frame.
type body struct {
	ops         []znode.Op
	reads       []request // of a multiRead
	kinds       []znode.WatchKind
	held        znode.Held
	scheme      string
	credentials []byte
}

// The watches that addWatch's modes set, and that the types of checkWatches and
// removeWatches mean.
var (
	watchModes = map[int32][]znode.WatchKind{0: {znode.PersistentWatch}, 1: {znode.RecursiveWatch}}
	watchTypes = map[int32][]znode.WatchKind{
		1: {znode.ChildWatch},
		2: {znode.DataWatch},
		3: {znode.ChildWatch, znode.DataWatch, znode.PersistentWatch, znode.RecursiveWatch},
		4: {znode.PersistentWatch},
		5: {znode.RecursiveWatch},
	}
)

// headerSize is that of a request's xid and opcode.
const headerSize = 8

// request decodes a frame. It knows no more of an op that is refused than its header.
func (r *reader) request(b *body) request {
	req := request{xid: r.int(), op: opcode(r.int())}
	*b = body{ops: b.ops[:0]}
	switch req.op {
	case opExists, opGetData, opGetChildren, opGetChildren2:
		req.path, req.watch = r.string(), r.bool()
	case opGetACL, opSync, opGetEphemerals, opGetAllChildrenNumber:
		req.path = r.string()
	case opCreate, opCreate2, opCreateContainer, opCreateTTL, opDelete, opSetData, opSetACL:
		req.write, b.ops = true, append(b.ops, r.op(req.op))
	case opMulti:
		req.write = true
		for item := range r.items {
			op := r.op(item)
			if item == opSetACL || op.Mode < 0 || op.Mode > znode.SequentialTTL {
				r.fail()
			}
			req.items, b.ops = append(req.items, item), append(b.ops, op)
		}
	case opMultiRead:
		for item := range r.items {
			if item != opGetData && item != opGetChildren {
				r.fail()
			}
			b.reads = append(b.reads, request{op: item, path: r.string()})
			r.bool() // ZooKeeper sets no watch from here
		}
	case opAddWatch:
		req.path, b.kinds = r.string(), r.watchKinds(watchModes)
	case opCheckWatches, opRemoveWatches:
		req.path, b.kinds = r.string(), r.watchKinds(watchTypes)
	case opAuth:
		_, b.scheme, b.credentials = r.int(), r.string(), r.buffer()
	case opSASL:
		b.credentials = r.buffer()
	case opSetWatches, opSetWatches2:
		b.held = znode.Held{Since: znode.Zxid(r.long()), Data: r.strings(), Absent: r.strings(), Children: r.strings()}
		if req.op == opSetWatches2 {
			b.held.Persistent, b.held.Recursive = r.strings(), r.strings()
		}
	}
	return req
}

// items yields the opcode of each item of a multi, whose body the caller reads.
func (r *reader) items(yield func(opcode) bool) {
	for {
		item, done, _ := opcode(r.int()), r.bool(), r.int()
		if done || r.bad || !yield(item) {
			return
		}
	}
}

func (r *reader) watchKinds(meanings map[int32][]znode.WatchKind) []znode.WatchKind {
	kinds := meanings[r.int()]
	if kinds == nil {
		r.fail()
	}
	return kinds
}

func (r *reader) op(code opcode) znode.Op {
	op := znode.Op{Path: r.string()}
	switch code {
	case opCreate, opCreate2, opCreateContainer, opCreateTTL:
		op.Verb, op.Data, op.ACL, op.Mode = znode.Create, r.buffer(), r.acl(), znode.Mode(r.int())
		if code == opCreateTTL {
			op.TTL = r.long()
		}
	case opDelete:
		op.Verb, op.Version = znode.Delete, r.int()
	case opSetData:
		op.Verb, op.Data, op.Version = znode.SetData, r.buffer(), r.int()
	case opSetACL:
		op.Verb, op.ACL, op.Version = znode.SetACL, r.acl(), r.int()
	case opCheck:
		op.Verb, op.Version = znode.Check, r.int()
	default:
		r.fail()
	}
	return op
}

// greeting decodes a connection's first frame. Older clients leave out its last
// field, and then expect the answer to.
func (r *reader) greeting() (req coordinator.SessionRequest, hasReadOnly bool) {
	r.int() // the protocol's version, always 0
	req.Seen = znode.Zxid(r.long())
	req.Timeout = time.Duration(r.int()) * time.Millisecond
	req.ID = znode.SessionID(r.long())
	req.Password = r.buffer()
	return req, len(r.rest) > 0
}
