package namespace

import (
	"math"
	"slices"

	"bigc/consensus/peer"
)

type (
	// BlockID names a block, and is never reused.
	BlockID uint64
	// Stamp is a block's generation. A replica with an older one is stale.
	Stamp uint64
)

// Block describes a block and its replicas.
type Block struct {
	ID     BlockID `cbor:"1,keyasint,omitempty"`
	Stamp  Stamp   `cbor:"2,keyasint,omitempty"`
	Length int64   `cbor:"3,keyasint,omitempty"` // 0 while the block is being written
	// Nodes hold sound replicas, or form the pipeline. They may be down.
	Nodes []peer.ID `cbor:"4,keyasint,omitempty"`
	// Corrupt nodes hold a replica that failed verification.
	Corrupt []peer.ID `cbor:"5,keyasint,omitempty"`
	// Replication is that of the block's file.
	Replication int `cbor:"6,keyasint,omitempty"`
	// Known is how many bytes a block that is being written has at least. Its
	// DataNodes know how many more can be read.
	Known int64 `cbor:"7,keyasint,omitempty"`
	// Offset is where the block starts in its file. Namespace.Block and Blocks leave it out.
	Offset int64 `cbor:"8,keyasint,omitempty"`
	// Limit is how long a block that is being written may become.
	Limit int64 `cbor:"9,keyasint,omitempty"`
}

// Sealed reports whether the block has its final length.
func (b Block) Sealed() bool { return b.Length > 0 }

// Replica names the block's current generation.
func (b Block) Replica() Replica { return Replica{b.ID, b.Stamp} }

// Lists reports whether node is known to hold a replica, sound or corrupt.
func (b Block) Lists(node peer.ID) bool { return b.Condition(node) != Absent }

// Condition returns what is known of node's replica.
func (b Block) Condition(node peer.ID) Condition {
	switch {
	case slices.Contains(b.Nodes, node):
		return Sound
	case slices.Contains(b.Corrupt, node):
		return Corrupt
	}
	return Absent
}

// firstStamp is every new block's. Later ones come from Reserve.
const firstStamp Stamp = 1000

// block is a handle on a block. The zero value is none.
type block struct {
	*blockCell
	ns   *Namespace
	slot slot
}

type blockCell struct {
	id    BlockID
	stamp Stamp
	// length is what is known of it, while the block is being written.
	length uint32
	file   slot
	// holders are positions in nodeNumbers, from 1. A list that does not fit is spilled.
	holders [4]uint16
}

// nodeNumbers gives short numbers to the nodes that hold replicas.
type nodeNumbers struct {
	ids     []peer.ID
	numbers map[peer.ID]uint16
	spilled map[slot][]peer.ID
}

const spilled = math.MaxUint16

func (t *nodeNumbers) of(id peer.ID) uint16 {
	number := t.numbers[id]
	if number == 0 {
		if len(t.ids) == spilled-1 {
			return spilled
		}
		t.ids = append(t.ids, id)
		number = uint16(len(t.ids))
		t.numbers[id] = number
	}
	return number
}

func (b block) setNodes(nodes []peer.ID) {
	t := &b.ns.nodes
	if b.holders[0] == spilled {
		delete(t.spilled, b.slot)
	}
	clear(b.holders[:])
	for i, id := range nodes {
		number := t.of(id)
		if i == len(b.holders) || number == spilled {
			b.holders[0], t.spilled[b.slot] = spilled, slices.Clone(nodes)
			return
		}
		b.holders[i] = number
	}
}

func (b block) appendNodes(to []peer.ID) []peer.ID {
	if b.holders[0] == spilled {
		return append(to, b.ns.nodes.spilled[b.slot]...)
	}
	for _, number := range b.holders {
		if number != 0 {
			to = append(to, b.ns.nodes.ids[number-1])
		}
	}
	return to
}

func (b block) nodes() []peer.ID { return b.appendNodes(make([]peer.ID, 0, len(b.holders))) }

func (b block) exists() bool { return b.slot != 0 }

// open reports whether the block is being written or recovered.
func (b block) open() bool {
	file := b.ns.at(b.file)
	l := file.lease()
	return l != nil && l.Writing && file.lastBlock().slot == b.slot
}

func (ns *Namespace) blockAt(s slot) block { return block{ns.blocks.at(s), ns, s} }

func (ns *Namespace) seekBlock(id BlockID) (slot, position) {
	return ns.blocksByID.seek(func(s slot) bool { return ns.blocks.at(s).id < id })
}

func (ns *Namespace) block(id BlockID) block {
	if s, _ := ns.seekBlock(id); s != 0 && ns.blocks.at(s).id == id {
		return ns.blockAt(s)
	}
	return block{}
}

// describe takes the list of nodes from room, so that many can share one array.
func (b block) describe(room *[]peer.ID) Block {
	nodes := b.appendNodes(*room)
	*room = nodes[len(nodes):]
	d := Block{
		ID: b.id, Stamp: b.stamp, Length: int64(b.length), Nodes: slices.Clip(nodes),
		Corrupt: slices.Clone(b.ns.corrupt[b.id]), Replication: b.ns.at(b.file).attrs().Replication,
	}
	if b.open() {
		d.Length, d.Known, d.Limit = 0, d.Length, b.ns.at(b.file).attrs().BlockSize
	}
	return d
}

// Block looks up one block.
func (ns *Namespace) Block(id BlockID) (Block, bool) {
	if b := ns.block(id); b.exists() {
		return b.describe(new(make([]peer.ID, 0, len(b.holders)))), true
	}
	return Block{}, false
}

// Blocks returns up to limit blocks whose ids follow after, in order.
func (ns *Namespace) Blocks(after BlockID, limit int) []Block {
	limit = min(limit, ns.blocksByID.count)
	blocks, room := make([]Block, 0, limit), make([]peer.ID, 0, DefaultReplication*limit)
	_, p := ns.blocksByID.seek(func(s slot) bool { return ns.blocks.at(s).id <= after })
	for s := range ns.blocksByID.from(p) {
		if len(blocks) == limit {
			break
		}
		blocks = append(blocks, ns.blockAt(s).describe(&room))
	}
	return blocks
}
