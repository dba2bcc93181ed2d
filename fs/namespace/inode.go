package namespace

import (
	"path"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/google/btree"
)

// inode is a file or a directory. Its size decides how many files fit in
// memory, so whatever most files have in common is interned.
type inode struct {
	id         FileID
	parent     *inode // nil for the root and for a file being written
	name       string
	modified   int64 // Unix milliseconds
	attributes unique.Handle[attributes]
	blocks     []block               // in order, so with rising ids
	children   *btree.BTreeG[*inode] // by name; nil for a file
}

type attributes struct {
	Owner       string `cbor:"1,keyasint,omitempty"`
	Group       string `cbor:"2,keyasint,omitempty"`
	Mode        Mode   `cbor:"3,keyasint,omitempty"`
	Replication int    `cbor:"4,keyasint,omitempty"`
	BlockSize   int64  `cbor:"5,keyasint,omitempty"`
}

// Info describes a file or a directory.
type Info struct {
	ID          FileID
	Name        string
	Dir         bool
	Size        int64
	BlockSize   int64
	Replication int
	Owner       string
	Group       string
	Mode        Mode
	Modified    time.Time
	Accessed    time.Time
	// Children counts a directory's entries.
	Children int
	// Open is set while the file is being written or recovered. Size then counts
	// only what is Known of the last block.
	Open bool
	// Readable says that the caller may read the file, and so be given block tokens.
	Readable bool
	// Blocks is filled in only on request.
	Blocks []Block `cbor:",omitempty"`
	// Last is the file's last block, in the answers to Range and Append.
	Last *Block `cbor:",omitempty"`
}

// noFreeList spares each directory a list of its own.
var noFreeList = btree.NewFreeListG[*inode](0)

func newDirectory(id FileID, a attributes) *inode {
	byName := func(a, b *inode) bool { return a.name < b.name }
	return &inode{id: id, attributes: unique.Make(a), children: btree.NewWithFreeListG(treeDegree, byName, noFreeList)}
}

func (n *inode) isDir() bool { return n.children != nil }

func (n *inode) hasChildren() bool { return n.isDir() && n.children.Len() > 0 }

func (n *inode) child(name string) *inode {
	c, _ := n.children.Get(&inode{name: name})
	return c
}

func (n *inode) adopt(name string, child *inode) {
	child.parent, child.name = n, strings.Clone(name) // or the name would pin its whole path
	n.children.ReplaceOrInsert(child)
}

// walk visits n and all below it, until visit returns false. It does not recurse,
// because renames can make a tree deeper than any stack.
func (n *inode) walk(visit func(*inode) bool) {
	for todo := []*inode{n}; len(todo) > 0; {
		n, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if !visit(n) {
			return
		}
		if n.isDir() {
			n.children.Descend(func(c *inode) bool {
				todo = append(todo, c)
				return true
			})
		}
	}
}

func (n *inode) path() string {
	var names []string
	for ; n != nil; n = n.parent {
		names = append(names, n.name)
	}
	slices.Reverse(names)
	return "/" + path.Join(names...)
}

func (ns *Namespace) info(n *inode, withBlocks bool) Info {
	a := n.attributes.Value()
	info := Info{
		ID: n.id, Name: n.name, Dir: n.isDir(), BlockSize: a.BlockSize, Replication: a.Replication,
		Owner: a.Owner, Group: a.Group, Mode: a.Mode, Modified: time.UnixMilli(n.modified).UTC(),
	}
	for _, b := range n.blocks {
		info.Size += b.length
		if withBlocks {
			info.Blocks = append(info.Blocks, ns.describe(n, b))
		}
	}
	return info
}
