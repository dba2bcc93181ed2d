package group

import (
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// byHand is one of nodes 1 to 5 of a group that does not run. The test plays its disk,
// its machine's goroutine and its peers, in an order that chance seldom finds.
type byHand struct {
	*Group
	t *testing.T
}

type nothing struct{}

func (nothing) Apply(state.Moment, []byte) (any, error) { return struct{}{}, nil }
func (nothing) Drain(int, func(state.Key, []byte)) bool { return true }
func (nothing) Reset()                                  {}
func (nothing) Load(state.Key, []byte) error            { return nil }
func (nothing) Loaded() error                           { return nil }

func openByHand(t *testing.T, id peer.ID, members head) byHand {
	dir := t.TempDir()
	s, err := findStore(dir)
	must(t, err)
	members.Index, members.Term = 1, 1
	must(t, s.start(members, map[state.Key][]byte{}))
	g, err := Open(Config{Dir: dir, Transport: peer.New(peer.Node{ID: id, Voter: true}, nil, peer.NewBook()), Machine: nothing{}, Boot: 1})
	must(t, err)
	t.Cleanup(g.store.close)
	for to := range peer.ID(5) {
		g.links[to+1] = &link{out: newQueue[*pb.Message]()}
	}
	return byHand{g, t}
}

func takeAll[T any](q *queue[T]) (items []T) {
	items, q.items = q.items, nil
	return items
}

func (g byHand) write() { must(g.t, g.append(g.t.Context(), takeAll(g.appends))) }

func (g byHand) hear(from uint64, kind pb.MessageType, index uint64) {
	g.drive(func() { g.step(&pb.Message{Type: &kind, From: &from, Term: new(uint64(2)), Index: &index}) })
}

func (g byHand) sent(kind pb.MessageType) bool {
	return slices.ContainsFunc(takeAll(g.links[2].out), func(m *pb.Message) bool { return m.GetType() == kind })
}

// stand makes it a candidate in term 2, with nothing written yet.
func (g byHand) stand() {
	g.drive(func() { must(g.t, g.raft.Campaign()) })
	g.write()
	g.hear(2, pb.MsgPreVoteResp, 0)
}

// The others' votes alone can elect it. If it then crashed and forgot the term, it
// could lead that term twice, and give two entries one index and term.
func TestACandidateAsksForVotesOnlyOnceItsTermIsOnDisk(t *testing.T) {
	g := openByHand(t, 1, head{Voters: []uint64{1, 2, 3}})
	g.stand()
	if g.sent(pb.MsgVote) {
		t.Fatalf("it asked for votes with %v on disk", g.store.hard)
	}
	if g.write(); !g.sent(pb.MsgVote) || g.store.hard.GetTerm() != 2 {
		t.Errorf("it did not ask for votes with %v on disk", g.store.hard)
	}
}

// Raft proposes to leave only as it applies an entry, and not during a handover.
func TestAJointChangeEndsAfterAFailedHandover(t *testing.T) {
	g := openByHand(t, 1, head{Voters: []uint64{1, 2, 3}, Outgoing: []uint64{1}, AutoLeave: true})
	g.stand()
	g.write()
	g.hear(2, pb.MsgVoteResp, 0)
	g.write()
	g.drive(func() { g.raft.TransferLeader(3) })
	settled := false
	for range 2 * electionTicks {
		last, err := g.log.LastIndex()
		must(t, err)
		g.hear(2, pb.MsgAppResp, last)
		must(t, runAll(takeAll(g.applies)))
		g.drive(g.tick)
		g.drive(func() { settled = g.stepToward(Members{Voters: []peer.ID{1, 2, 3}}) })
		g.write()
	}
	if !settled {
		t.Errorf("the members are still %v", g.conf)
	}
}

// A deposed leader may stand for election for ever, if it was replaced while cut off.
func TestALearnerForgetsALeaderThatOnlyAsksForVotes(t *testing.T) {
	g := openByHand(t, 1, head{Voters: []uint64{2, 3}, Learners: []uint64{1}})
	g.hear(2, pb.MsgHeartbeat, 0)
	for range 3 * electionTicks {
		g.hear(2, pb.MsgPreVote, 0)
		g.drive(g.tick)
	}
	if leader := g.Status().Leader; leader != 0 {
		t.Errorf("it still sends its calls to %v", leader)
	}
}

// Node 2 knows that the change to one voter is committed, so it cannot stand. Node 1
// does not know, so it needs the vote of node 2, whose log is longer.
func TestACommitThatOnlyADemotedVoterKnowsOfStillTakesEffect(t *testing.T) {
	joint := head{Voters: []uint64{1}, Outgoing: []uint64{1, 2, 3}, LearnersNext: []uint64{2, 3}, AutoLeave: true}
	nodes := []byHand{openByHand(t, 1, joint), openByHand(t, 2, joint)}
	log := entries(2, 0, 2, 3)
	log[0].Type = pb.EntryConfChangeV2.Enum()
	for i, g := range nodes {
		g.drive(func() {
			g.step(&pb.Message{
				Type: pb.MsgApp.Enum(), From: new(uint64(3)), Term: new(uint64(2)),
				Index: new(uint64(1)), LogTerm: new(uint64(1)), Entries: log[: i+1 : i+1], Commit: new(uint64(i + 1)),
			})
		})
	}
	for range 10 * electionTicks {
		for i, g := range nodes {
			g.drive(g.tick)
			g.write()
			must(t, runAll(takeAll(g.applies)))
			other := nodes[1-i]
			for _, m := range takeAll(g.links[other.id].out) {
				other.drive(func() { other.step(m) })
			}
		}
	}
	if first, second := nodes[0].Status(), nodes[1].Status(); first.Leader != 1 || second.Leader != 1 {
		t.Errorf("they are left at %+v and %+v", first, second)
	}
}

// lead makes it the leader of term 2, with its first entry applied.
func (g byHand) lead(supporters ...uint64) {
	g.drive(func() { must(g.t, g.raft.Campaign()) })
	for _, kind := range []pb.MessageType{pb.MsgPreVoteResp, pb.MsgVoteResp, pb.MsgAppResp} {
		g.write()
		for _, from := range supporters {
			g.hear(from, kind, 2)
		}
	}
	g.write()
	must(g.t, runAll(takeAll(g.applies)))
	if g.currentReign() == nil {
		g.t.Fatalf("it does not lead: %+v", g.Status())
	}
}

// pass delivers all that it has sent to another node.
func (g byHand) pass(to byHand) {
	for _, m := range takeAll(g.links[to.id].out) {
		to.drive(func() { to.step(m) })
	}
	to.write()
	must(g.t, runAll(takeAll(to.applies)))
}

func TestAFollowerReadsOnTheLeadersWordOnlyIfTheTwoAreAMajority(t *testing.T) {
	for name, c := range map[string]struct {
		members        head
		deposed, reads bool
	}{
		"two of three":   {members: head{Voters: []uint64{1, 2, 3}}, reads: true},
		"a later term":   {members: head{Voters: []uint64{1, 2, 3}}, deposed: true},
		"two of five":    {members: head{Voters: []uint64{1, 2, 3, 4, 5}}},
		"a learner":      {members: head{Voters: []uint64{1, 3, 4}, Learners: []uint64{2}}},
		"a joint change": {members: head{Voters: []uint64{1, 2, 3}, Outgoing: []uint64{1, 3, 4}}},
	} {
		leader, follower := openByHand(t, 1, c.members), openByHand(t, 2, c.members)
		leader.lead(3, 4)
		exchange := func() {
			for range 4 {
				leader.pass(follower)
				follower.pass(leader)
			}
		}
		exchange()
		b := follower.nextBarrier()
		if c.deposed {
			follower.drive(func() {
				follower.step(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: new(uint64(3)), Term: new(uint64(3))})
			})
		}
		exchange()
		if answered := follower.reads.asked != b; answered != c.reads {
			t.Errorf("with %s, the barrier's being answered is %v", name, answered)
		}
	}
}
