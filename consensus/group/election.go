package group

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"bigc/consensus/peer"
)

const (
	// Voters that see the leader's connection close stand in turn, this far apart,
	// so that they do not split the vote.
	campaignGap    = 40 * time.Millisecond
	campaignRounds = 3
	// A leader that cannot write keeps sending heartbeats, and would lead for ever.
	stuckDisk = 5 * time.Second
)

// leadIfAlone spares a sole voter the election timeout. Raft's lock is held.
func (g *Group) leadIfAlone() {
	s := g.status.Load()
	if s.Leader == 0 && len(s.Voters) == 1 && s.Voters[0] == g.id && g.raft.BasicStatus().RaftState == raft.StateFollower {
		_ = g.raft.Campaign()
	}
}

// suspect starts an election if the node whose connection has closed is the leader.
// A crash closes them all at once. If the leader is in fact well, the other voters
// refuse the pre-vote and nothing changes. Raft's lock is held.
func (g *Group) suspect(gone peer.ID) {
	if s := g.status.Load(); s.Leader == gone {
		_ = g.raft.ForgetLeader()
		g.standInTurn(slices.DeleteFunc(slices.Clone(s.Voters), func(id peer.ID) bool { return id == gone }))
	}
}

// begin spares voters that all start at once the election timeout. If there is a leader,
// the pre-vote is refused as in suspect. Raft's lock is held.
func (g *Group) begin() {
	g.leadIfAlone()
	g.standInTurn(g.status.Load().Voters)
}

// standInTurn campaigns, if this node is a candidate, until there is a leader or a new term.
func (g *Group) standInTurn(candidates []peer.ID) {
	s, turn := g.status.Load(), slices.Index(candidates, g.id)
	if turn < 0 {
		return
	}
	g.wg.Go(func() {
		wait := campaignGap/8 + time.Duration(turn)*campaignGap
		for round := 0; round < campaignRounds && peer.Pause(g.life, wait); round++ {
			g.drive(func() {
				// A higher term means that a real election is under way, or over.
				if now := g.status.Load(); now.Leader == 0 && now.Term == s.Term && !g.resigning {
					_ = g.raft.Campaign()
				}
			})
			wait = time.Duration(len(candidates)+1) * campaignGap
		}
	})
}

// tellCommit puts the last applied entry into a pre-vote or its refusal, in two
// fields that Raft leaves unused there. Raft's lock is held.
//
// A change of members takes effect on each node as it learns of the commit, and in
// Raft only a leader tells it. Without one the group can lock for good: those who know
// are no longer voters, and refuse the votes that the others think they need.
func (g *Group) tellCommit(m *pb.Message) {
	if m.GetType() == pb.MsgPreVote || (m.GetType() == pb.MsgPreVoteResp && m.GetReject()) {
		m.Commit, m.RejectHint = new(g.progress.index), new(g.progress.term)
	}
}

// learnCommit commits up to the entry that tellCommit named, if this node has it. An
// empty append does just that, and changes neither log nor vote. Raft's lock is held.
func (g *Group) learnCommit(m *pb.Message) {
	basic := g.raft.BasicStatus()
	if basic.Lead != raft.None || basic.RaftState == raft.StateCandidate || m.GetCommit() <= basic.GetCommit() {
		return
	}
	if term, err := g.log.Term(m.GetCommit()); err == nil && term == m.GetRejectHint() {
		_ = g.raft.Step(&pb.Message{
			Type: pb.MsgApp.Enum(), From: m.From, Term: basic.Term, Index: m.Commit, LogTerm: &term, Commit: m.Commit,
		})
		_ = g.raft.ForgetLeader()
	}
}

// forgetSilentLeader is for learners and removed nodes. They never stand for
// election, so Raft would have them believe in their last leader for ever.
func (g *Group) forgetSilentLeader() {
	if g.silence++; g.silence > 2*electionTicks {
		g.silence = 0
		_ = g.raft.ForgetLeader() // means nothing to a leader
	}
}

// Resign hands the lead to another voter, and takes it no more. It returns once
// this node does not lead, has no one to hand over to, or ctx ends.
func (g *Group) Resign(ctx context.Context) {
	for {
		changed, handing := g.Changed(), false
		g.drive(func() {
			g.resigning = true
			leader := g.status.Load().Leader
			// Between leaders, this node's vote may be needed.
			handing = g.handOver(g.status.Load().Voters) || (leader == 0 && len(g.status.Load().Voters) > 2)
		})
		if !handing {
			return
		}
		select {
		case <-changed:
		case <-time.After(tick):
		case <-ctx.Done():
			return
		}
	}
}

// handOver starts to pass the lead to whichever candidate has most of the log, and
// reports whether this node leads and found one. Raft's lock is held.
func (g *Group) handOver(candidates []peer.ID) bool {
	basic := g.raft.BasicStatus()
	if basic.RaftState != raft.StateLeader {
		return false
	}
	if basic.LeadTransferee != raft.None {
		return true
	}
	var best, match uint64
	g.raft.WithProgress(func(id uint64, kind raft.ProgressType, p tracker.Progress) {
		if kind == raft.ProgressTypePeer && peer.ID(id) != g.id && slices.Contains(candidates, peer.ID(id)) &&
			g.keepsUp(id, p) && p.Match > match {
			best, match = id, p.Match
		}
	})
	if best != raft.None {
		g.raft.TransferLeader(best)
	}
	return best != raft.None
}

// keepsUp reports whether a follower is alive and about as far as the leader.
func (g *Group) keepsUp(id uint64, p tracker.Progress) bool {
	const slack = 64 // entries under way at any moment
	node, _ := g.Transport.Book().Node(peer.ID(id))
	return peer.ID(id) == g.id || (node.Alive && p.State == tracker.StateReplicate && p.Match+slack >= g.progress.index)
}

// leaveStuckDisk hands over only if the followers have stored what this node cannot.
// When all disks are slow, another leader would do no better.
func (g *Group) leaveStuckDisk() {
	if since := g.writingSince.Load(); since == nil || time.Since(*since) < stuckDisk {
		return
	}
	if stored, _ := g.log.LastIndex(); g.raft.BasicStatus().GetCommit() > stored {
		g.handOver(g.status.Load().Voters)
	}
}
