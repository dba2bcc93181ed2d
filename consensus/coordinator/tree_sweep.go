package coordinator

import (
	"context"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/znode"
)

// expireBatch is how many silent sessions one command names.
const expireBatch = 1024

// sweep is the leader's part: it ends silent sessions, and reaps container and TTL
// znodes. Both go in steps, between which other clients' commands apply. If a step
// fails, the next sweep or the next leader finds what is left.
func (t *Tree) sweep(ctx context.Context, r *group.Reign) {
	t.expiryMu.Lock()
	t.expiry = znode.Expiry{}
	t.expiryMu.Unlock()
	ticker := time.NewTicker(znode.SweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		t.expireSessions(ctx, r)
		// A glut of znodes to reap must not keep a dead client's lock alive.
		for began := time.Now(); time.Since(began) < znode.SweepInterval && t.ripe(); {
			if _, err := r.Commit(ctx, znode.Reap()); err != nil {
				break
			}
		}
	}
}

func (t *Tree) ripe() (ripe bool) {
	t.group.View(func() { ripe = t.znodes.Ripe(time.Now()) })
	return ripe
}

func (t *Tree) expireSessions(ctx context.Context, r *group.Reign) {
	var silent []znode.Tenure
	t.group.View(func() {
		t.expiryMu.Lock()
		defer t.expiryMu.Unlock()
		silent = t.expiry.Silent(t.znodes, time.Now())
	})
	for len(silent) > 0 {
		done, err := r.Commit(ctx, znode.ExpireSessions(silent[:min(len(silent), expireBatch)]))
		if err != nil {
			return
		}
		silent = silent[done.(int):]
	}
}
