package znode

import (
	"slices"
	"strings"

	"github.com/google/btree"
)

// node is one znode. It fits the allocator's 128-byte class, which is why what
// only parents need is kept apart.
type node struct {
	id                uint64
	parent            *node
	name              string
	data              []byte // replaced, never changed, so readers may keep it
	acl               acl
	family            *family // nil until the first child
	owner             SessionID
	czxid, mzxid      Zxid
	ctime, mtime      int64
	version, aversion int32
	dirty             bool // in Tree.dirtyNodes
	stored            bool // has a record
}

type family struct {
	children *btree.BTreeG[child]
	history
}

// history is what a parent remembers of its children.
type history struct {
	pzxid   Zxid
	created int32 // children ever created: the next sequence number
}

type child struct {
	name string
	node *node
}

// noFreeList spares each parent a free list of its own.
var noFreeList = btree.NewFreeListG[child](0)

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
	h, children := n.history(), int32(n.numChildren())
	return Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: h.pzxid, Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Aversion: n.aversion,
		Cversion:       h.created + (h.created - children), // creations and deletions
		EphemeralOwner: n.owner, DataLength: int32(len(n.data)), NumChildren: children,
	}
}

func (n *node) history() history {
	if n.family == nil {
		return history{pzxid: n.czxid}
	}
	return n.family.history
}

func (n *node) numChildren() int {
	if n.family == nil {
		return 0
	}
	return n.family.children.Len()
}

func (n *node) child(name string) *node {
	if n.family == nil {
		return nil
	}
	c, _ := n.family.children.Get(child{name: name})
	return c.node
}

// asParent returns n's family, founding it if need be.
func (n *node) asParent() *family {
	if n.family == nil {
		byName := func(a, b child) bool { return a.name < b.name }
		n.family = &family{btree.NewWithFreeListG(16, byName, noFreeList), n.history()}
	}
	return n.family
}

func (n *node) path() string {
	var names []string
	for ; n.parent != nil; n = n.parent {
		names = append(names, n.name)
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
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
		if n = n.child(name); n == nil {
			break
		}
	}
	return n
}

// link enters n under its parent and its owner.
func (t *Tree) link(n *node) {
	n.parent.asParent().children.ReplaceOrInsert(child{n.name, n})
	if n.owner != 0 {
		t.sessions[n.owner].ephemerals[n] = struct{}{}
	}
	t.count(n, 1)
}

// unlink is the reverse of link.
func (t *Tree) unlink(n *node) {
	n.parent.family.children.Delete(child{name: n.name})
	if n.owner != 0 {
		delete(t.sessions[n.owner].ephemerals, n)
	}
	t.count(n, -1)
}

func (t *Tree) count(n *node, sign int) {
	t.census.Nodes += sign
	t.census.Bytes += int64(sign * (len(n.name) + len(n.data)))
	if n.owner != 0 {
		t.census.Ephemerals += sign
	}
}

func (t *Tree) replaceData(n *node, data []byte) {
	t.census.Bytes += int64(len(data) - len(n.data))
	n.data = data
}
