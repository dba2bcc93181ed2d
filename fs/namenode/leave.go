package namenode

import (
	"context"
	"slices"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// What to ask before a node leaves.
const (
	// Drainable fails, with the reason, if the other nodes cannot take a node's blocks.
	Drainable group.Query[peer.ID, struct{}] = "fs.drainable"
	// SoleReplicas counts a node's blocks that no other node can serve.
	SoleReplicas group.Query[peer.ID, int] = "fs.sole-replicas"
)

func (n *NameNode) drainable(ctx context.Context, _ group.Call, node peer.ID) (none struct{}, _ error) {
	if err := n.Group.Sync(ctx); err != nil {
		return none, err
	}
	n.measure(ctx)
	rehearsal := placement.Rehearse(n.book, n.knownRooms(), node, newRandom())
	if n.eachBlock(ctx, rehearsal.Place); ctx.Err() != nil {
		return none, ctx.Err()
	}
	return none, rehearsal.Obstacle()
}

func (n *NameNode) soleReplicas(ctx context.Context, _ group.Call, node peer.ID) (count int, _ error) {
	if err := n.Group.Sync(ctx); err != nil {
		return 0, err
	}
	elsewhere := func(other peer.Node) bool { return other.ID != node }
	n.eachBlock(ctx, func(b namespace.Block) {
		// Of a block that is being written, some bytes may have been acknowledged.
		if b.Condition(node) == namespace.Sound && !slices.ContainsFunc(placement.Online(n.book, b), elsewhere) {
			count++
		}
	})
	return count, ctx.Err()
}
