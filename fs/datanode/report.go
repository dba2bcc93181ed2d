package datanode

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"bigc/consensus/peer"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
)

// What the NameNode can ask. Answers are hints, which it checks before it acts.
const (
	// Watch answers when there is news for a caller who knows the given Status,
	// and after WatchPeriod at the latest.
	Watch peer.Method[Status, News] = "datanode.watch"
	// Inventory lists the next replicas after a block, in order; none at the end.
	Inventory peer.Method[namespace.BlockID, []namespace.Replica] = "datanode.inventory"
	// Measure returns the node's usage as it is now.
	Measure peer.Method[struct{}, Usage] = "datanode.measure"
)

// Status is how a DataNode is doing.
type Status struct {
	// Boot is different, and never 0, in each run of the process and after the loss of a disk.
	Boot uint64
	// Full says that no disk can take a replica.
	Full bool
}

// News is the answer to Watch.
type News struct {
	Status
	// Suspects are blocks whose replica a reader or the scrubber found damaged or missing.
	Suspects []namespace.BlockID
	Usage    Usage
}

const (
	// WatchPeriod is the longest that Watch keeps silent.
	WatchPeriod = 30 * time.Second

	roomPeriod    = 2 * time.Second
	inventoryPage = 10_000
	maxSuspects   = 10_000
)

// Usage is a node's space.
type Usage = blockstore.Usage

// Usage measures the disks.
func (d *DataNode) Usage() Usage { return d.store.Usage() }

func (d *DataNode) watch(ctx context.Context, _ peer.ID, known Status) (News, error) {
	for end := time.Now().Add(WatchPeriod); ctx.Err() == nil; {
		news := News{Boot: d.boot + uint64(d.store.Failures()), Full: d.store.Full(), Suspects: d.suspects.take()}
		if news.Status != known || len(news.Suspects) > 0 || time.Now().After(end) {
			news.Usage = d.Usage()
			return news, nil
		}
		select {
		case <-d.suspects.added:
		case <-time.After(roomPeriod):
		case <-ctx.Done():
		}
	}
	return News{}, ctx.Err()
}

func (d *DataNode) inventory(_ context.Context, _ peer.ID, after namespace.BlockID) ([]namespace.Replica, error) {
	return d.store.List(after, inventoryPage), nil
}

// suspects waits for the next Watch. One that is lost is found by the next read.
type suspects struct {
	mu     sync.Mutex
	blocks map[namespace.BlockID]bool
	added  chan struct{}
}

func (s *suspects) add(id namespace.BlockID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks == nil {
		s.blocks = map[namespace.BlockID]bool{}
	}
	if len(s.blocks) < maxSuspects {
		s.blocks[id] = true
	}
	select {
	case s.added <- struct{}{}:
	default:
	}
}

func (s *suspects) take() []namespace.BlockID {
	s.mu.Lock()
	defer s.mu.Unlock()
	blocks := slices.Collect(maps.Keys(s.blocks))
	s.blocks = nil
	return blocks
}
