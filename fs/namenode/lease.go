package namenode

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// RenewEvery is how often a writer renews its lease.
const RenewEvery = 10 * time.Second

// Silence is counted in ticks and not read off the clock, so that a leader that
// was itself suspended does not blame the writers for it.
const (
	// After leaseTicks, the soft limit, a draft is discarded, and another writer may take a file.
	leaseTicks = 6
	// After hardTicks a file is recovered and closed unasked.
	hardTicks = 20 * leaseTicks
)

// leases counts for how many ticks each holder of an open file has been silent.
type leases struct {
	mu      sync.Mutex
	silence map[string]int
}

func (l *leases) renew(holder string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.silence, holder)
}

func (l *leases) lapsed(holder string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.silence[holder] > leaseTicks
}

// tick forgets all but the holders of open files, and returns the files that are to be closed.
func (l *leases) tick(open []namespace.Lease) (due []namespace.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	silence := map[string]int{}
	for _, lease := range open {
		ticks := l.silence[lease.Holder] + 1
		if silence[lease.Holder] = ticks; lease.Recovering || ticks > hardTicks || lease.Draft && ticks > leaseTicks {
			due = append(due, lease)
		}
	}
	l.silence = silence
	return due
}

// closers bounds the files that are taken from their writers at once.
const closers = 64

func (n *NameNode) expireLeases(ctx context.Context, r *group.Reign) {
	n.leases.tick(nil) // every writer starts a reign with a full term
	// Closing runs beside the ticks, as a recovery can wait long for its nodes.
	var rounds errgroup.Group
	rounds.SetLimit(1)
	defer func() { _ = rounds.Wait() }()
	for peer.Pause(ctx, n.LeaseTerm/leaseTicks) {
		var open []namespace.Lease
		n.Group.View(func() { open = n.Namespace.Leases() })
		due := n.leases.tick(open)
		rounds.TryGo(func() error {
			var files errgroup.Group
			files.SetLimit(closers)
			for _, lease := range due {
				files.Go(func() error {
					if (lease.Recovering || n.leases.lapsed(lease.Holder)) && n.take(ctx, r, lease) {
						n.Log.Info("ended the lease on a file that had lost its writer", "file", lease.File, "draft", lease.Draft)
					}
					return nil
				})
			}
			return files.Wait()
		})
	}
}

// Claim asks for a file that may be open.
type Claim struct {
	Path string
	// Force takes it even from a writer that is renewing its lease.
	Force bool
}

func (n *NameNode) reclaim(ctx context.Context, c group.Call, claim Claim) (closed bool, err error) {
	if err := n.Group.Sync(ctx); err != nil {
		return false, err
	}
	var lease namespace.Lease
	if n.Group.View(func() { lease, err = n.Namespace.LeaseOn(c.Caller, claim.Path) }); err != nil || lease.File == 0 {
		return err == nil, err
	}
	return (claim.Force || lease.Recovering || n.leases.lapsed(lease.Holder)) && n.take(ctx, c.Reign, lease), nil
}

// take ends a lease, and reports whether it has.
func (n *NameNode) take(ctx context.Context, r *group.Reign, lease namespace.Lease) bool {
	if !lease.Recovering && commit(ctx, r, command{Abandon: &namespace.Abandon{File: lease.File, Holder: lease.Holder}}) != nil {
		return false
	}
	return n.settle(ctx, r, lease.File)
}
