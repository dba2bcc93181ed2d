package datanode

import (
	"context"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

const (
	// MaxSmall is the length up to which replicas share files, and may travel in batches.
	MaxSmall = 128 << 10
	// MaxBatch bounds the data of one batch.
	MaxBatch = 4 << 20
)

// Small is a whole block of 1 to MaxSmall bytes.
type Small struct {
	Replica namespace.Replica
	Length  int64
	Data    []byte
	// Err is why Get could not fill in Data.
	Err error
}

// Put stores new blocks on one node, with one round trip and one sync. It can be repeated.
func Put(context.Context, *peer.Transport, peer.ID, []Small) error { return fault.Unsupported }

// Get reads blocks from one node, and gives each either its verified Data or an Err.
func Get(_ context.Context, _ *peer.Transport, _ peer.ID, blocks []Small) {
	for i := range slices.All(blocks) {
		blocks[i].Err = fault.Unsupported
	}
}
