package namenode

import (
	"context"
	"errors"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Progress is a writer's account of its file so far.
type Progress struct {
	Last namespace.Seal
	// Failed nodes have just refused this block, and must not be offered again.
	Failed []peer.ID
	// Avoid are nodes that failed earlier, to be used only for want of others.
	Avoid []peer.ID
}

func (n *NameNode) addBlock(ctx context.Context, c group.Call, p Progress) ([]byte, error) {
	var replication int
	var err error
	n.Group.View(func() { replication, err = n.Namespace.DraftReplication(c.Caller, p.Last.File) })
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, gossipLag)
	defer cancel()
	add := namespace.AddBlock{Previous: p.Last}
	n.book.Await(ctx, func() bool {
		add.Pipeline, err = n.choosePipeline(c.From, replication, p)
		return !errors.Is(err, fault.Unavailable) || !slices.ContainsFunc(n.book.Nodes(), func(node peer.Node) bool { return !node.Alive })
	})
	return encode(c, command{AddBlock: &add}), err
}

// complete first brings blocks whose pipeline shrank too far back to the minimum.
// Whether that worked, and every other verdict, is left to the namespace, which
// also knows a repeated call for what it is.
func (n *NameNode) complete(ctx context.Context, c group.Call, p Progress) ([]byte, error) {
	var file namespace.Info
	n.Group.View(func() { file, _ = n.Namespace.Draft(c.Caller, p.Last.File) })
	minimum := n.minimum(file.Replication)
	short := slices.DeleteFunc(file.Blocks, func(b namespace.Block) bool { return len(b.Nodes) >= minimum })
	if len(short) > 0 {
		if _, err := c.Reign.Commit(ctx, encode(c, command{Seal: &p.Last})); err != nil {
			return nil, err
		}
	}
	for _, b := range short {
		if !n.topUp(ctx, c.Reign, b.ID, slices.Concat(p.Failed, p.Avoid), minimum) {
			break
		}
	}
	return encode(c, command{Complete: &namespace.Complete{Last: p.Last, Minimum: minimum}}), nil
}
