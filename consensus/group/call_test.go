package group

import (
	"context"
	"errors"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/fault"
)

// Its successor may have made the very file that it finds missing.
func TestALeaderRefusesAWriteOnlyOnceAQuorumFollowsIt(t *testing.T) {
	g := openByHand(t, 1, head{Voters: []uint64{1, 2, 3}})
	g.lead(2)
	Write[int, int]("open").Serve(g.Group, func(context.Context, Call, int) ([]byte, error) { return nil, fault.NotFound })
	served, _ := g.handlers.Load("open")
	for _, deposed := range []bool{false, true} {
		g.links[2].out = newQueue[*pb.Message]()
		answer := make(chan error, 1)
		go func() {
			o, err := served.(handler[int])(t.Context(), 1, request[int]{Stamp: &stamp{Origin: 1, Boot: 1}})
			if err == nil {
				err = o.Err
			}
			answer <- err
		}()
		select {
		case err := <-answer:
			t.Fatalf("it answered %v on its own word", err)
		case <-g.links[2].out.ready:
		}
		want, term := fault.NotFound, uint64(2)
		if deposed {
			want, term = fault.NotLeader, 3
		}
		g.drive(func() {
			heartbeat := takeAll(g.links[2].out)[0]
			g.step(&pb.Message{Type: pb.MsgHeartbeatResp.Enum(), From: new(uint64(2)), Term: &term, Context: heartbeat.GetContext()})
		})
		if err := <-answer; !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
