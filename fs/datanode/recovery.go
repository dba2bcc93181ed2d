package datanode

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Visible asks how much of a replica may be read: what its pipeline has acknowledged,
// or all of it if it has none. The replica's stamp may be newer than the one named.
const Visible peer.Method[namespace.Replica, int64] = "datanode.visible"

// Visible is the call of that name, on this node.
func (d *DataNode) Visible(namespace.Replica) (int64, error) { return 0, fault.Unsupported }

// Recovery is an order to end the writing of a block, or to truncate it.
type Recovery struct {
	Fence group.Fence
	// Replica has the block's committed stamp. Older replicas take no part.
	Replica namespace.Replica
	Nodes   []peer.ID
	// NewStamp must be above every stamp that was ever reserved for the block.
	NewStamp namespace.Stamp
	// Length is what the block is known to have. Shorter replicas take no part.
	Length int64
	// Truncate cuts the block to exactly Length.
	Truncate bool
}

// Recovered says which nodes now hold a block, synced and under the new stamp.
// It is empty for a block of which no byte was ever acknowledged.
type Recovered struct {
	Length int64
	Nodes  []peer.ID
}

// Recover stops a block's writer, and brings its replicas to one length that keeps
// every acknowledged byte. After an error it can be repeated, with the same stamp or a newer.
func Recover(context.Context, *peer.Transport, Recovery) (Recovered, error) {
	return Recovered{}, fault.Unsupported
}
