package namespace

import (
	"cmp"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// lease marks a file that is open. When it ends is not replicated: the NameNode hears
// the renewals, and proposes Abandon.
type lease struct {
	Holder string `cbor:"1,keyasint,omitempty"`
	User   string `cbor:"2,keyasint,omitempty"`
	// Recovering is set once the writer has lost the file. It ends with Recovered.
	Recovering bool `cbor:"3,keyasint,omitempty"`
	// Kept counts the blocks that were sealed when the file was opened, and stayed so.
	Kept int `cbor:"4,keyasint,omitempty"`
	// Modified is the time that the file is to have once closed.
	Modified *int64 `cbor:"5,keyasint,omitempty"`
	Draft    *draft `cbor:"6,keyasint,omitempty"`
	openBlock
}

// openBlock is the state of a file's last block until it is sealed.
type openBlock struct {
	Writing    bool `cbor:"10,keyasint,omitempty"`
	Truncating bool `cbor:"11,keyasint,omitempty"`
	// Since is the stamp that it was opened with, and Had the closed bytes that it must keep.
	Since Stamp `cbor:"12,keyasint,omitempty"`
	Had   int64 `cbor:"13,keyasint,omitempty"`
	// Left are the nodes that the pipeline has gone on without. Their replicas may
	// yet be the last, so they are not condemned before the block is sealed.
	Left []peer.ID `cbor:"14,keyasint,omitempty"`
	// Flushed is set by Fsync, which a writer calls before it first relies on a flush.
	Flushed bool `cbor:"15,keyasint,omitempty"`
}

func (n inode) lease() *lease { return n.ns.leases[n.slot] }

// leased returns a file that who has open under the name holder.
func (ns *Namespace) leased(who trust.Caller, id FileID, holder string) (inode, error) {
	if file := ns.inode(id); file.exists() && file.heldBy(who, holder) {
		return file, nil
	}
	return inode{}, errNoLease
}

var errNoLease = fault.NoLease.Errorf("the file is no longer open for this writer: it was deleted, " +
	"or taken away after a long silence or by lease recovery: open it again")

func (n inode) heldBy(who trust.Caller, holder string) bool {
	l := n.lease()
	return l != nil && !l.Recovering && l.Holder == holder && (who.Super || who.User == l.User) && (l.Draft != nil || n.within(n.ns.root))
}

// needClosed refuses a file that is open.
func (n inode) needClosed() error {
	switch l := n.lease(); {
	case l == nil:
		return nil
	case l.Recovering:
		return fault.Recovering.Errorf("%s is being recovered, and waits for the nodes of its last block: try again later", n.path())
	default:
		return fault.LeaseHeld.Errorf("%s is being written by %s (%s): try again once it is closed", n.path(), l.User, l.Holder)
	}
}

// Lease describes a file that is open.
type Lease struct {
	File   FileID
	Holder string
	// A Draft has no name yet. A file that is Recovering has no writer any more.
	Draft, Recovering bool
}

func (n inode) describeLease() Lease {
	l := n.lease()
	return Lease{n.id, l.Holder, l.Draft != nil, l.Recovering}
}

// Leases returns the files that are open, in order.
func (ns *Namespace) Leases() []Lease {
	leases := make([]Lease, 0, len(ns.leases))
	for s := range ns.leases {
		leases = append(leases, ns.at(s).describeLease())
	}
	slices.SortFunc(leases, func(a, b Lease) int { return cmp.Compare(a.File, b.File) })
	return leases
}

// LeaseOn returns the lease on a file that who may write. It is zero if the file is closed.
func (ns *Namespace) LeaseOn(who trust.Caller, path string) (Lease, error) {
	file, err := ns.findFile(who, path, write)
	if err != nil || file.lease() == nil {
		return Lease{}, err
	}
	return file.describeLease(), nil
}

// Abandon takes a file from its writer. A draft is thrown away. Any other is closed,
// or left to be recovered if a block of it is being written.
type Abandon struct {
	File   FileID `cbor:"1,keyasint,omitempty"`
	Holder string `cbor:"2,keyasint,omitempty"`
}

// abandon answers with the file, if it must be recovered.
func (ns *Namespace) abandon(at state.Moment, who trust.Caller, op Abandon) (FileID, error) {
	file, err := ns.leased(who, op.File, op.Holder)
	if err != nil {
		return 0, err
	}
	if l := file.lease(); l.Draft == nil && !l.Writing {
		file.close(at)
		return 0, nil
	}
	return file.seize(), nil
}

func (n inode) seize() FileID {
	if n.lease().Draft != nil {
		n.destroy()
		return 0
	}
	n.lease().Recovering = true
	n.mark()
	return n.id
}

// close ends the lease on a file whose blocks are all sealed.
func (n inode) close(at state.Moment) {
	if n.touch(at); n.lease().Modified != nil {
		n.modified = *n.lease().Modified
	}
	delete(n.ns.leases, n.slot)
}

// Recovery is what must be settled with the DataNodes before a file can be closed.
type Recovery struct {
	// Block is zero if there is nothing to settle.
	Block Block
	// Since is the oldest stamp that a replica in the pipeline can have.
	Since Stamp
	// Had is how many closed bytes the block must keep. Truncate allows no more.
	Had      int64
	Truncate bool
	// Flushed is how many its writer may rely on, at least.
	Flushed int64
	// Left are nodes that the pipeline went on without.
	Left []peer.ID
}

// Recovery reports whether a file is being recovered, and how.
func (ns *Namespace) Recovery(id FileID) (Recovery, bool) {
	file := ns.inode(id)
	if !file.exists() || file.lease() == nil || !file.lease().Recovering {
		return Recovery{}, false
	}
	l := file.lease()
	if !l.Writing {
		return Recovery{}, true
	}
	r := Recovery{Block: *file.describeLast(), Since: l.Since, Had: l.Had, Truncate: l.Truncating, Left: slices.Clone(l.Left)}
	if l.Flushed {
		r.Flushed = max(r.Block.Known, 1)
	}
	return r, true
}

// Recovered closes a file whose last block the Nodes have brought to one length, under
// a reserved stamp. A block without bytes is dropped.
type Recovered struct {
	File   FileID    `cbor:"1,keyasint,omitempty"`
	Stamp  Stamp     `cbor:"2,keyasint,omitempty"`
	Length int64     `cbor:"3,keyasint,omitempty"`
	Nodes  []peer.ID `cbor:"4,keyasint,omitempty"`
}

func (ns *Namespace) recovered(at state.Moment, op Recovered) error {
	r, ok := ns.Recovery(op.File)
	if !ok {
		return fault.Conflict.Errorf("file %d is not being recovered", op.File)
	}
	file := ns.inode(op.File)
	if op.Length < r.Had || r.Truncate && op.Length != r.Had || op.Length > file.attrs().BlockSize {
		return fault.Invalid.Errorf("%d bytes cannot end file %d, whose last block had %d", op.Length, op.File, r.Had)
	}
	switch {
	case r.Block.ID == 0:
	case op.Length == 0:
		file.edit(file.dropBlock)
	default:
		if err := file.restamp(op.Stamp, op.Nodes); err != nil {
			return err
		}
		file.edit(func() { file.sealBlock(op.Length) })
	}
	file.close(at)
	return nil
}
