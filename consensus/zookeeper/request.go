package zookeeper

import (
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/znode"
)

type opcode int32

const (
	opError           opcode = -1 // only in the reply to a multi
	opCreate          opcode = 1
	opDelete          opcode = 2
	opExists          opcode = 3
	opGetData         opcode = 4
	opSetData         opcode = 5
	opGetACL          opcode = 6
	opSetACL          opcode = 7
	opGetChildren     opcode = 8
	opSync            opcode = 9
	opPing            opcode = 11
	opGetChildren2    opcode = 12
	opCheck           opcode = 13 // only in a multi
	opMulti           opcode = 14
	opCreate2         opcode = 15
	opCreateContainer opcode = 19
	opCreateTTL       opcode = 21
	opAuth            opcode = 100
	opSetWatches      opcode = 101
	opCloseSession    opcode = -11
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
	held        znode.Held
	scheme      string
	credentials []byte
}

// request decodes a frame. It knows no more of an unimplemented op than its header.
func (r *reader) request(b *body) request {
	req := request{xid: r.int(), op: opcode(r.int())}
	*b = body{ops: b.ops[:0]}
	switch req.op {
	case opExists, opGetData, opGetChildren, opGetChildren2:
		req.path, req.watch = r.string(), r.bool()
	case opGetACL, opSync:
		req.path = r.string()
	case opCreate, opCreate2, opCreateContainer, opCreateTTL, opDelete, opSetData, opSetACL:
		req.write, b.ops = true, append(b.ops, r.op(req.op))
	case opMulti:
		for req.write = true; !r.bad; {
			item, done, _ := opcode(r.int()), r.bool(), r.int()
			if done {
				break
			}
			if item == opSetACL {
				r.fail()
			}
			req.items, b.ops = append(req.items, item), append(b.ops, r.op(item))
		}
	case opCloseSession:
		req.write = true
	case opAuth:
		_, b.scheme, b.credentials = r.int(), r.string(), r.buffer()
	case opSetWatches:
		b.held = znode.Held{Since: znode.Zxid(r.long()), Data: r.strings(), Absent: r.strings(), Children: r.strings()}
	}
	return req
}

func (r *reader) op(code opcode) znode.Op {
	op := znode.Op{Path: r.string()}
	switch code {
	case opCreate, opCreate2, opCreateContainer, opCreateTTL:
		op.Verb, op.Data, op.ACL, op.Mode = znode.Create, r.buffer(), r.acl(), znode.Mode(r.int())
		switch code {
		case opCreateContainer:
			op.Mode = znode.Container
		case opCreateTTL:
			op.Mode, _ = znode.TTL, r.long()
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
