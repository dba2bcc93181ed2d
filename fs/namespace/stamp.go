package namespace

import (
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Reserve sets ReservedStamps aside for the NameNode to give out, and answers with the
// first. So a stamp is newer than all before it, and costs no commit of its own.
type Reserve struct{}

// ReservedStamps is how many stamps one Reserve gives.
const ReservedStamps = 1 << 16

func (ns *Namespace) reserve(at state.Moment) Stamp {
	first := Stamp(at.Next(uint64(max(ns.reserved, firstStamp))))
	ns.reserved = first + ReservedStamps - 1
	ns.dirty.Mark(tableSequence, 0)
	return first
}

// writtenBy returns the file whose open block is id, if who is writing it.
func (ns *Namespace) writtenBy(who trust.Caller, holder string, id BlockID) (inode, error) {
	b := ns.block(id)
	switch {
	case !b.exists() || !ns.at(b.file).heldBy(who, holder):
		return inode{}, errNoLease
	case !b.open():
		return inode{}, fault.Conflict.Errorf("block %d is not being written", id)
	}
	return ns.at(b.file), nil
}

// OpenBlock describes a block that who is writing.
func (ns *Namespace) OpenBlock(who trust.Caller, holder string, id BlockID) (Block, error) {
	file, err := ns.writtenBy(who, holder, id)
	if err != nil {
		return Block{}, err
	}
	return *file.describeLast(), nil
}

// Restamp goes on with a block on another pipeline, all of whose nodes have every
// acknowledged byte. The new stamp makes the replicas that were left behind stale.
type Restamp struct {
	// File may be left out.
	File     FileID    `cbor:"1,keyasint,omitempty"`
	Block    BlockID   `cbor:"2,keyasint,omitempty"`
	Pipeline []peer.ID `cbor:"3,keyasint,omitempty"`
	Holder   string    `cbor:"4,keyasint,omitempty"`
	// Stamp has been reserved.
	Stamp Stamp `cbor:"5,keyasint,omitempty"`
}

func (ns *Namespace) restamp(who trust.Caller, op Restamp) (Block, error) {
	file, err := ns.writtenBy(who, op.Holder, op.Block)
	if err != nil {
		return Block{}, err
	}
	if len(op.Pipeline) == 0 {
		return Block{}, fault.Invalid.Errorf("a pipeline needs a node")
	}
	if b := file.lastBlock(); b.stamp != op.Stamp || !slices.Equal(b.nodes(), op.Pipeline) {
		if err := file.restamp(op.Stamp, op.Pipeline); err != nil {
			return Block{}, err
		}
	}
	return *file.describeLast(), nil
}

func (n inode) restamp(stamp Stamp, nodes []peer.ID) error {
	ns, l, b := n.ns, n.lease(), n.lastBlock()
	if stamp <= b.stamp || stamp > ns.reserved {
		return fault.Conflict.Errorf("block %d has stamp %d, and %d is not a newer one that was reserved", b.id, b.stamp, stamp)
	}
	if len(nodes) > 0 && !isPipeline(nodes) {
		return fault.Invalid.Errorf("%v is not a pipeline", nodes)
	}
	for _, node := range nodes {
		if ns.Condemned(node, b.id) {
			return fault.Conflict.Errorf("block %d is being deleted from node %s", b.id, node)
		}
	}
	l.Left = without(slices.Concat(l.Left, b.nodes()), nodes...)
	for _, node := range nodes {
		b.setCondition(node, Absent) // it may have been corrupt
	}
	b.stamp = stamp
	b.setNodes(nodes)
	n.mark()
	return nil
}
