package group

import (
	"fmt"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// replica is the applied state. Only the apply goroutine changes it, and it holds
// the lock while it changes the machine or the ledger.
type replica struct {
	sync.RWMutex
	ledger  ledger
	head    head
	applied atomic.Uint64
	draft   draft
}

var errDeposed = fault.NotLeader.Errorf("the leader that made this command was deposed before it was committed")

// apply runs the committed entries in m.
func (g *Group) apply(m *pb.Message) error {
	r := &g.replica
	for _, e := range m.GetEntries() {
		var err error
		if e.GetType() == pb.EntryConfChangeV2 {
			err = g.applyConfChange(e)
		} else if isBatch(e) {
			err = g.applyBatch(e)
		}
		if err != nil {
			return fmt.Errorf("apply entry %d: %w", e.GetIndex(), err)
		}
		r.head.Index, r.head.Term = e.GetIndex(), e.GetTerm()
		r.draft.logBytes += entryCost(e)
	}
	g.drive(func() {
		for _, response := range m.GetResponses() {
			g.route(response)
		}
		g.advance()
	})
	g.applied.fire()
	g.considerCheckpoint()
	return nil
}

// isBatch is false for a change of members, and for a new leader's empty first entry.
func isBatch(e *pb.Entry) bool { return e.GetType() == pb.EntryNormal && len(e.GetData()) > 0 }

// advance tells those who wait how far the machine has come. Raft's lock is held.
func (g *Group) advance() {
	head := &g.replica.head
	g.progress = position{head.Index, head.Term}
	g.replica.applied.Store(head.Index)
	g.releaseReads()
	g.beginReign(head.Incarnation)
	g.leadIfAlone()
}

func (g *Group) applyBatch(e *pb.Entry) error {
	r, in := &g.replica, readBatch(e.GetData())
	if in.err != nil {
		return in.err
	}
	r.Lock()
	defer r.Unlock()
	if !r.ledger.admit(in.stamp) {
		return nil
	}
	var mine *batch
	if in.stamp.Origin == g.id && in.stamp.Boot == g.Boot {
		mine = g.proposer.finish(in.stamp.Seq)
	}
	at := state.Moment{Time: in.time, Incarnation: r.head.Incarnation}
	for i := 0; ; i++ {
		c, ok := in.next()
		if !ok {
			return in.err
		}
		result, err := g.applyCommand(at, e.GetTerm(), c)
		if mine != nil {
			mine.done[i](result, err)
		}
	}
}

func (g *Group) applyCommand(at state.Moment, term uint64, c command) (any, error) {
	if c.term != 0 && c.term != term {
		return nil, errDeposed
	}
	if c.stamp.Origin == 0 {
		return g.Machine.Apply(at, c.data)
	}
	o, repeat := g.replica.ledger.prior(c.stamp)
	if !repeat {
		o = outcomeOf(g.Machine.Apply(at, c.data))
		g.replica.ledger.record(c.stamp, o)
	}
	return o, nil
}

func (g *Group) applyConfChange(e *pb.Entry) error {
	change := &pb.ConfChangeV2{}
	if err := proto.Unmarshal(e.GetData(), change); err != nil {
		return err
	}
	r := &g.replica
	r.draft.blocked = true
	g.drive(func() {
		// Raft may already have taken its members from a later snapshot. Those of
		// this index are then unknown, and no checkpoint may claim them.
		if e.GetIndex() > g.restored {
			g.conf = g.raft.ApplyConfChange(change)
			r.head.setConfState(g.conf)
			r.draft.blocked = false
			// A new member ignores a snapshot that does not list it.
			g.log.requireSnapshotOf(e.GetIndex())
			r.draft.wanted = true
			g.publish()
		}
	})
	return nil
}

// loadMachine replaces the applied state with the checkpoint's.
func (g *Group) loadMachine(path string) (err error) {
	r := &g.replica
	r.Lock()
	defer r.Unlock()
	r.ledger.reset()
	g.Machine.Reset()
	r.head, err = readCheckpoint(path, func(key state.Key, value []byte) error {
		if key.Table == ledgerTable {
			return r.ledger.load(key, value)
		}
		return g.Machine.Load(key, value)
	})
	if err != nil {
		return err
	}
	r.draft = draft{writing: r.draft.writing}
	r.applied.Store(r.head.Index)
	if err := g.Machine.Loaded(); err != nil {
		return err
	}
	g.proposer.abandon(r.ledger.lastBatch(g.id, g.Boot),
		fault.Unavailable.Errorf("this node fell behind in the %s group, and missed the command's result", g.Name))
	return nil
}
