package namenode

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
)

const (
	sweepBatch = 2000
	// trimLife is how long the reading of the replicas that stay justifies the delete of a surplus one.
	trimLife = 10 * time.Second
)

// holding is one node's replica of a block.
type holding struct {
	node  peer.ID
	block namespace.BlockID
}

// sweep sends the committed deletes, to each node one batch at a time.
func (h *healer) sweep(ctx context.Context) {
	var sweepers sync.WaitGroup
	defer sweepers.Wait()
	var busy sync.Map
	var serial atomic.Uint64
	idle := newSignal()
	for peer.Pause(ctx, logPause) {
		applied, changed := h.Group.Applied(), h.book.Changed()
		var littered []peer.ID
		h.Group.View(func() { littered = h.Namespace.Littered() })
		for _, id := range littered {
			if node, _ := h.book.Node(id); !node.Alive && !h.book.Removed(id) {
				continue
			}
			if _, running := busy.Swap(id, nil); running {
				continue
			}
			sweepers.Go(func() {
				var err error
				for more := true; more && err == nil; {
					more, err = h.sweepNode(ctx, id, serial.Add(1))
				}
				if err != nil {
					h.Log.Debug("replicas were not deleted yet", "node", id, "error", err)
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

func (h *healer) sweepNode(ctx context.Context, node peer.ID, serial uint64) (more bool, _ error) {
	var batch []namespace.Replica
	var spared []job
	var surviving []namespace.BlockID
	order, cluster := datanode.DeleteOrder{Fence: h.reign.Fence, Serial: serial}, h.cluster()
	h.Group.View(func() {
		batch = h.Namespace.Garbage(node, sweepBatch)
		for _, replica := range batch {
			at, trimmed := h.verified.LoadAndDelete(holding{node, replica.Block})
			b, exists := h.Namespace.Block(replica.Block)
			if exists && !cluster.Dispensable(b, node, replica.Stamp, trimmed && time.Since(at.(time.Time)) < trimLife) {
				spared = append(spared, doubt(b, replica, node))
				continue
			}
			if order.Replicas = append(order.Replicas, replica); exists {
				surviving = append(surviving, b.ID)
			}
		}
	})
	// Even an empty order is sent, to overtake any earlier one that names what is now spared.
	if h.book.Removed(node) {
		spared = nil
	} else if _, err := ask(ctx, h.Transport, datanode.Delete, node, order, orderTimeout); err != nil {
		return false, err
	}
	if err := commit(ctx, h.reign, command{Deleted: &namespace.Deleted{Node: node, Replicas: batch}}); err != nil {
		return false, err
	}
	h.review(surviving)         // the node can take a new copy now
	h.queue.put(ctx, spared...) // to be listed again, and perhaps trimmed again
	return len(batch) == sweepBatch, nil
}
