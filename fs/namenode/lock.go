package namenode

import (
	"context"
	"slices"
	"sync"

	"bigc/fs/namespace"
)

// blockLocks lets one repair at a time work on a block. That is what keeps a
// verdict on a replica true until it has been committed.
type blockLocks struct {
	// held has, for each locked block, a channel that closes when it is unlocked.
	held sync.Map
}

// lock takes the blocks in order of id, so that two batches cannot wait for each other.
func (l *blockLocks) lock(ctx context.Context, ids []namespace.BlockID) (unlock func(), err error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	taken, released := 0, make(chan struct{})
	unlock = func() {
		for _, id := range ids[:taken] {
			l.held.Delete(id)
		}
		close(released)
	}
	for taken < len(ids) {
		holder, busy := l.held.LoadOrStore(ids[taken], released)
		if !busy {
			taken++
			continue
		}
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
			unlock()
			return nil, ctx.Err()
		}
	}
	return unlock, nil
}
