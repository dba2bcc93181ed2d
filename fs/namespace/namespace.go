// Package namespace is the file system's replicated state: the tree of inodes,
// their blocks, where the replicas lie, and which replicas are to be deleted.
// It is a pure state.Machine; the NameNode decides placement before proposing.
//
// A file is written under a lease. It is visible from the start, as in HDFS, or is a
// draft that has no name until it is complete. A command that fails changes nothing.
package namespace

import (
	"container/list"

	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Namespace is the state machine.
type Namespace struct {
	// last is the newest id given out. It is 0 until the first command.
	last uint64
	// reserved is the newest stamp that a replica can have.
	reserved Stamp
	root     inode

	inodes      slab[inodeCell]
	inodesByID  index
	names       nameSlab
	attributes  attributeSets
	directories slab[directory]
	// doomed has the tops of the deleted trees that are not freed yet, by id.
	doomed index
	// These are by the inode's slot.
	leases map[slot]*lease
	chains map[slot]*chain
	xattrs map[slot][]XAttr

	blocks     slab[blockCell]
	blocksByID index
	nodes      nodeNumbers
	corrupt    map[BlockID][]peer.ID
	garbage    map[peer.ID]map[BlockID]Stamp
	changes    changes

	callers callers
	dirty   state.Dirty
	loading loading
}

// FileID names a file or directory, and is never reused.
type FileID uint64

// The directories of a new file system.
const (
	rootID FileID = iota + 1
	tmpID
	homesID
)

const superGroup = "supergroup"

// New returns a file system that holds only /tmp and /user.
func New() *Namespace {
	ns := &Namespace{}
	ns.Reset()
	return ns
}

// Reset implements state.Machine.
func (ns *Namespace) Reset() {
	ns.clear()
	dir := func(id FileID, mode Mode) inode {
		return ns.newInode(id, ns.attributes.acquire(attributes{Owner: trust.System.User, Group: superGroup, Mode: mode}))
	}
	ns.root = dir(rootID, dirMode)
	ns.root.adopt("tmp", dir(tmpID, Sticky|0o777))
	ns.root.adopt(Homes[1:], dir(homesID, dirMode))
}

func (ns *Namespace) clear() {
	*ns = Namespace{
		attributes: attributeSets{byEncoding: map[string]slot{}},
		leases:     map[slot]*lease{},
		chains:     map[slot]*chain{},
		xattrs:     map[slot][]XAttr{},
		nodes:      nodeNumbers{numbers: map[peer.ID]uint16{}, spilled: map[slot][]peer.ID{}},
		corrupt:    map[BlockID][]peer.ID{},
		garbage:    map[peer.ID]map[BlockID]Stamp{},
		callers:    callers{byID: map[uint64]*list.Element{}},
	}
}

// found turns the directories that Reset assumes into records, so that they can
// be changed and deleted like any other.
func (ns *Namespace) found(at state.Moment) {
	ns.last = uint64(homesID)
	ns.dirty.Mark(tableSequence, 0)
	for id := rootID; id <= homesID; id++ {
		ns.inode(id).touch(at)
	}
}

func (ns *Namespace) next(at state.Moment) uint64 {
	ns.last = at.Next(ns.last)
	ns.dirty.Mark(tableSequence, 0)
	return ns.last
}
