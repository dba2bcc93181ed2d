package group

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
)

// Members is who should hold a group.
type Members struct {
	Voters   []peer.ID `cbor:"1,keyasint,omitempty"`
	Learners []peer.ID `cbor:"2,keyasint,omitempty"`
}

const (
	configure = Query[Members, struct{}]("configure")
	transfer  = Query[peer.ID, struct{}]("transfer")
	confirm   = Query[struct{}, peer.ID]("confirm")
)

// Configure moves the group to the wanted members, and returns when it is there. It
// does not return while a new voter cannot catch up, so give ctx a deadline.
func (g *Group) Configure(ctx context.Context, want Members) error {
	_, err := configure.Do(ctx, g, trust.System, want)
	return err
}

// Transfer asks the leader to hand over to a voter. Only Status tells whether it did.
func (g *Group) Transfer(ctx context.Context, to peer.ID) error {
	_, err := transfer.Do(ctx, g, trust.System, to)
	return err
}

// Confirm returns the leader, once a quorum has just followed it.
func (g *Group) Confirm(ctx context.Context) (peer.ID, error) {
	return confirm.Do(ctx, g, trust.System, struct{}{})
}

func (g *Group) serveMembership() {
	confirm.Serve(g, func(ctx context.Context, _ Call, _ struct{}) (peer.ID, error) { return g.id, g.Sync(ctx) })
	g.statusMethod().Serve(g.Transport, func(context.Context, peer.ID, struct{}) (Status, error) { return g.Status(), nil })
	transfer.Serve(g, func(_ context.Context, _ Call, to peer.ID) (none struct{}, _ error) {
		g.drive(func() {
			// Writes wait while the heir catches up, so one that lags is passed over.
			if g.raft.Status().Progress[uint64(to)].Match >= g.progress.index {
				g.handOver([]peer.ID{to})
			}
		})
		return none, nil
	})
	configure.Serve(g, func(ctx context.Context, _ Call, want Members) (none struct{}, _ error) {
		if len(want.Voters) == 0 {
			return none, fault.Invalid.Errorf("the %s group cannot lose its last voter", g.Name)
		}
		for {
			changed, settled := g.Changed(), false
			if g.drive(func() { settled = g.stepToward(want) }); settled {
				return none, nil
			}
			// Raft silently drops a change while another is pending, so each step is
			// proposed again until its effect is seen.
			select {
			case <-changed:
			case <-time.After(tick / 2):
			case <-ctx.Done():
				return none, ctx.Err()
			}
		}
	})
}

// stepToward proposes the next change, or reports that none is left. Raft's lock is held.
func (g *Group) stepToward(want Members) (settled bool) {
	basic := g.raft.BasicStatus()
	if basic.RaftState != raft.StateLeader {
		return false
	}
	if len(g.conf.GetVotersOutgoing()) > 0 {
		// Raft ends a joint change itself, but after a failed handover only at the next write.
		_ = g.raft.ProposeConfChange(&pb.ConfChangeV2{})
		return false
	}
	var ready []peer.ID
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if g.keepsUp(id, p) {
			ready = append(ready, peer.ID(id))
		}
	})
	s := g.status.Load()
	step := nextStep(Members{s.Voters, s.Learners}, want, g.id, ready)
	if step.handOver {
		g.handOver(want.Voters)
	} else if len(step.changes) > 0 {
		// More than one change at once goes through a joint configuration.
		_ = g.raft.ProposeConfChange(&pb.ConfChangeV2{Changes: step.changes})
	}
	return step.settled
}

type step struct {
	changes  []*pb.ConfChangeSingle
	handOver bool
	settled  bool
}

// nextStep plans a move that never puts the quorum at risk. A node joins as a
// learner, and votes only once it is among those that are ready, for Raft itself
// does not check. Voters are swapped in one change, and a leader leaves last.
func nextStep(have, want Members, leader peer.ID, ready []peer.ID) (s step) {
	change := func(kind pb.ConfChangeType, ids []peer.ID) {
		for _, id := range ids {
			s.changes = append(s.changes, &pb.ConfChangeSingle{Type: kind.Enum(), NodeId: new(uint64(id))})
		}
	}
	wanted := slices.Concat(want.Voters, want.Learners)
	if absent := without(wanted, have.Voters, have.Learners); len(absent) > 0 {
		change(pb.ConfChangeAddLearnerNode, absent[:1])
		return s
	}
	if extra := without(have.Learners, wanted); len(extra) > 0 {
		change(pb.ConfChangeRemoveNode, extra[:1])
		return s
	}
	rising, leaving := without(want.Voters, have.Voters), without(have.Voters, want.Voters)
	switch {
	case len(rising)+len(leaving) == 0:
		s.settled = true
	case len(without(rising, ready)) > 0 || 2*len(without(want.Voters, ready)) >= len(want.Voters):
		// wait for them
	case slices.Contains(leaving, leader) && len(rising) == 0:
		s.handOver = true
	default:
		change(pb.ConfChangeAddNode, rising)
		leaving = without(leaving, []peer.ID{leader})
		change(pb.ConfChangeRemoveNode, without(leaving, want.Learners))
		change(pb.ConfChangeAddLearnerNode, without(leaving, without(leaving, want.Learners)))
	}
	return s
}

func without(ids []peer.ID, sets ...[]peer.ID) []peer.ID {
	drop := slices.Concat(sets...)
	return slices.DeleteFunc(slices.Clone(ids), func(id peer.ID) bool { return slices.Contains(drop, id) })
}
