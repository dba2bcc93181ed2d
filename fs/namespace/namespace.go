// Package namespace is the file system's replicated state: the tree of inodes,
// their blocks, where the replicas lie, and which replicas are to be deleted.
// It is a pure state.Machine; the NameNode decides placement before proposing.
//
// A file is written under a lease and has no name until it is completed, so a
// reader sees all of a file or none of it. A command that fails changes nothing.
package namespace

import (
	"unique"

	"github.com/google/btree"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Namespace is the state machine.
type Namespace struct {
	// last is the newest id or stamp given out. It is 0 until the first command.
	last    uint64
	root    *inode
	inodes  *btree.BTreeG[*inode]   // by id, including files being written
	blocks  *btree.BTreeG[blockRef] // by id
	leases  map[FileID]*lease
	corrupt map[BlockID][]peer.ID
	garbage map[peer.ID]map[BlockID]Stamp
	dirty   state.Dirty
	changes changes

	// parents holds each inode's parent between Load and Loaded.
	parents []edge
}

// FileID names a file or directory, and is never reused.
type FileID uint64

// The directories of a new file system.
const (
	rootID FileID = iota + 1
	tmpID
	homesID
)

const (
	homes      = "user"
	superGroup = "supergroup"
	treeDegree = 32
)

// New returns a file system that holds only /tmp and /user.
func New() *Namespace {
	ns := &Namespace{}
	ns.Reset()
	return ns
}

// Reset implements state.Machine.
func (ns *Namespace) Reset() {
	ns.clear()
	dir := func(id FileID, mode Mode) *inode {
		n := newDirectory(id, attributes{Owner: trust.System.User, Group: superGroup, Mode: mode})
		ns.inodes.ReplaceOrInsert(n)
		return n
	}
	ns.root = dir(rootID, dirMode)
	ns.root.adopt("tmp", dir(tmpID, Sticky|0o777))
	ns.root.adopt(homes, dir(homesID, dirMode))
}

func (ns *Namespace) clear() {
	*ns = Namespace{
		inodes:  btree.NewG(treeDegree, func(a, b *inode) bool { return a.id < b.id }),
		blocks:  btree.NewG(treeDegree, func(a, b blockRef) bool { return a.id < b.id }),
		leases:  map[FileID]*lease{},
		corrupt: map[BlockID][]peer.ID{},
		garbage: map[peer.ID]map[BlockID]Stamp{},
	}
}

// Command is one entry of the log: a caller and exactly one operation.
type Command struct {
	Caller trust.Caller `cbor:"1,keyasint,omitempty"`

	Mkdir  *Mkdir  `cbor:"2,keyasint,omitempty"`
	Rename *Rename `cbor:"3,keyasint,omitempty"`
	Delete *Delete `cbor:"4,keyasint,omitempty"`
	Chmod  *Chmod  `cbor:"5,keyasint,omitempty"`
	Chown  *Chown  `cbor:"6,keyasint,omitempty"`

	Create   *Create   `cbor:"7,keyasint,omitempty"`
	AddBlock *AddBlock `cbor:"8,keyasint,omitempty"`
	Restamp  *Restamp  `cbor:"9,keyasint,omitempty"`
	Seal     *Seal     `cbor:"10,keyasint,omitempty"`
	Complete *Complete `cbor:"11,keyasint,omitempty"`
	Abandon  *Abandon  `cbor:"12,keyasint,omitempty"`

	Once           *Once           `cbor:"17,keyasint,omitempty"`
	Move           *Move           `cbor:"18,keyasint,omitempty"`
	Trash          *Trash          `cbor:"19,keyasint,omitempty"`
	SetTimes       *SetTimes       `cbor:"20,keyasint,omitempty"`
	SetReplication *SetReplication `cbor:"21,keyasint,omitempty"`
	SetQuota       *SetQuota       `cbor:"22,keyasint,omitempty"`
	SetXAttr       *SetXAttr       `cbor:"23,keyasint,omitempty"`
	RemoveXAttr    *RemoveXAttr    `cbor:"24,keyasint,omitempty"`
	Concat         *Concat         `cbor:"25,keyasint,omitempty"`
	Truncate       *Truncate       `cbor:"26,keyasint,omitempty"`
	Append         *Append         `cbor:"27,keyasint,omitempty"`
	AbandonBlock   *AbandonBlock   `cbor:"28,keyasint,omitempty"`
	Fsync          *Fsync          `cbor:"29,keyasint,omitempty"`

	// Only the NameNode itself proposes these.
	Observe *Observe `cbor:"13,keyasint,omitempty"`
	Trim    *Trim    `cbor:"14,keyasint,omitempty"`
	Mend    *Mend    `cbor:"40,keyasint,omitempty"`
	Discard *Discard `cbor:"15,keyasint,omitempty"`
	Deleted *Deleted `cbor:"16,keyasint,omitempty"`
}

// Apply implements state.Machine. Create answers with an Info, AddBlock and
// Restamp with a Block, and the rest with an empty struct.
func (ns *Namespace) Apply(at state.Moment, cmd []byte) (any, error) {
	var c Command
	if err := state.Decode(cmd, &c); err != nil {
		return nil, err
	}
	if ns.last == 0 {
		ns.found(at)
	}
	var none struct{}
	switch {
	case c.Mkdir != nil:
		return none, ns.mkdir(at, c.Caller, *c.Mkdir)
	case c.Rename != nil:
		return none, ns.rename(at, c.Caller, *c.Rename)
	case c.Delete != nil:
		return none, ns.delete(at, c.Caller, *c.Delete)
	case c.Chmod != nil:
		return none, ns.chmod(c.Caller, *c.Chmod)
	case c.Chown != nil:
		return none, ns.chown(c.Caller, *c.Chown)
	case c.Create != nil:
		return ns.create(at, c.Caller, *c.Create)
	case c.AddBlock != nil:
		return ns.addBlock(at, c.Caller, *c.AddBlock)
	case c.Restamp != nil:
		return ns.restamp(at, c.Caller, *c.Restamp)
	case c.Seal != nil:
		return none, ns.seal(c.Caller, *c.Seal)
	case c.Complete != nil:
		return none, ns.complete(at, c.Caller, *c.Complete)
	case c.Abandon != nil:
		return none, ns.abandon(c.Caller, *c.Abandon)
	case c.Observe != nil:
		return none, ns.observe(*c.Observe)
	case c.Trim != nil:
		return none, ns.trim(*c.Trim)
	case c.Mend != nil:
		ns.mend(*c.Mend)
		return none, nil
	case c.Discard != nil:
		ns.discard(at, *c.Discard)
		return none, nil
	case c.Deleted != nil:
		ns.deleted(*c.Deleted)
		return none, nil
	}
	return nil, fault.Unsupported.Errorf("unknown file system command: upgrade bigc on every node")
}

// found turns the directories that Reset assumes into records, so that they can
// be changed and deleted like any other.
func (ns *Namespace) found(at state.Moment) {
	ns.last = uint64(homesID)
	ns.dirty.Mark(tableSequence, 0)
	for id := rootID; id <= homesID; id++ {
		ns.touch(at, ns.inode(id))
	}
}

func (ns *Namespace) next(at state.Moment) uint64 {
	ns.last = at.Next(ns.last)
	ns.dirty.Mark(tableSequence, 0)
	return ns.last
}

func (ns *Namespace) inode(id FileID) *inode {
	n, _ := ns.inodes.Get(&inode{id: id})
	return n
}

func (ns *Namespace) mark(n *inode) { ns.dirty.Mark(tableInodes, uint64(n.id)) }

func (ns *Namespace) touch(at state.Moment, n *inode) {
	n.modified = at.Time.UnixMilli()
	ns.mark(n)
}

func (ns *Namespace) setAttributes(n *inode, a attributes) {
	n.attributes = unique.Make(a)
	ns.mark(n)
}
