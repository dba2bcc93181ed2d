package namespace

import (
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

// Replica names what one node holds of a block.
type Replica struct {
	Block BlockID `cbor:"1,keyasint,omitempty"`
	Stamp Stamp   `cbor:"2,keyasint,omitempty"`
}

// Condition is what a node found on reading its replica through.
type Condition uint8

// The conditions of a replica. Their numbers are stored.
const (
	Sound Condition = iota + 1
	Corrupt
	Absent
)

// Observe records the condition of one node's replica of a sealed block. It
// never deletes anything.
type Observe struct {
	Replica   Replica   `cbor:"1,keyasint"`
	Node      peer.ID   `cbor:"2,keyasint,omitempty"`
	Condition Condition `cbor:"3,keyasint,omitempty"`
	// Length is what the block had when the replica was judged. Some clients append
	// without a new stamp, which outdates the verdict all the same.
	Length int64 `cbor:"4,keyasint,omitempty"`
}

func (ns *Namespace) observe(op Observe) error {
	if op.Condition < Sound || op.Condition > Absent {
		return fault.Invalid.Errorf("unknown condition %d", op.Condition)
	}
	b, err := ns.sealed(op.Replica, op.Length)
	if err != nil {
		return err
	}
	if op.Condition != Absent && ns.Condemned(op.Node, b.id) {
		return fault.Conflict.Errorf("block %d is being deleted from node %s", b.id, op.Node)
	}
	b.setCondition(op.Node, op.Condition)
	return nil
}

// Trim condemns surplus and corrupt replicas.
type Trim struct {
	Replica Replica `cbor:"1,keyasint"`
	// Keep are replicas that have just been verified. There must be one.
	Keep []peer.ID `cbor:"2,keyasint,omitempty"`
	Drop []peer.ID `cbor:"3,keyasint,omitempty"`
	// Length is as in Observe.
	Length int64 `cbor:"4,keyasint,omitempty"`
}

func (ns *Namespace) trim(op Trim) error {
	b, err := ns.sealed(op.Replica, op.Length)
	if err != nil {
		return err
	}
	staying := without(b.nodes(), op.Drop...)
	if len(op.Keep) == 0 || len(without(op.Keep, staying...)) > 0 {
		return fault.Conflict.Errorf("block %d would not keep its verified replicas %v", b.id, op.Keep)
	}
	for _, node := range op.Drop {
		b.setCondition(node, Absent)
		ns.condemn(node, op.Replica)
	}
	return nil
}

func (ns *Namespace) sealed(r Replica, length int64) (block, error) {
	b := ns.block(r.Block)
	if !b.exists() || b.stamp != r.Stamp || b.open() || int64(b.length) != length {
		return block{}, fault.NotFound.Errorf("no sealed block %d with stamp %d and %d bytes", r.Block, r.Stamp, length)
	}
	return b, nil
}

func (b block) setCondition(node peer.ID, c Condition) {
	ns := b.ns
	sound, corrupt := without(b.nodes(), node), without(ns.corrupt[b.id], node)
	switch c {
	case Sound:
		sound = append(sound, node)
	case Corrupt:
		corrupt = append(corrupt, node)
	}
	b.setNodes(sound)
	if ns.corrupt[b.id] = corrupt; len(corrupt) == 0 {
		delete(ns.corrupt, b.id)
	}
	ns.at(b.file).mark()
}

func without(nodes []peer.ID, drop ...peer.ID) []peer.ID {
	return slices.DeleteFunc(slices.Clone(nodes), func(id peer.ID) bool { return slices.Contains(drop, id) })
}
