package namenode

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

const (
	sweepBatch = 1000
	// sweepPause gathers deletes into batches, and keeps a busy log from waking the
	// sweeper at every command.
	sweepPause = 100 * time.Millisecond
	// trimLife is how long the reading of the replicas that stay justifies the delete of a surplus one.
	trimLife = 10 * time.Second
)

// holding is one node's replica of a block.
type holding struct {
	node  peer.ID
	block namespace.BlockID
}

// sweep sends the committed deletes, to each node one batch at a time.
func (n *NameNode) sweep(ctx context.Context, r *group.Reign) {
	var sweepers sync.WaitGroup
	defer sweepers.Wait()
	var busy sync.Map
	var serial atomic.Uint64
	idle := newSignal()
	for peer.Pause(ctx, sweepPause) {
		applied, changed := n.Group.Applied(), n.book.Changed()
		var littered []peer.ID
		n.Group.View(func() { littered = n.Namespace.Littered() })
		for _, id := range littered {
			if node, _ := n.book.Node(id); !node.Alive && !n.book.Removed(id) {
				continue
			}
			if _, running := busy.Swap(id, nil); running {
				continue
			}
			sweepers.Go(func() {
				if err := n.sweepNode(ctx, r, id, serial.Add(1)); err != nil {
					n.Log.Debug("replicas were not deleted yet", "node", id, "error", err)
					peer.Pause(ctx, retryAfter)
				}
				busy.Delete(id)
				idle.raise()
			})
		}
		select {
		case <-applied:
		case <-changed:
		case <-idle:
		case <-ctx.Done():
		}
	}
}

func (n *NameNode) sweepNode(ctx context.Context, r *group.Reign, node peer.ID, serial uint64) error {
	var batch, spared []namespace.Replica
	order := datanode.DeleteOrder{Fence: r.Fence, Serial: serial}
	n.Group.View(func() {
		batch = n.Namespace.Garbage(node, sweepBatch)
		for _, replica := range batch {
			if n.dispensable(node, replica) {
				order.Replicas = append(order.Replicas, replica)
			} else {
				spared = append(spared, replica)
			}
		}
	})
	// Even an empty order is sent, to overtake any earlier one that names what is now spared.
	if !n.book.Removed(node) {
		if _, err := ask(ctx, n.Transport, datanode.Delete, node, order, orderTimeout); err != nil {
			return err
		}
	}
	if err := commit(ctx, r, command{Deleted: &namespace.Deleted{Node: node, Replicas: batch}}); err != nil {
		return err
	}
	for _, replica := range batch {
		n.review(replica.Block) // the node can take a new copy now
	}
	for _, replica := range spared {
		n.suspect(replica.Block, node) // to be listed again, and perhaps trimmed again
	}
	return nil
}

// dispensable reports whether a condemned replica may still go. Its node may have been
// away while the block's other replicas were lost. The caller holds the namespace still.
func (n *NameNode) dispensable(node peer.ID, r namespace.Replica) bool {
	trimmed, _ := n.trimmed.LoadAndDelete(holding{node, r.Block})
	b, ok := n.Namespace.Block(r.Block)
	if !ok || !b.Sealed() {
		return true
	}
	online := len(placement.Assess(n.book, b).Online)
	if r.Stamp < b.Stamp {
		return online > 0 // it is never served, but may be all that a person can salvage
	}
	at, _ := trimmed.(time.Time)
	return online >= b.Replication && time.Since(at) < trimLife
}
