package zookeeper

import (
	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/znode"
)

type errorCode int32

const (
	codeOK            errorCode = 0
	codeSystem        errorCode = -1
	codeNotAttempted  errorCode = -2 // the items of a multi after the one that failed
	codeMarshalling   errorCode = -5
	codeUnimplemented errorCode = -6
	codeNoWatcher     errorCode = -121
	codeNoReconfig    errorCode = -123
)

var errorCodes = map[fault.Kind]errorCode{
	fault.Corrupt:         codeMarshalling,
	fault.Unsupported:     codeUnimplemented,
	fault.Invalid:         -8,
	fault.NotFound:        -101,
	fault.Denied:          -102,
	fault.BadVersion:      -103,
	fault.EphemeralParent: -108,
	fault.Exists:          -110,
	fault.NotEmpty:        -111,
	fault.SessionExpired:  -112,
	fault.InvalidACL:      -114,
	fault.Unauthenticated: -115,
	fault.SessionMoved:    -118,
	fault.TooLarge:        -125, // quota exceeded
}

func codeOf(err error) errorCode {
	if err == nil {
		return codeOK
	}
	if code, ok := errorCodes[fault.Of(err)]; ok {
		return code
	}
	return codeSystem
}

// welcome answers a greeting. With no session it says that the one asked for has expired.
func welcome(s *coordinator.Session, hasReadOnly bool) []byte {
	if s == nil {
		s = &coordinator.Session{Password: make([]byte, 16)}
	}
	b := appendInt(appendInt(nil, 0), int32(s.Timeout.Milliseconds()))
	b = appendBuffer(appendLong(b, s.Tenure.Session), s.Password)
	if hasReadOnly {
		b = append(b, 0)
	}
	return appendBuffer(nil, b)
}

func (c *conn) notify(e znode.Event) {
	const eventXid, syncConnected = -1, 3
	b := appendString(appendInt(appendInt(c.out.begin(eventXid, e.Zxid, codeOK), e.Type), syncConnected), e.Path)
	c.out.endEvent(b)
}

// replyBare sends a reply that has no body.
func (c *conn) replyBare(t *znode.Tree, req *request, err error) { c.replyCode(t, req, codeOf(err)) }

func (c *conn) replyCode(t *znode.Tree, req *request, code errorCode) {
	c.out.end(c.out.begin(req.xid, t.Zxid(), code))
}

func (c *conn) replyWrite(t *znode.Tree, req *request, result *znode.Result) {
	switch {
	case req.op == opMulti:
		c.out.end(appendMulti(c.out.begin(req.xid, t.Zxid(), codeOK), req.items, result))
	case result.Refusal != "":
		c.replyBare(t, req, result.Refusal)
	default:
		c.out.end(appendOutcome(c.out.begin(req.xid, t.Zxid(), codeOK), req.op, &result.Done[0]))
	}
}

func appendOutcome(b []byte, op opcode, done *znode.Outcome) []byte {
	switch op {
	case opCreate:
		return appendString(b, done.Path)
	case opCreate2, opCreateContainer, opCreateTTL:
		return appendStat(appendString(b, done.Path), done.Stat)
	case opSetData, opSetACL:
		return appendStat(b, done.Stat)
	}
	return b
}

// appendMulti writes a result for every item. If one failed they are all errors,
// although the reply's header reports success.
func appendMulti(b []byte, items []opcode, result *znode.Result) []byte {
	for i, op := range items {
		switch {
		case result.Refusal == "":
			if op == opCreateContainer || op == opCreateTTL {
				op = opCreate2
			}
			b = appendOutcome(appendItem(b, op), op, &result.Done[i])
		case i < len(result.Done):
			b = appendFailedItem(b, codeOK)
		case i == len(result.Done):
			b = appendFailedItem(b, codeOf(result.Refusal))
		default:
			b = appendFailedItem(b, codeNotAttempted)
		}
	}
	return appendLastItem(b)
}

// An item of a multi starts with an opcode, a flag that ends the list, and an error.

func appendItem(b []byte, op opcode) []byte { return appendInt(append(appendInt(b, op), 0), codeOK) }

func appendFailedItem(b []byte, code errorCode) []byte {
	return appendInt(appendInt(append(appendInt(b, opError), 0), code), code)
}

func appendLastItem(b []byte) []byte { return appendInt(append(appendInt(b, opError), 1), -1) }
