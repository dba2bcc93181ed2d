package datanode

import (
	"context"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
)

// claim is the sole right to change one block's replica.
type claim struct {
	store     *store
	block     namespace.BlockID
	stamp     namespace.Stamp
	interrupt func()
	released  chan struct{}
}

// claim takes a block. It interrupts and waits for a holder with an older stamp,
// such as a pipeline whose upstream node has frozen, and yields to any other.
func (s *store) claim(ctx context.Context, block namespace.BlockID, stamp namespace.Stamp, interrupt func()) (*claim, error) {
	c := &claim{s, block, stamp, interrupt, make(chan struct{})}
	for {
		s.mu.Lock()
		holder := s.claims[block]
		if holder == nil {
			s.claims[block] = c
		}
		s.mu.Unlock()
		if holder == nil {
			return c, nil
		}
		if holder.stamp >= stamp {
			return nil, fault.Exists.Errorf("block %d is already being written", block)
		}
		holder.interrupt()
		select {
		case <-holder.released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *claim) release() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	delete(c.store.claims, c.block)
	close(c.released)
}
