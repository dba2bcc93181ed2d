package namespace

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unique"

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

type block struct {
	id     BlockID
	stamp  Stamp
	length int64
	nodes  nodeList
}

type blockRef struct {
	id   BlockID
	file *inode
}

// nodeList is an interned list of nodes. Far fewer lists occur than blocks.
type nodeList struct{ packed unique.Handle[string] }

func packNodes(nodes []peer.ID) nodeList {
	var packed []byte
	for _, id := range nodes {
		packed = binary.BigEndian.AppendUint64(packed, uint64(id))
	}
	return nodeList{unique.Make(string(packed))}
}

func (l nodeList) unpack() []peer.ID {
	packed := l.packed.Value()
	nodes := make([]peer.ID, len(packed)/8)
	for i := range nodes {
		nodes[i] = peer.ID(binary.BigEndian.Uint64([]byte(packed[8*i : 8*i+8])))
	}
	return nodes
}

func (r blockRef) block() *block {
	i, _ := slices.BinarySearchFunc(r.file.blocks, r.id, func(b block, id BlockID) int { return cmp.Compare(b.id, id) })
	return &r.file.blocks[i]
}

func (ns *Namespace) describe(file *inode, b block) Block {
	return Block{
		ID: b.id, Stamp: b.stamp, Length: b.length, Nodes: b.nodes.unpack(),
		Corrupt: slices.Clone(ns.corrupt[b.id]), Replication: file.attributes.Value().Replication,
	}
}

// Block looks up one block.
func (ns *Namespace) Block(id BlockID) (Block, bool) {
	ref, ok := ns.blocks.Get(blockRef{id: id})
	if !ok {
		return Block{}, false
	}
	return ns.describe(ref.file, *ref.block()), true
}

// Blocks returns up to limit blocks whose ids follow after, in order.
func (ns *Namespace) Blocks(after BlockID, limit int) []Block {
	var blocks []Block
	ns.blocks.AscendGreaterOrEqual(blockRef{id: after + 1}, func(ref blockRef) bool {
		blocks = append(blocks, ns.describe(ref.file, *ref.block()))
		return len(blocks) < limit
	})
	return blocks
}

func (ns *Namespace) destroyBlock(b block) {
	for _, node := range append(b.nodes.unpack(), ns.corrupt[b.id]...) {
		ns.condemn(node, Replica{b.id, b.stamp})
	}
	delete(ns.corrupt, b.id)
	ns.blocks.Delete(blockRef{id: b.id})
}
