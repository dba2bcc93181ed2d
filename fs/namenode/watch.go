package namenode

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
)

const (
	orderTimeout = 20 * time.Second
	auditEvery   = 6 * time.Hour
)

// watchNodes keeps one watcher on each DataNode that is alive.
func (n *NameNode) watchNodes(ctx context.Context, r *group.Reign) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watched := map[peer.ID]context.CancelFunc{}
	for ctx.Err() == nil {
		changed := n.book.Changed()
		maps.DeleteFunc(watched, func(id peer.ID, stop context.CancelFunc) bool {
			node, _ := n.book.Node(id)
			if !node.Alive {
				stop()
			}
			return !node.Alive
		})
		for _, node := range n.book.Nodes() {
			if node.Alive && !node.Gateway && watched[node.ID] == nil {
				ctx, stop := context.WithCancel(ctx)
				watched[node.ID] = stop
				watchers.Go(func() { n.watch(ctx, r, node.ID) })
			}
		}
		n.rescan.raise()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// watch follows one DataNode's news, and audits it whenever it has restarted.
func (n *NameNode) watch(ctx context.Context, r *group.Reign, node peer.ID) {
	var known datanode.Status
	var audited time.Time
	for ctx.Err() == nil {
		news, err := ask(ctx, n.Transport, datanode.Watch, node, known, datanode.WatchPeriod+orderTimeout)
		if err == nil {
			n.hear(node, news)
			if news.Boot != known.Boot || time.Since(audited) > auditEvery {
				err, audited = n.audit(ctx, r, node), time.Now()
			}
		}
		if known = news.Status; err != nil {
			known = datanode.Status{}
			peer.Pause(ctx, retryAfter)
		}
	}
}

func (n *NameNode) hear(node peer.ID, news datanode.News) {
	if news.Full {
		if _, known := n.full.Swap(node, nil); !known {
			n.Log.Warn("a node's disk is full, so it takes no more blocks", "node", node)
		}
	} else if _, was := n.full.LoadAndDelete(node); was {
		n.rescan.raise()
	}
	for _, id := range news.Suspects {
		n.suspect(id, node)
	}
}

// audit compares what a node holds with what the namespace lists. Both change as
// it runs, so a difference is only grounds for a closer look.
func (n *NameNode) audit(ctx context.Context, r *group.Reign, node peer.ID) error {
	for after := namespace.BlockID(0); after != math.MaxUint64; {
		page, err := ask(ctx, n.Transport, datanode.Inventory, node, after, orderTimeout)
		if err != nil {
			return err
		}
		upTo := namespace.BlockID(math.MaxUint64)
		if len(page) > 0 {
			upTo = page[len(page)-1].Block
		}
		if strays := n.compare(ctx, node, page, after, upTo); len(strays) > 0 {
			if err := commit(ctx, r, command{Discard: &namespace.Discard{Node: node, Replicas: strays}}); err != nil {
				return err
			}
		}
		after = upTo
	}
	return nil
}

// compare takes a node's replicas in a range of blocks. It queues the blocks that
// are in doubt, and returns the replicas that match none.
func (n *NameNode) compare(ctx context.Context, node peer.ID, held []namespace.Replica, after, upTo namespace.BlockID) (strays []namespace.Replica) {
	n.eachBlock(ctx, after, func(b namespace.Block) bool {
		if b.ID > upTo {
			return false
		}
		present := false
		for ; len(held) > 0 && held[0].Block <= b.ID; held = held[1:] {
			if held[0] == b.Replica() {
				present = true
			} else {
				strays = append(strays, held[0])
			}
		}
		if b.Sealed() && present != b.Lists(node) {
			n.suspect(b.ID, node)
		}
		return true
	})
	return append(strays, held...)
}

func ask[Req, Resp any](ctx context.Context, t *peer.Transport, m peer.Method[Req, Resp], to peer.ID, req Req, timeout time.Duration) (Resp, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return m.Call(ctx, t, to, req)
}
