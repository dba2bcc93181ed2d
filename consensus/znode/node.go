package znode

import (
	"strings"
	"unsafe"
)

// node is one znode. It fits the allocator's 96-byte class, which is why what a
// persistent leaf does not need is kept apart.
type node struct {
	id                uint64
	parent            *node
	body              string // the name and then the data, in one allocation
	acl               *acl
	extra             *extra
	czxid, mzxid      Zxid
	ctime, mtime      int64
	version, aversion int32
	nameSize          uint32
	mode              uint8 // a Mode that is not sequential
	null              bool  // the data is null, which clients tell from empty
	dirty             bool  // in Tree.dirtyNodes
	stored            bool  // has a record
}

// extra is there for a znode that is not persistent, or has had a child.
type extra struct {
	children children
	history
	descendants int
	owner       SessionID
	ttl         int64 // milliseconds
	due         int64 // its place in Tree.perishing, or 0
}

// history is what a parent remembers of its children.
type history struct {
	pzxid   Zxid
	created int64 // children ever created: the next sequence number
	spared  int64 // a container or TTL znode is not reaped before this time
}

// Stat is a znode's metadata, as ZooKeeper reports it. Times are Unix milliseconds.
type Stat struct {
	Czxid          Zxid      `cbor:"1,keyasint,omitempty"`
	Mzxid          Zxid      `cbor:"2,keyasint,omitempty"`
	Ctime          int64     `cbor:"3,keyasint,omitempty"`
	Mtime          int64     `cbor:"4,keyasint,omitempty"`
	Version        int32     `cbor:"5,keyasint,omitempty"`
	Cversion       int32     `cbor:"6,keyasint,omitempty"`
	Aversion       int32     `cbor:"7,keyasint,omitempty"`
	EphemeralOwner SessionID `cbor:"8,keyasint,omitempty"`
	DataLength     int32     `cbor:"9,keyasint,omitempty"`
	NumChildren    int32     `cbor:"10,keyasint,omitempty"`
	Pzxid          Zxid      `cbor:"11,keyasint,omitempty"`
}

func (n *node) stat() Stat {
	s := Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.czxid, Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Aversion: n.aversion, DataLength: int32(len(n.body)) - int32(n.nameSize),
	}
	if x := n.extra; x != nil {
		s.Pzxid, s.EphemeralOwner, s.NumChildren = x.pzxid, x.owner, int32(x.children.count)
		s.Cversion = int32(2*x.created) - s.NumChildren // creations and deletions
	}
	return s
}

func (n *node) name() string { return n.body[:n.nameSize] }

// data returns bytes that must not be changed.
func (n *node) data() []byte {
	data := n.body[n.nameSize:]
	switch {
	case n.null:
		return nil
	case data == "":
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(data), len(data))
}

// fill copies name and data into a new body.
func (n *node) fill(name string, data []byte) {
	var body strings.Builder
	body.Grow(len(name) + len(data))
	body.WriteString(name)
	body.Write(data)
	n.body, n.nameSize, n.null = body.String(), uint32(len(name)), data == nil
}

// become gives a new znode its mode, and the owner or the TTL that goes with it.
func (n *node) become(mode Mode, owner SessionID, ttl int64) {
	switch n.mode = uint8(mode); mode {
	case Ephemeral:
		n.extend().owner = owner
	case Container, TTL:
		n.extend().ttl = ttl
	}
}

func (n *node) is(mode Mode) bool { return Mode(n.mode) == mode }

func (n *node) extend() *extra {
	if n.extra == nil {
		n.extra = &extra{history: n.history()}
	}
	return n.extra
}

var noExtra extra

// extras is for reading only.
func (n *node) extras() *extra {
	if n.extra == nil {
		return &noExtra
	}
	return n.extra
}

func (n *node) history() history {
	if n.extra == nil {
		return history{pzxid: n.czxid}
	}
	return n.extra.history
}

func (n *node) children() *children { return &n.extras().children }

func (n *node) path() string {
	size := 0
	for up := n; up.parent != nil; up = up.parent {
		size += 1 + len(up.name())
	}
	if size == 0 {
		return "/"
	}
	path := make([]byte, size)
	for ; n.parent != nil; n = n.parent {
		size -= 1 + len(n.name())
		path[size] = '/'
		copy(path[size+1:], n.name())
	}
	return string(path)
}

// find returns the znode at path, or nil. A malformed path names nothing, except
// that the root is also "", as the parent of "/a".
func (t *Tree) find(path string) *node {
	if path == "" || path == "/" {
		return t.root
	}
	if path[0] != '/' {
		return nil
	}
	n := t.root
	for name := range strings.SplitSeq(path[1:], "/") {
		if n = n.children().get(name); n == nil {
			break
		}
	}
	return n
}

// link enters n, which has no children, under its parent and its owner.
func (t *Tree) link(n *node) {
	n.parent.extend().children.add(n)
	t.register(n)
}

// register is the rest of link, once n is among its parent's children.
func (t *Tree) register(n *node) {
	if n.is(Ephemeral) {
		t.sessions[n.extra.owner].ephemerals.ReplaceOrInsert(n)
	}
	t.count(n, 1)
}

// unlink is the reverse of link.
func (t *Tree) unlink(n *node) {
	n.parent.extra.children.remove(n)
	if n.is(Ephemeral) {
		t.sessions[n.extra.owner].ephemerals.Delete(n)
	}
	t.count(n, -1)
}

func (t *Tree) count(n *node, sign int) {
	for up := n.parent; up != nil; up = up.parent {
		up.extra.descendants += sign
	}
	t.census.Bytes += int64(sign * len(n.body))
	if n.is(Ephemeral) {
		t.census.Ephemerals += sign
	}
}

func (t *Tree) replaceData(n *node, data []byte) {
	t.census.Bytes -= int64(len(n.body))
	n.fill(n.name(), data)
	t.census.Bytes += int64(len(n.body))
}

// overwrite gives n the content and the stat of another, and leaves its family alone.
func (t *Tree) overwrite(n *node, with node) {
	t.census.Bytes += int64(len(with.body) - len(n.body))
	with.parent, with.extra, with.dirty = n.parent, n.extra, n.dirty
	*n = with
}
