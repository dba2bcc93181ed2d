package namenode

import (
	"context"
	"maps"
	"sync"
	"time"

	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

const (
	auditEvery = 6 * time.Hour
	// retryAfter is the pause after a DataNode has failed to answer.
	retryAfter = time.Second
	// measureWait is how long a node has to give its free space, before the last figure serves.
	measureWait = 2 * time.Second
)

// watchNodes keeps one watcher on each DataNode that is alive.
func (h *healer) watchNodes(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watched := map[peer.ID]context.CancelFunc{}
	for ctx.Err() == nil {
		changed := h.book.Changed()
		maps.DeleteFunc(watched, func(id peer.ID, stop context.CancelFunc) bool {
			node, _ := h.book.Node(id)
			if !node.Alive {
				stop()
			}
			return !node.Alive
		})
		for _, node := range h.book.Nodes() {
			if node.Alive && !node.Gateway && watched[node.ID] == nil {
				ctx, stop := context.WithCancel(ctx)
				watched[node.ID] = stop
				watchers.Go(func() { h.watch(ctx, node.ID) })
			}
		}
		h.resurvey.raise()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// watch follows one DataNode's news, and has it audited whenever it has restarted or lost a disk.
func (h *healer) watch(ctx context.Context, node peer.ID) {
	var known datanode.Status
	var audited time.Time
	for ctx.Err() == nil {
		news, err := ask(ctx, h.Transport, datanode.Watch, node, known, datanode.WatchPeriod+orderTimeout)
		if err != nil {
			known = datanode.Status{}
			peer.Pause(ctx, retryAfter)
			continue
		}
		h.rooms.Store(node, placement.Room{Free: news.Usage.Free, Full: news.Full})
		if news.Full && !known.Full {
			h.Log.Warn("a node has no disk with room, so it takes no more blocks", "node", node)
		}
		if news.Status != known {
			h.resurvey.raise()
		}
		if news.Boot != known.Boot || time.Since(audited) > auditEvery {
			h.audits.add(node)
			audited = time.Now()
		}
		known = news.Status
		for _, b := range h.lookUp(news.Suspects) {
			h.queue.put(ctx, doubt(b, namespace.Replica{Block: b.ID}, node))
		}
	}
}

// cluster describes the DataNodes as they are now.
func (n *NameNode) cluster() *placement.Cluster { return placement.Describe(n.book, n.knownRooms()) }

func (n *NameNode) knownRooms() map[peer.ID]placement.Room {
	rooms := map[peer.ID]placement.Room{}
	for node, room := range n.rooms.Range {
		rooms[node.(peer.ID)] = room.(placement.Room)
	}
	return rooms
}

// measure brings the nodes' free space up to date. A watch can be half a minute behind.
func (n *NameNode) measure(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for _, node := range n.book.Nodes() {
		if !node.Alive || node.Gateway {
			continue
		}
		calls.Go(func() {
			before, _ := n.rooms.LoadOrStore(node.ID, placement.Room{})
			if usage, err := ask(ctx, n.Transport, datanode.Measure, node.ID, struct{}{}, measureWait); err == nil {
				n.rooms.CompareAndSwap(node.ID, before, placement.Room{Free: usage.Free, Full: before.(placement.Room).Full})
			}
		})
	}
}
