package namenode

import (
	"context"
	"sync"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// RenewEvery is how often a writer renews its lease.
const RenewEvery = 10 * time.Second

// A term is counted in ticks and not read off the clock, so that a leader that
// was itself suspended does not blame the writers for the silence.
const leaseTicks = 6

// leases counts for how many ticks each open file's writer has been silent.
type leases struct {
	mu      sync.Mutex
	silence map[namespace.FileID]int
}

func (l *leases) renew(id namespace.FileID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.silence, id)
}

// tick forgets all but the open files, and returns those whose term is over.
func (l *leases) tick(open []namespace.FileID) (expired []namespace.FileID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	silence := make(map[namespace.FileID]int, len(open))
	for _, id := range open {
		if silence[id] = l.silence[id] + 1; silence[id] > leaseTicks {
			expired = append(expired, id)
		}
	}
	l.silence = silence
	return expired
}

func (n *NameNode) expireLeases(ctx context.Context, r *group.Reign) {
	n.leases.tick(nil) // every writer starts a reign with a full term
	for peer.Pause(ctx, n.LeaseTerm/leaseTicks) {
		var open []namespace.FileID
		n.Group.View(func() { open = n.Namespace.Leases() })
		for _, id := range n.leases.tick(open) {
			if commit(ctx, r, command{Abandon: &namespace.Abandon{File: id}}) == nil {
				n.Log.Info("discarded an unfinished file whose writer went silent", "file", id)
			}
		}
	}
}
