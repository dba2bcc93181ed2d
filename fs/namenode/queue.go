package namenode

import (
	"context"
	"slices"
	"sync"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// job is a block that needs looking at.
type job struct {
	block   namespace.BlockID
	urgency placement.Urgency
	// suspects are nodes whose replica may not be what the namespace says.
	suspects []peer.ID
	// avoid are nodes not to copy to.
	avoid []peer.ID
}

// queue holds at most one job for each block, and gives out the most urgent.
type queue struct {
	ready signal

	mu    sync.Mutex
	jobs  map[namespace.BlockID]job
	lines [placement.Endangered + 1][]namespace.BlockID
	// postponed jobs wait for resume.
	postponed []job
	// busy has a channel for each block under repair, which closes afterwards.
	busy map[namespace.BlockID]chan struct{}
}

func newQueue() *queue {
	return &queue{ready: newSignal(), jobs: map[namespace.BlockID]job{}, busy: map[namespace.BlockID]chan struct{}{}}
}

func (q *queue) add(j job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	old, queued := q.jobs[j.block]
	if !queued || j.urgency > old.urgency {
		q.lines[j.urgency] = append(q.lines[j.urgency], j.block)
	}
	j.urgency = max(j.urgency, old.urgency)
	j.suspects = slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.suspects, old.suspects))))
	q.jobs[j.block] = j
	q.ready.raise()
}

func (q *queue) take() (job, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for urgency := range slices.Backward(q.lines[:]) {
		for line := &q.lines[urgency]; len(*line) > 0; {
			j, ok := q.jobs[(*line)[0]] // not if it also stood in a more urgent line
			if *line = (*line)[1:]; ok {
				delete(q.jobs, j.block)
				q.ready.raise() // for the next worker
				return j, true
			}
		}
	}
	return job{}, false
}

func (q *queue) postpone(j job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.postponed = append(q.postponed, j)
}

func (q *queue) resume() {
	q.mu.Lock()
	jobs := q.postponed
	q.postponed = nil
	q.mu.Unlock()
	for _, j := range jobs {
		q.add(j)
	}
}

// lock waits until nobody else is repairing the block. That is what keeps a
// verdict on a replica true until it has been committed.
func (q *queue) lock(ctx context.Context, id namespace.BlockID) (unlock func(), err error) {
	for {
		q.mu.Lock()
		done, busy := q.busy[id]
		if !busy {
			done = make(chan struct{})
			q.busy[id] = done
		}
		q.mu.Unlock()
		if !busy {
			return func() {
				q.mu.Lock()
				defer q.mu.Unlock()
				delete(q.busy, id)
				close(done)
			}, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
