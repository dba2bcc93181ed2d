package group

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/fault"
)

const (
	// A question that Raft has not answered in this many ticks has been lost.
	readRetryTicks = 3
	// A replica that takes this many ticks over a barrier is cut off or catching up.
	readLateTicks = 2
)

// reads lets all barriers that arrive during one round trip share the next. It is
// guarded by Raft's lock. No clock takes part, so none that stops can make a read stale.
type reads struct {
	next     *barrier   // not yet asked
	asked    *barrier   // waiting for the leader's index
	answered []*barrier // waiting for the machine to get there
	rounds   uint64
	waited   int
	// witness is a follower whose word is enough for the leader, until the next tick.
	witness uint64
}

type barrier struct {
	tag        []byte
	until      position
	age        int // in ticks
	done, late chan struct{}
}

// Sync returns once the local machine has every write that was acknowledged before
// the call. It waits through elections, until ctx ends.
func (g *Group) Sync(ctx context.Context) error {
	if !g.holdsReplica(g.status.Load()) {
		return fault.Unavailable.Errorf("this node holds no replica of the %s group", g.Name)
	}
	select {
	case <-g.nextBarrier().done:
		return nil
	case <-g.life.Done():
		return g.stopped()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// syncPromptly is Sync on a voter that has a leader and keeps up with it. Otherwise it is false.
func (g *Group) syncPromptly(ctx context.Context) bool {
	if s := g.status.Load(); s.Leader == 0 || !slices.Contains(s.Voters, g.id) {
		return false
	}
	var b *barrier
	g.drive(func() {
		if !g.reads.behind() {
			b = g.joinBarrier()
		}
	})
	if b == nil {
		return false
	}
	select {
	case <-b.done:
		return true
	case <-b.late:
	case <-g.life.Done():
	case <-ctx.Done():
	}
	return false
}

func (g *Group) nextBarrier() *barrier {
	b := &barrier{} // never done, for a group that has stopped
	g.drive(func() { b = g.joinBarrier() })
	return b
}

func (g *Group) joinBarrier() *barrier {
	if g.reads.next == nil {
		g.reads.next = &barrier{done: make(chan struct{}), late: make(chan struct{})}
	}
	b := g.reads.next
	if g.reads.asked == nil {
		g.askRead()
	}
	return b
}

// behind reports whether the machine is late for a barrier, as it would be for any new one.
func (r *reads) behind() bool { return len(r.answered) > 0 && r.answered[0].age >= readLateTicks }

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

func (g *Group) tickReads() {
	r := &g.reads
	r.witness = raft.None // so that this tick's heartbeats go to all
	if r.waited++; r.waited >= readRetryTicks {
		g.askRead()
	}
	for _, b := range append([]*barrier{r.next, r.asked}, r.answered...) {
		if b == nil {
			continue
		}
		if b.age++; b.age == readLateTicks {
			close(b.late)
		}
	}
}

// quorumWith reports whether this node and one other are a majority of the voters.
func (g *Group) quorumWith(other uint64) bool {
	voters := g.conf.GetVoters()
	return len(voters) <= 3 && len(g.conf.GetVotersOutgoing()) == 0 && other != uint64(g.id) &&
		slices.Contains(voters, other) && slices.Contains(voters, uint64(g.id))
}

// vouch answers a follower's question without Raft's round of heartbeats, if the two are
// a majority. The follower heeds the answer only while it has seen no later term. So
// neither had voted in one when the index was read, which is all that the round shows.
func (g *Group) vouch(m *pb.Message) bool {
	basic := g.raft.BasicStatus()
	if basic.RaftState != raft.StateLeader || basic.GetTerm() != g.progress.term || !g.quorumWith(m.GetFrom()) {
		return false
	}
	// An append that tells of the commit may be waiting in Raft, and should go first.
	g.handOut()
	g.send(&pb.Message{
		Type: pb.MsgReadIndexResp.Enum(), From: new(uint64(g.id)), To: m.From,
		Term: new(basic.GetTerm()), Index: new(basic.GetCommit()), Entries: m.Entries,
	})
	return true
}

// chooseWitness takes the first follower to answer a tick's heartbeat.
func (g *Group) chooseWitness(from uint64) {
	if g.reads.witness == raft.None && g.quorumWith(from) {
		g.reads.witness = from
	}
}

// spares reports whether m is a heartbeat for a read that the witness alone will confirm.
func (r *reads) spares(m *pb.Message) bool {
	return m.GetType() == pb.MsgHeartbeat && r.witness != raft.None && r.witness != m.GetTo()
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
