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
)

const (
	sweepBatch = 1000
	// sweepPause gathers deletes into batches, and keeps a busy log from waking the
	// sweeper at every command.
	sweepPause = 100 * time.Millisecond
)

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
	var batch []namespace.Replica
	n.Group.View(func() { batch = n.Namespace.Garbage(node, sweepBatch) })
	if !n.book.Removed(node) {
		order := datanode.DeleteOrder{Fence: r.Fence, Serial: serial, Replicas: batch}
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
	return nil
}
