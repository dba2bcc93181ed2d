package zookeeper

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
)

// maxReply bounds the replies that a small request can make far larger than any
// znode. Stock clients refuse more than 1 MiB unless they are told otherwise.
const maxReply = 64 << 20

// answer replies to any request but a write, once its turn has come. An error ends
// the connection.
func (c *conn) answer(t *znode.Tree, req *request, b *body) (err error) {
	switch req.op {
	case opExists, opGetData, opGetChildren, opGetChildren2, opGetAllChildrenNumber:
		c.replyRead(t, req)
	case opMultiRead:
		c.replyMultiRead(t, req, b.reads)
	case opGetACL:
		c.replyACL(t, req)
	case opGetEphemerals:
		c.replyEphemerals(t, req)
	case opSync:
		c.out.end(appendString(c.out.begin(req.xid, t.Zxid(), codeOK), req.path))
	case opCloseSession:
		c.replyBare(t, req, nil)
	case opAddWatch:
		c.replyAddWatch(t, req, b.kinds[0])
	case opCheckWatches, opRemoveWatches:
		code := codeNoWatcher
		if c.session.Watching(req.path, b.kinds, req.op == opRemoveWatches) {
			code = codeOK
		}
		c.replyCode(t, req, code)
	case opSetWatches, opSetWatches2:
		err = c.session.RestoreWatches(b.held)
		c.replyBare(t, req, err)
	case opAuth:
		err = c.replyAuth(req, b)
	case opSASL:
		err = c.replySASL(t, req, b.credentials)
	case opWhoAmI:
		c.replyWhoAmI(t, req)
	case opReconfig: // the voters choose themselves
		c.replyCode(t, req, codeNoReconfig)
	default:
		c.replyCode(t, req, codeUnimplemented)
	}
	return err
}

// replyRead answers a request for what one znode holds, and sets its watch.
func (c *conn) replyRead(t *znode.Tree, req *request) {
	e, err := t.Read(c.session.Who(), req.path)
	if err != nil && req.op == opExists && strings.Contains(req.path, "\x00") {
		err = fault.Invalid
	}
	if req.watch && (err == nil || req.op == opExists && errors.Is(err, fault.NotFound)) {
		watch := znode.Watch{Path: req.path}
		if req.op == opGetChildren || req.op == opGetChildren2 {
			watch.Kind = znode.ChildWatch
		}
		if refusal := c.session.Watch(watch); refusal != nil {
			err = refusal
		}
	}
	if err != nil {
		c.replyBare(t, req, err)
		return
	}
	c.out.end(c.appendEntry(c.out.begin(req.xid, t.Zxid(), codeOK), req.op, e))
}

func (c *conn) appendEntry(b []byte, op opcode, e znode.Entry) []byte {
	stat := e.Stat()
	switch op {
	case opGetAllChildrenNumber:
		return appendInt(b, e.Descendants())
	case opGetData:
		b = c.out.appendShared(b, e.Data())
	case opGetChildren, opGetChildren2:
		b = slices.Grow(appendInt(b, stat.NumChildren), 4*int(stat.NumChildren)+e.NameBytes()+statSize)
		for name := range e.Children("") {
			b = appendString(b, name)
		}
		if op == opGetChildren {
			return b
		}
	}
	return appendStat(b, stat)
}

// replyMultiRead answers each read on its own, from one state of the tree.
func (c *conn) replyMultiRead(t *znode.Tree, req *request, reads []request) {
	b := c.out.begin(req.xid, t.Zxid(), codeOK)
	for _, read := range reads {
		e, err := t.Read(c.session.Who(), read.path)
		if c.out.size(b) > maxReply {
			err = fault.TooLarge
		}
		if err != nil {
			b = appendFailedItem(b, codeOf(err))
		} else {
			b = c.appendEntry(appendItem(b, read.op), read.op, e)
		}
	}
	c.out.end(appendLastItem(b))
}

func (c *conn) replyACL(t *znode.Tree, req *request) {
	grants, stat, err := t.ACL(c.session.Who(), req.path)
	if err != nil {
		c.replyBare(t, req, err)
		return
	}
	c.out.end(appendStat(appendACL(c.out.begin(req.xid, t.Zxid(), codeOK), grants), stat))
}

// replyEphemerals lists the session's own. The prefix is one of text, not of names.
func (c *conn) replyEphemerals(t *znode.Tree, req *request) {
	prefix := req.path
	if bare := strings.TrimSpace(prefix); bare == "" || bare == "/" {
		prefix = ""
	}
	list, count := appendInt(nil, 0), uint32(0)
	for path := range t.Ephemerals(c.session.Tenure.Session) {
		if strings.HasPrefix(path, prefix) {
			list, count = appendString(list, path), count+1
		}
		if len(list) > maxReply {
			c.replyBare(t, req, fault.TooLarge)
			return
		}
	}
	binary.BigEndian.PutUint32(list, count)
	c.out.end(append(c.out.begin(req.xid, t.Zxid(), codeOK), list...))
}

func (c *conn) replyAddWatch(t *znode.Tree, req *request, kind znode.WatchKind) {
	if err := c.session.Watch(znode.Watch{Path: req.path, Kind: kind}); err != nil {
		c.replyBare(t, req, err)
		return
	}
	c.out.end(appendInt(c.out.begin(req.xid, t.Zxid(), codeOK), codeOK))
}
