package blockstore

import (
	"context"
	"fmt"
	"time"

	"bigc/consensus/peer"
)

const (
	checkEvery = 5 * time.Second
	// hangAfter is how many such periods a check may take. That outlasts the kernel's own
	// retries. Counting them, and not the time, spares the disk of a host that was paused.
	hangAfter = 24
)

// watch checks a disk once a period, until ctx ends or the disk fails.
func (s *Store) watch(ctx context.Context, d *disk, period time.Duration) {
	for !s.failed(d) && peer.Pause(ctx, period) {
		s.check(ctx, d, period)
	}
}

func (s *Store) failed(d *disk) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return d.failure != nil
}

// check leaves its goroutine behind on a disk that hangs, as nothing can interrupt it.
func (s *Store) check(ctx context.Context, d *disk, period time.Duration) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The label comes from the page cache, so only a write shows a hang. An idle disk may sleep.
		if d.busy.Swap(false) {
			s.try(d)
		} else {
			s.checkLabel(d)
		}
	}()
	for range hangAfter {
		select {
		case <-done:
			return
		case <-time.After(period):
		}
		if ctx.Err() != nil {
			return
		}
	}
	s.fail(d, broken(d, fmt.Errorf("it has not answered for %s", hangAfter*period)))
}

// use notes that the disk has work, and so needs a check.
func (d *disk) use() {
	if !d.busy.Load() {
		d.busy.Store(true)
	}
}
