package coordinator

import (
	"context"
	"log/slog"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// A node tells the leader which of its clients have spoken, and only the leader
// expires sessions. The answer is a lease: the node hangs up on a client before the
// leader could expire it, so no client believes that it holds a lock that is gone.
const (
	sessionBeat = 500 * time.Millisecond
	// sessionCutOff is how long a node keeps its clients without a quorum. It is
	// enough for a few rounds of an election, and leaves them time to find another node.
	sessionCutOff = 5 * time.Second
)

var sessionHeartbeat = group.Query[[]znode.Tenure, struct{}]("znode.heartbeat")

// lease returns how much longer the session is safe, if the leader heard of it no
// earlier than since. The rest of the timeout is for the client to notice.
func (s *Session) lease(since time.Time) time.Duration {
	return time.Until(since.Add(s.Timeout - s.Timeout/8))
}

func (t *Tree) sendHeartbeats(ctx context.Context) {
	for {
		var arrived <-chan struct{}
		var due <-chan time.Time
		if t.hasSessions() {
			due = time.After(sessionBeat)
		} else {
			arrived = t.arrived
		}
		select {
		case <-ctx.Done():
			return
		case <-arrived:
		case <-due:
			if err := t.heartbeat(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("no quorum in reach: sending ZooKeeper clients to other nodes", "err", err)
				t.evictAll()
			}
		}
	}
}

func (t *Tree) hasSessions() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.sessions) > 0
}

func (t *Tree) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sessionCutOff)
	defer cancel()
	sent := time.Now()
	var active []znode.Tenure
	t.mu.Lock()
	for _, s := range t.sessions {
		if s.active.Swap(false) {
			active = append(active, s.Tenure)
		}
	}
	t.mu.Unlock()

	if _, err := sessionHeartbeat.Do(ctx, t.group, trust.System, active); err != nil {
		return err
	}
	// A replica that reaches the leader but gets no log would serve stale reads for ever.
	if err := t.group.Sync(ctx); err != nil {
		return err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tenure := range active {
		if s := t.sessions[tenure.Session]; s != nil && s.Tenure == tenure {
			s.lapse.Reset(s.lease(sent))
		}
	}
	return nil
}

func (t *Tree) serveHeartbeat(ctx context.Context, c group.Call, active []znode.Tenure) (struct{}, error) {
	t.expiryMu.Lock()
	now := time.Now()
	for _, tenure := range active {
		t.expiry.Heard(tenure, now)
	}
	t.expiryMu.Unlock()
	// Only a reign that still lasts may promise: a successor's clocks start later.
	err := t.group.Sync(ctx)
	if err == nil && t.group.Status().Term != c.Reign.Fence.Term {
		err = fault.NotLeader
	}
	return struct{}{}, err
}
