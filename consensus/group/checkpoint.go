package group

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"bigc/consensus/peer"
	"bigc/consensus/state"
)

const (
	defaultCheckpointBytes = 32 << 20
	// Records drained between two turns of applying. The number rises with each
	// turn, so draining overtakes even a load that dirties more than this.
	drainStep = 1024
	// Less log than this is not worth a checkpoint of its own.
	leastTrim = 1 << 20
	// A load that keeps rewriting the same records may have this many times the log
	// between two checkpoints, which then cost it that much less.
	maxStretch = 4
)

// checkpoint is the records that changed up to head.
type checkpoint struct {
	generation int
	head       head
	records    map[state.Key][]byte
}

// draft is a checkpoint being gathered by the apply goroutine.
//
// Encoding all changed records at one index would stall writes for as long as it
// took. Instead a few are drained at a time, between commands. One that changes
// again is drained again, so at the moment that none is left, the draft is exactly
// the state at the applied index.
type draft struct {
	logBytes int // applied since the last checkpoint
	early    int // how much sooner than CheckpointBytes the next is due; negative for later
	wanted   bool
	blocked  bool
	writing  bool // the last one is still on its way to disk
	records  map[state.Key][]byte
	turns    int
}

func (g *Group) considerCheckpoint() {
	d := &g.replica.draft
	if d.records == nil && !d.writing && (d.wanted || d.logBytes+d.early >= g.CheckpointBytes) {
		d.records, d.turns = map[state.Key][]byte{}, 0
		g.applies.push(g.drain)
	}
}

// Trim starts a checkpoint ahead of time, so that the log before it leaves memory.
func (g *Group) Trim() {
	g.applies.push(func() error {
		if d := &g.replica.draft; d.logBytes >= leastTrim {
			d.wanted = true
			g.considerCheckpoint()
		}
		return nil
	})
}

// drain takes one turn at the draft, and queues the next behind waiting commands.
func (g *Group) drain() error {
	r, d := &g.replica, &g.replica.draft
	if d.records == nil || d.blocked { // a snapshot has overtaken it, or is about to
		return nil
	}
	put := func(key state.Key, value []byte) { d.records[key] = bytes.Clone(value) }
	d.turns++
	r.Lock()
	defer r.Unlock()
	if !g.Machine.Drain(drainStep+drainStep*d.turns/8, put) {
		g.applies.push(g.drain)
		return nil
	}
	r.ledger.drain(put)
	due := d.nextAfter(g.CheckpointBytes)
	g.checkpoints.push(checkpoint{g.store.generation, r.head, d.records})
	// The head start differs on each replica, so they do not all write at once.
	*d = draft{writing: true, early: g.CheckpointBytes - due + rand.N(due/4+1)}
	return nil
}

// nextAfter returns how much log should pass before the next checkpoint. New records
// have to be written whenever that is, so they are no reason to hold more log in memory.
func (d *draft) nextAfter(least int) int {
	size := 0
	for _, value := range d.records {
		size += len(value)
	}
	if size > d.logBytes*3/4 {
		return least
	}
	return min(max(8*size, least), maxStretch*least)
}

func (g *Group) writeCheckpoints(checkpoints []checkpoint) error {
	for i, c := range checkpoints {
		checkpoints[i].records = nil // which need not outlast the commit
		if err := g.store.commit(c); err != nil {
			return fmt.Errorf("write a checkpoint: %w", err)
		}
		g.drive(func() { g.log.checkpointed(c.head, g.slowestFollower()) })
		g.checkpointed.fire()
	}
	if err := g.store.compact(); err != nil {
		return fmt.Errorf("compact the checkpoint: %w", err)
	}
	g.applies.push(func() error {
		g.replica.draft.writing = false
		g.considerCheckpoint()
		return nil
	})
	return nil
}

// slowestFollower returns the index up to which every live follower has the log,
// or is being sent a snapshot. Raft's lock is held.
func (g *Group) slowestFollower() uint64 {
	slowest := g.progress.index
	if g.status.Load().Leader != g.id {
		return slowest
	}
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if node, _ := g.Transport.Book().Node(peer.ID(id)); !node.Alive {
			return
		}
		if p.State == tracker.StateReplicate {
			slowest = min(slowest, p.Match)
		} else {
			slowest = min(slowest, p.Next-1)
		}
	})
	return slowest
}
