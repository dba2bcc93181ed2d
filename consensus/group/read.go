package group

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"go.etcd.io/raft/v3"

	"bigc/consensus/fault"
)

// A question that Raft has not answered in this many ticks has been lost.
const readRetryTicks = 3

// reads lets all barriers that arrive during one round trip share the next. It is
// guarded by Raft's lock.
type reads struct {
	next     *barrier   // not yet asked
	asked    *barrier   // waiting for the leader's index
	answered []*barrier // waiting for the machine to get there
	rounds   uint64
	waited   int
}

type barrier struct {
	tag   []byte
	until position
	done  chan struct{}
}

// Sync returns once the local machine has every write that was acknowledged before
// the call. It waits through elections, until ctx ends.
func (g *Group) Sync(ctx context.Context) error {
	if !g.holdsReplica(g.status.Load()) {
		return fault.Unavailable.Errorf("this node holds no replica of the %s group", g.Name)
	}
	var done chan struct{}
	g.drive(func() {
		if g.reads.next == nil {
			g.reads.next = &barrier{done: make(chan struct{})}
		}
		if done = g.reads.next.done; g.reads.asked == nil {
			g.askRead()
		}
	})
	select {
	case <-done:
		return nil
	case <-g.life.Done():
		return g.stopped()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// askRead asks for the open barrier again, or else for the next one.
func (g *Group) askRead() {
	r := &g.reads
	if r.asked == nil {
		if r.next == nil {
			return
		}
		r.asked, r.next = r.next, nil
		r.rounds++
		for _, part := range []uint64{uint64(g.id), g.Boot, r.rounds} {
			r.asked.tag = binary.BigEndian.AppendUint64(r.asked.tag, part)
		}
	}
	r.waited = 0
	g.raft.ReadIndex(r.asked.tag)
}

func (g *Group) retryRead() {
	if g.reads.waited++; g.reads.waited >= readRetryTicks {
		g.askRead()
	}
}

func (g *Group) answerReads(answers []raft.ReadState) {
	r := &g.reads
	for _, answer := range answers {
		if r.asked != nil && bytes.Equal(answer.RequestCtx, r.asked.tag) {
			// A sole voter that has just restarted answers with a commit index below
			// writes that it acknowledged. They all precede the first entry of its term.
			r.asked.until = position{answer.Index, g.status.Load().Term}
			r.answered, r.asked = append(r.answered, r.asked), nil
			g.releaseReads()
			g.askRead()
		}
	}
}

func (g *Group) releaseReads() {
	g.reads.answered = slices.DeleteFunc(g.reads.answered, func(b *barrier) bool {
		reached := g.progress.index >= b.until.index && g.progress.term >= b.until.term
		if reached {
			close(b.done)
		}
		return reached
	})
}
