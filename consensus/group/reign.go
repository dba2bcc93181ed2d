package group

import (
	"context"
	"log/slog"
	"time"

	"bigc/consensus/fault"
)

// Reign is one node's time as leader. It begins only once the machine has applied
// all that earlier leaders committed.
type Reign struct {
	Fence Fence
	Since time.Time

	group  *Group
	ctx    context.Context
	depose context.CancelFunc
}

// beginReign starts a reign if this node has come to deserve one. Raft's lock is held.
func (g *Group) beginReign(incarnation uint16) {
	if s := g.status.Load(); g.reign.Load() == nil && s.Leader == g.id && s.Term == g.progress.term {
		r := &Reign{Fence: Fence{incarnation, s.Term}, Since: time.Now(), group: g}
		r.ctx, r.depose = context.WithCancel(g.life)
		g.reign.Store(r)
		slog.Info("took the lead", "role", g.Name, "term", s.Term)
		g.changed.fire()
	}
}

func (g *Group) currentReign() *Reign {
	if g.life.Err() != nil {
		return nil
	}
	return g.reign.Load()
}

// awaitReign returns this node's reign, or nil. It waits for a new leader to catch up.
func (g *Group) awaitReign(ctx context.Context) *Reign {
	r := g.currentReign()
	if r == nil {
		g.changed.await(ctx, func() bool {
			r = g.currentReign()
			return r != nil || g.status.Load().Leader != g.id || g.life.Err() != nil
		})
	}
	return r
}

// Lead calls run for each of this node's reigns, until ctx ends. run's context ends
// when the node is deposed, and a run has returned before the next begins.
func (g *Group) Lead(ctx context.Context, run func(ctx context.Context, r *Reign)) {
	var last *Reign
	for g.changed.await(ctx, func() bool {
		r := g.currentReign()
		if r == nil || r == last || ctx.Err() != nil {
			return false
		}
		last = r
		return true
	}) {
		ctx, cancel := last.within(ctx)
		run(ctx, last)
		cancel()
	}
}

// within returns a context that also ends with the reign.
func (r *Reign) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(r.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Commit applies a command in this reign's term or never, so no decision of a
// deposed leader can land after its successor has begun. If the reign ends first the
// error is fault.NotLeader, and only the machine can tell which it was.
func (r *Reign) Commit(ctx context.Context, cmd []byte) (any, error) {
	return r.commit(ctx, cmd, stamp{})
}

func (r *Reign) commit(ctx context.Context, cmd []byte, s stamp) (any, error) {
	type answer struct {
		result any
		err    error
	}
	answered := make(chan answer, 1)
	done := func(result any, err error) { answered <- answer{result, err} }
	if r.ctx.Err() != nil {
		return nil, r.over()
	}
	if err := r.group.proposer.add(ctx, command{cmd, r.Fence.Term, s}, done); err != nil {
		return nil, err
	}
	select {
	case a := <-answered:
		return a.result, a.err
	case <-r.ctx.Done():
	case <-ctx.Done():
	}
	if r.ctx.Err() != nil {
		return nil, r.over()
	}
	return nil, ctx.Err()
}

func (r *Reign) over() error {
	return fault.NotLeader.Errorf("this node no longer leads the %s group", r.group.Name)
}
