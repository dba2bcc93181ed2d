package namenode

import (
	"context"
	"errors"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// Progress is a writer's account of its file so far.
type Progress struct {
	Last namespace.Seal
	// Failed nodes have just refused this block, and must not be offered again.
	Failed []peer.ID
	// Avoid are nodes that failed earlier, to be used only for want of others.
	Avoid []peer.ID
}

// gossipLag is how long a writer waits for nodes that may be back already.
const gossipLag = 3 * time.Second

// minimum is how many replicas a block needs before its file may be closed.
func (n *NameNode) minimum(replication int) int {
	return max(1, min(2, placement.Attainable(n.book, replication)))
}

func (n *NameNode) addBlock(ctx context.Context, c group.Call, p Progress) ([]byte, error) {
	var replication int
	var err error
	n.Group.View(func() { replication, err = n.Namespace.DraftReplication(c.Caller, p.Last.File) })
	if err != nil {
		return nil, err
	}
	n.review(p.Last.Block)
	ctx, cancel := context.WithTimeout(ctx, gossipLag)
	defer cancel()
	add := namespace.AddBlock{Previous: p.Last}
	n.book.Await(ctx, func() bool {
		add.Pipeline, err = n.choosePipeline(c.From, replication, p)
		return !errors.Is(err, fault.Unavailable) || !slices.ContainsFunc(n.book.Nodes(), func(node peer.Node) bool { return !node.Alive })
	})
	return encode(c, command{AddBlock: &add}), err
}

func (n *NameNode) choosePipeline(writer peer.ID, replication int, p Progress) ([]peer.ID, error) {
	need := n.minimum(replication)
	var chosen []peer.Node
	for _, shunned := range [][]peer.ID{slices.Concat(p.Failed, p.Avoid), p.Failed} {
		chosen = placement.Choose(placement.Request{Want: replication, Candidates: n.candidates(shunned), Writer: writer}, newRandom())
		if len(chosen) >= need {
			return placement.IDs(chosen), nil
		}
	}
	if slices.ContainsFunc(n.book.Nodes(), func(node peer.Node) bool { return node.Alive && n.isFull(node.ID) }) {
		return nil, fault.NoSpace.Errorf("no space left: a block needs %d nodes with room and there are %d: delete files, or add a node", need, len(chosen))
	}
	return nil, fault.Unavailable.Errorf("a block needs %d working nodes and there are %d: see `bigc status`", need, len(chosen))
}

// candidates returns the nodes that can take a replica now.
func (n *NameNode) candidates(except []peer.ID) []peer.Node {
	return slices.DeleteFunc(slices.Clone(n.book.Nodes()), func(node peer.Node) bool {
		return !n.usable(node) || slices.Contains(except, node.ID)
	})
}

func (n *NameNode) usable(node peer.Node) bool {
	return node.Alive && !node.Lost && !node.Gateway && !n.isFull(node.ID)
}

func (n *NameNode) isFull(id peer.ID) bool {
	_, full := n.full.Load(id)
	return full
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
		if !n.topUp(ctx, c.Reign, job{block: b.ID, avoid: slices.Concat(p.Failed, p.Avoid)}, minimum) {
			break
		}
	}
	n.review(p.Last.Block)
	return encode(c, command{Complete: &namespace.Complete{Last: p.Last, Minimum: minimum}}), nil
}

// topUp copies a block until it has the minimum of replicas, and reports whether it
// has. A node counts towards the minimum a moment before it can take a copy, so this
// keeps trying for a while.
func (n *NameNode) topUp(ctx context.Context, r *group.Reign, j job, minimum int) bool {
	for end := time.Now().Add(gossipLag); ; j.avoid = nil {
		err := n.repair(ctx, r, j)
		if b, ok := n.block(j.block); !ok || len(b.Nodes) >= minimum {
			return true
		}
		if time.Now().After(end) || !peer.Pause(ctx, gossipLag/20) {
			n.Log.Warn("could not copy a block for a closing file", "block", j.block, "error", err)
			return false
		}
	}
}
