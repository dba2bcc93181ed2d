package group

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/state"
)

// headKey is the head's record in a checkpoint.
var headKey = state.Key{Table: ledgerTable, ID: 0}

// head says which moment in the group's history a checkpoint holds.
type head struct {
	Index        uint64   `cbor:"1,keyasint,omitempty"`
	Term         uint64   `cbor:"2,keyasint,omitempty"`
	Incarnation  uint16   `cbor:"3,keyasint,omitempty"`
	Voters       []uint64 `cbor:"4,keyasint,omitempty"`
	Learners     []uint64 `cbor:"5,keyasint,omitempty"`
	Outgoing     []uint64 `cbor:"6,keyasint,omitempty"`
	LearnersNext []uint64 `cbor:"7,keyasint,omitempty"`
	AutoLeave    bool     `cbor:"8,keyasint,omitempty"`
}

func (h *head) setConfState(c *pb.ConfState) {
	h.Voters, h.Learners, h.Outgoing = c.GetVoters(), c.GetLearners(), c.GetVotersOutgoing()
	h.LearnersNext, h.AutoLeave = c.GetLearnersNext(), c.GetAutoLeave()
}

func (h head) confState() *pb.ConfState {
	return &pb.ConfState{
		Voters: h.Voters, Learners: h.Learners, VotersOutgoing: h.Outgoing, LearnersNext: h.LearnersNext, AutoLeave: &h.AutoLeave,
	}
}

func (h head) snapshot() *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &h.Index, Term: &h.Term, ConfState: h.confState()}}
}
