package namenode

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

const (
	// repairers bounds the batches under way, and repairRate the blocks in a second.
	// Each DataNode bounds its own bytes.
	repairers  = 16
	repairRate = 20_000

	// A repair that fails waits twice as long each time, between these.
	firstRetry, lastRetry = 250 * time.Millisecond, 30 * time.Second
	// logPause keeps a busy log from waking its followers at every command.
	logPause = 100 * time.Millisecond
)

// healer steers the DataNodes for one reign. The namespace's changes, surveys of
// all blocks and the DataNodes' news fill its queue, and the repairers empty it.
type healer struct {
	*NameNode
	reign *group.Reign
	queue queue
	// resurvey asks for a look at every block.
	resurvey signal
	audits   audits
	// verified has the time of each trim that is yet to be swept, by holding.
	verified sync.Map
	// postponed counts the jobs that wait to be tried again, and moved the moves made.
	postponed, moved atomic.Int64
	complain         rate.Sometimes
}

func (n *NameNode) heal(ctx context.Context, r *group.Reign) {
	h := &healer{NameNode: n, reign: r, resurvey: newSignal(), audits: audits{added: newSignal()}, complain: rate.Sometimes{Interval: time.Minute}}
	n.healer.Store(h)
	defer n.healer.Store(nil)
	defer n.rooms.Clear()
	var duties sync.WaitGroup
	defer duties.Wait()
	// Changes from before this are the first survey's.
	var seen uint64
	n.Group.View(func() { _, seen, _ = n.Namespace.Changes(0) })
	duties.Go(func() { h.follow(ctx, seen) })
	for _, duty := range []func(context.Context){h.watchNodes, h.audit, h.survey, h.sweep} {
		duties.Go(func() { duty(ctx) })
	}
	pace := rate.NewLimiter(repairRate, batchJobs)
	for range repairers {
		duties.Go(func() { h.work(ctx, pace) })
	}
}

// follow reviews the blocks that are sealed, or given another replication.
func (h *healer) follow(ctx context.Context, seen uint64) {
	for peer.Pause(ctx, logPause) {
		applied := h.Group.Applied()
		var ids []namespace.BlockID
		var complete bool
		if h.Group.View(func() { ids, seen, complete = h.Namespace.Changes(seen) }); complete {
			h.review(ids)
		} else {
			h.resurvey.raise()
		}
		select {
		case <-applied:
		case <-ctx.Done():
		}
	}
}

// review queues those of the blocks that need repair.
func (h *healer) review(ids []namespace.BlockID) {
	cluster := h.cluster()
	var jobs []job
	for _, b := range h.lookUp(ids) {
		if urgency := cluster.Urgency(b); urgency != placement.Fine {
			jobs = append(jobs, job{block: b.ID, urgency: urgency, bytes: b.Length})
		}
	}
	h.offer(jobs)
}

// offer leaves what the queue has no room for to a survey.
func (h *healer) offer(jobs []job) {
	if !h.queue.offer(jobs...) {
		h.resurvey.raise()
	}
}

// suspect has a node's replica verified, on a reader's word. Any user can give that, so
// a node that the block does not list is ignored, or one job could grow without end.
func (n *NameNode) suspect(id namespace.BlockID, node peer.ID) {
	b, _ := n.block(id)
	if h := n.healer.Load(); h != nil && b.Lists(node) {
		h.queue.offer(doubt(b, namespace.Replica{Block: id}, node))
	}
}

// doubt is the job of finding out what a node has of a block, which may be gone.
func doubt(b namespace.Block, seen namespace.Replica, node peer.ID) job {
	return job{block: seen.Block, urgency: placement.Doubtful, bytes: b.Length, suspects: []suspect{{node, seen.Stamp}}}
}

func (h *healer) work(ctx context.Context, pace *rate.Limiter) {
	for {
		batch, ok := h.queue.take(ctx)
		if !ok {
			return
		}
		if pace.WaitN(ctx, len(batch)) == nil {
			h.repair(ctx, batch)
		}
		h.queue.done()
	}
}

// repair does all that can be done for a batch now, and sees to the rest being done later.
func (h *healer) repair(ctx context.Context, batch []job) {
	m, err := h.beginMending(ctx, h.reign, batch)
	if err != nil {
		return
	}
	defer m.unlock()
	m.inspect(ctx)
	// Those that were only in doubt queue again, by the danger that they turn out to be in.
	inspected := batch[0].urgency == placement.Doubtful
	if !inspected {
		m.replicate(ctx)
		m.trim(ctx, func(held holding) { h.verified.Store(held, time.Now()) })
	}
	var failed []job
	var next []namespace.BlockID
	for _, p := range m.patients {
		if p.move.From != 0 && p.Lists(p.move.To) && !p.Lists(p.move.From) {
			h.moved.Add(1)
		}
		if p.err != nil {
			failed = append(failed, p.job)
			if ctx.Err() == nil && !errors.Is(p.err, errUnsettled) {
				h.complain.Do(func() { h.Log.Warn("a repair failed and will be tried again", "block", p.block, "error", p.err) })
			}
		}
		if inspected {
			next = append(next, p.block)
		}
	}
	h.review(next)
	h.postpone(failed)
}

// postpone queues jobs again after a pause. When too many wait, a survey stands in for them.
func (h *healer) postpone(jobs []job) {
	byTries := map[int][]job{}
	for _, j := range jobs {
		j.tries, j.move = min(j.tries+1, 16), placement.Move{}
		byTries[j.tries] = append(byTries[j.tries], j)
	}
	for tries, jobs := range byTries {
		count := int64(len(jobs))
		if h.postponed.Add(count) > lineLength {
			h.postponed.Add(-count)
			time.AfterFunc(lastRetry, h.resurvey.raise)
			continue
		}
		time.AfterFunc(min(firstRetry<<(tries-1), lastRetry), func() {
			h.postponed.Add(-count)
			h.offer(jobs)
		})
	}
}
