package blockstore

import (
	"context"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
)

// Claim is the sole right to change one block's replica, and to give it a stamp.
type Claim struct {
	store     *Store
	replica   namespace.Replica
	interrupt func()
	released  chan struct{}
}

// Claim takes a block. It interrupts and waits for a holder with an older stamp,
// such as a pipeline whose upstream node has frozen, and yields to any other.
func (s *Store) Claim(ctx context.Context, r namespace.Replica, interrupt func()) (*Claim, error) {
	for {
		c, holder := s.tryClaim(r, interrupt)
		if c != nil {
			return c, nil
		}
		if holder.replica.Stamp >= r.Stamp {
			return nil, fault.Exists.Errorf("block %d is already being written", r.Block)
		}
		holder.interrupt()
		select {
		case <-holder.released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Store) tryClaim(r namespace.Replica, interrupt func()) (c, holder *Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if holder := s.claims[r.Block]; holder != nil {
		return nil, holder
	}
	c = &Claim{s, r, interrupt, make(chan struct{})}
	s.claims[r.Block] = c
	return c, nil
}

// Release ends the claim.
func (c *Claim) Release() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	delete(c.store.claims, c.replica.Block)
	close(c.released)
}

// Fence shuts out every writer whose stamp is older than the claim's.
func (c *Claim) Fence() error {
	if err := c.checkCurrent(); err != nil {
		return err
	}
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.store.fences[c.replica.Block] = c.replica.Stamp
	return nil
}

func (c *Claim) checkCurrent() error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	e, _ := c.store.index.Get(key(c.replica.Block))
	if newest := max(e.Stamp, c.store.fences[c.replica.Block]); newest > c.replica.Stamp {
		return fault.Exists.Errorf("block %d has moved on from stamp %d to %d", c.replica.Block, c.replica.Stamp, newest)
	}
	return nil
}
