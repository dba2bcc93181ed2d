package namenode

import (
	"context"
	"time"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

const (
	// surveyEvery is how often a cluster whose files change is checked for balance.
	surveyEvery = 10 * time.Minute
	// calm is how long the nodes must stay as they are before balancing begins.
	calm = 3 * time.Second
)

// survey looks at every block whenever the nodes change. Such a change ends the
// survey under way, as other blocks may now be in greater danger.
func (h *healer) survey(ctx context.Context) {
	for ctx.Err() == nil {
		applied, began := h.Group.Applied(), time.Now()
		h.resurvey.lower()
		h.queue.cancelMoves()
		census := h.takeCensus(ctx)
		rested := time.Now().Add(2 * time.Since(began))

		round, end := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			select {
			case <-h.resurvey:
			case <-round.Done():
			}
			peer.Pause(round, time.Until(rested))
			end()
		}()
		if !h.attend(round, census) && peer.Pause(round, surveyEvery) {
			select {
			case <-applied:
			case <-round.Done():
			}
		}
		end()
		<-ended
	}
}

// attend queues the repairs that a census calls for, the most urgent first, and then
// balances. It reports whether it moved anything, as there may be more to move.
func (h *healer) attend(ctx context.Context, census placement.Census) bool {
	needs := 0
	for urgency := placement.Endangered; urgency > placement.Fine; urgency-- {
		if needs += census.Needs[urgency]; census.Needs[urgency] == 0 {
			continue
		}
		cluster := h.cluster()
		h.enqueue(ctx, func(b namespace.Block) (job, bool) {
			return job{urgency: urgency}, cluster.Urgency(b) == urgency
		})
	}
	if !h.queue.awaitIdle(ctx) || !peer.Pause(ctx, calm) {
		return false
	}
	if needs > 0 {
		census = h.takeCensus(ctx)
	}
	if h.cluster().Balance(census) == nil {
		return false
	}
	h.measure(ctx)
	balancer, before := h.cluster().Balance(census), h.moved.Load()
	if balancer == nil {
		return false
	}
	h.enqueue(ctx, func(b namespace.Block) (job, bool) {
		move, ok := balancer.Plan(b)
		return job{urgency: placement.Unbalanced, move: move}, ok
	})
	h.queue.awaitIdle(ctx)
	moved := h.moved.Load() - before
	if moved > 0 {
		h.Log.Info("moved replicas to emptier nodes", "count", moved)
	}
	return moved > 0
}

// enqueue passes over all blocks, no faster than the queue takes the jobs made of them.
func (h *healer) enqueue(ctx context.Context, consider func(namespace.Block) (job, bool)) {
	h.eachPage(ctx, func(page []namespace.Block) {
		var jobs []job
		for _, b := range page {
			if j, needed := consider(b); needed {
				j.block, j.bytes = b.ID, b.Length
				jobs = append(jobs, j)
			}
		}
		h.queue.put(ctx, jobs...)
	})
}
