package namenode

import (
	"context"
	"slices"
	"sync"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// job is a block that needs looking at. What to do is decided when its turn comes.
type job struct {
	block   namespace.BlockID
	urgency placement.Urgency
	// bytes is how much it will probably have to read.
	bytes    int64
	suspects []suspect
	// avoid are nodes that failed to make a copy.
	avoid []peer.ID
	move  placement.Move
	tries int
}

// suspect is a node whose replica may not be what the namespace says.
type suspect struct {
	node peer.ID
	// stamp is that of the replica that it was seen or thought to have, if any.
	stamp namespace.Stamp
}

const (
	// lineLength bounds the jobs of one urgency. The namespace holds the rest, so
	// that a million short blocks cost the queue no more than a few thousand.
	lineLength = 1 << 14
	// A batch ends at whichever of these it reaches first.
	batchJobs  = 256
	batchBytes = 16 << 20
)

// queue holds at most one job for each block, and gives out the most urgent.
type queue struct {
	mu    sync.Mutex
	jobs  map[namespace.BlockID]job
	lines [placement.Endangered + 1][]namespace.BlockID
	// taken counts the batches under way.
	taken int
	// changed, if anyone waits on it, closes at the next change.
	changed chan struct{}
}

// when runs try under the lock, at every change, until it succeeds or ctx ends.
func (q *queue) when(ctx context.Context, try func() bool) bool {
	for ctx.Err() == nil {
		q.mu.Lock()
		ok := try()
		if !ok && q.changed == nil {
			q.changed = make(chan struct{})
		}
		changed := q.changed
		q.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (q *queue) announce() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// put waits for room, and leaves half of the line to those who cannot wait.
func (q *queue) put(ctx context.Context, jobs ...job) bool {
	return q.when(ctx, func() bool {
		jobs = q.add(jobs, lineLength/2)
		return len(jobs) == 0
	})
}

// offer reports whether there was room for all.
func (q *queue) offer(jobs ...job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.add(jobs, lineLength)) == 0
}

func (q *queue) add(jobs []job, limit int) (refused []job) {
	for _, j := range jobs {
		old, queued := q.jobs[j.block]
		if !queued || j.urgency > old.urgency {
			if len(q.lines[j.urgency]) >= limit {
				refused = append(refused, j)
				continue
			}
			q.lines[j.urgency] = append(q.lines[j.urgency], j.block)
		}
		for _, s := range old.suspects {
			if !slices.Contains(j.suspects, s) {
				j.suspects = append(j.suspects, s)
			}
		}
		if q.jobs == nil {
			q.jobs = map[namespace.BlockID]job{}
		}
		j.urgency, j.tries = max(j.urgency, old.urgency), max(j.tries, old.tries)
		q.jobs[j.block] = j
		q.announce()
	}
	return refused
}

// take waits for a batch of equally urgent jobs. Its taker calls done afterwards.
func (q *queue) take(ctx context.Context) (batch []job, ok bool) {
	ok = q.when(ctx, func() bool {
		for urgency := placement.Endangered; urgency > placement.Fine && len(batch) == 0; urgency-- {
			batch = q.takeFrom(urgency)
		}
		if len(batch) > 0 {
			q.taken++
		}
		return len(batch) > 0
	})
	return batch, ok
}

func (q *queue) takeFrom(urgency placement.Urgency) (batch []job) {
	var bytes int64
	for line := &q.lines[urgency]; len(*line) > 0 && len(batch) < batchJobs && bytes < batchBytes; *line = (*line)[1:] {
		if j := q.jobs[(*line)[0]]; j.urgency == urgency { // or it has gone on to another line
			batch, bytes = append(batch, j), bytes+j.bytes
			delete(q.jobs, j.block)
		}
		q.announce()
	}
	return batch
}

func (q *queue) done() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.taken--; len(q.jobs) == 0 {
		q.jobs = nil // a map never shrinks
		q.announce()
	}
}

// awaitIdle waits until no job is queued or under way.
func (q *queue) awaitIdle(ctx context.Context) bool {
	return q.when(ctx, func() bool { return len(q.jobs)+q.taken == 0 })
}

// cancelMoves drops the moves that have not begun.
func (q *queue) cancelMoves() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.lines[placement.Unbalanced]) > 0 {
		q.takeFrom(placement.Unbalanced)
	}
}
