package znode

import (
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// The tree's tables; it may use up to 15. Records load in key order, and a znode
// never moves, so its owner and its parent always load before it.
const (
	tableCounters = iota + 1
	tableSessions
	tableNodes
	tableLogins
)

// mark is called after every change to n.
func (t *Tree) mark(n *node) {
	t.schedule(n)
	if !n.dirty {
		n.dirty = true
		t.setDirty(n.id, n)
	}
}

// markGone leaves no trace of a znode that came and went between checkpoints.
func (t *Tree) markGone(n *node) {
	t.unschedule(n)
	n.dirty = false
	if n.stored {
		t.setDirty(n.id, nil)
	} else {
		delete(t.dirtyNodes, n.id)
	}
}

func (t *Tree) setDirty(id uint64, n *node) {
	if t.dirtyNodes == nil {
		t.dirtyNodes = map[uint64]*node{}
	}
	t.dirtyNodes[id] = n
}

// Drain implements state.Machine.
func (t *Tree) Drain(limit int, put func(state.Key, []byte)) (clean bool) {
	var buf []byte
	for id, n := range t.dirtyNodes {
		if limit--; limit < 0 {
			return false
		}
		var record []byte
		if n != nil {
			buf = n.appendRecord(buf[:0])
			record, n.dirty, n.stored = buf, false, true
		}
		put(state.Key{Table: tableNodes, ID: id}, record)
		delete(t.dirtyNodes, id)
	}
	t.dirtyNodes = nil // a map never shrinks
	if t.lastDirty {
		t.dirty.Mark(tableCounters, 0)
		t.lastDirty = false
	}
	return t.dirty.Drain(limit, put, func(key state.Key) []byte {
		switch key.Table {
		case tableCounters:
			return state.Encode(t.last)
		case tableLogins:
			return state.Encode(t.logins)
		}
		if s := t.sessions[SessionID(key.ID)]; s != nil {
			return state.Encode(s)
		}
		return nil
	})
}

func (n *node) appendRecord(b []byte) []byte {
	var parent uint64
	if n.parent != nil {
		parent = n.parent.id
	}
	h, x := n.history(), n.extras()
	b = appendACL(appendData(appendText(appendUint(b, parent), n.name()), n.data()), n.acl.grants)
	b = appendInt(appendUint(append(b, n.mode), x.owner), x.ttl)
	b = appendInt(appendInt(appendInt(b, n.czxid), n.mzxid), h.pzxid)
	b = appendInt(appendInt(b, n.ctime), n.mtime)
	return appendInt(appendInt(appendInt(appendInt(b, n.version), n.aversion), h.created), h.spared)
}

// Load implements state.Machine.
func (t *Tree) Load(key state.Key, value []byte) error {
	switch key.Table {
	case tableCounters:
		return state.Decode(value, &t.last)
	case tableSessions:
		s := newSession()
		t.sessions[SessionID(key.ID)] = s
		return state.Decode(value, s)
	case tableLogins:
		return state.Decode(value, &t.logins)
	case tableNodes:
		return t.loadNode(key.ID, value)
	}
	return fault.Unsupported.Errorf("the znode tree has no table %d: run the version of bigc that wrote this data", key.Table)
}

func (t *Tree) loadNode(id uint64, record []byte) error {
	d := decoder{rest: record}
	n := &node{id: id, stored: true, acl: openACL}
	n.parent = t.loading[d.uint()]
	n.fill(string(d.take(d.uint())), d.data())
	if grants := d.acl(); !slices.Equal(grants, Open) {
		n.acl = intern(grants)
	}
	var h history
	mode, owner, ttl := Mode(d.byte()), SessionID(d.uint()), d.int()
	n.czxid, n.mzxid, h.pzxid = Zxid(d.int()), Zxid(d.int()), Zxid(d.int())
	n.ctime, n.mtime = d.int(), d.int()
	n.version, n.aversion, h.created, h.spared = int32(d.int()), int32(d.int()), d.int(), d.int()
	builtin := t.loading[id]
	if d.bad || n.parent == nil && id != rootID || mode == Ephemeral && t.sessions[owner] == nil || builtin != nil && mode != Persistent {
		return fault.Corrupt.Errorf("znode record %d is cut short, or has lost its parent or its session", id)
	}
	n.become(mode, owner, ttl)
	if builtin != nil {
		t.overwrite(builtin, *n)
		n = builtin
	} else {
		n.parent.extend().children.heap(n)
		t.register(n)
		t.schedule(n.parent)
	}
	if h != n.history() {
		n.extend().history = h
		t.loading[id] = n // only a znode that has had children is looked up again
	}
	t.schedule(n)
	return nil
}

// Loaded implements state.Machine.
func (t *Tree) Loaded() error {
	for _, parent := range t.loading {
		parent.children().sort()
	}
	t.loading = nil
	return nil
}
