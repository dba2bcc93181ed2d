package group

import (
	"context"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
)

// Each would wait in vain, and leave a barrier behind for as long as the machine lags.
func TestReadsPassOverAReplicaThatIsKnownToBeBehind(t *testing.T) {
	g := openByHand(t, 1, head{Voters: []uint64{1, 2, 3}})
	gone, giveUp := context.WithCancel(t.Context())
	giveUp()
	for range 50 {
		g.hear(2, pb.MsgHeartbeat, 0)
		if g.syncPromptly(gone) {
			t.Fatal("it read a state that it does not have")
		}
		for _, m := range takeAll(g.links[2].out) {
			if m.GetType() == pb.MsgReadIndex {
				g.drive(func() {
					g.step(&pb.Message{Type: pb.MsgReadIndexResp.Enum(), From: m.To, Term: new(uint64(2)), Index: new(uint64(9)), Entries: m.Entries})
				})
			}
		}
		g.drive(g.tick)
	}
	if n := len(g.reads.answered); n != readLateTicks {
		t.Errorf("%d barriers wait for the machine", n)
	}
}
