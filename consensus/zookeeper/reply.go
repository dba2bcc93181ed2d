package zookeeper

import (
	"errors"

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
	b := c.out.begin(eventXid, e.Zxid, codeOK)
	c.out.end(appendString(appendInt(appendInt(b, e.Type), syncConnected), e.Path))
}

// replyBare sends a reply that has no body.
func (c *conn) replyBare(t *znode.Tree, req *request, err error) {
	c.out.end(c.out.begin(req.xid, t.Zxid(), codeOf(err)))
}

// replyRead answers exists, getData and getChildren, and sets their watches.
func (c *conn) replyRead(t *znode.Tree, req *request) {
	e, err := t.Read(c.session.Who(), req.path)
	children := req.op == opGetChildren || req.op == opGetChildren2
	if req.watch && (err == nil || req.op == opExists && errors.Is(err, fault.NotFound)) {
		if refusal := c.session.Watch(znode.Watch{Path: req.path, Children: children}); refusal != nil {
			err = refusal
		}
	}
	if err != nil {
		c.replyBare(t, req, err)
		return
	}
	b := c.out.begin(req.xid, t.Zxid(), codeOK)
	if children {
		b = appendInt(b, e.Stat().NumChildren)
		for name := range e.Children("") {
			b = appendString(b, name)
		}
	} else if req.op == opGetData {
		b = c.out.appendShared(b, e.Data())
	}
	if req.op != opGetChildren {
		b = appendStat(b, e.Stat())
	}
	c.out.end(b)
}

func (c *conn) replyACL(t *znode.Tree, req *request) {
	grants, stat, err := t.ACL(c.session.Who(), req.path)
	if err != nil {
		c.replyBare(t, req, err)
		return
	}
	c.out.end(appendStat(appendACL(c.out.begin(req.xid, t.Zxid(), codeOK), grants), stat))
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
	case opCreate2:
		return appendStat(appendString(b, done.Path), done.Stat)
	case opSetData, opSetACL:
		return appendStat(b, done.Stat)
	}
	return b
}

// appendMulti writes a result for every item. If one failed they are all errors,
// although the reply's header reports success.
func appendMulti(b []byte, items []opcode, result *znode.Result) []byte {
	header := func(op opcode, last byte, code errorCode) { b = appendInt(append(appendInt(b, op), last), code) }
	for i, op := range items {
		if result.Refusal == "" {
			header(op, 0, codeOK)
			b = appendOutcome(b, op, &result.Done[i])
			continue
		}
		code := codeOK
		if i == len(result.Done) {
			code = codeOf(result.Refusal)
		} else if i > len(result.Done) {
			code = codeNotAttempted
		}
		header(opError, 0, code)
		b = appendInt(b, code)
	}
	header(opError, 1, -1)
	return b
}
