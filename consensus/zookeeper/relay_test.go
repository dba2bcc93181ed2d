package zookeeper

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/znode"
)

func TestRelayHangsUpWhenItsVoterFallsSilent(t *testing.T) {
	t.Parallel()
	nodes := grouptest.New(t, 2).Nodes
	nodes[0].Transport.Handle(relayService, func(ctx context.Context, _ peer.ID, conn net.Conn) {
		_, _ = conn.Write(welcome(&coordinator.Session{Timeout: znode.MinTimeout}, false))
		<-ctx.Done()
	})
	const answers = int32(znode.MinTimeout / relayBeat) // which outlast the relay's patience
	var probes atomic.Int32
	relayProbe.Serve(nodes[0].Transport, func(ctx context.Context, _ peer.ID, none struct{}) (struct{}, error) {
		if probes.Add(1) > answers {
			<-t.Context().Done()
		}
		return none, nil
	})
	near, far := net.Pipe()
	defer near.Close()
	go (&Server{transport: nodes[1].Transport}).relay(t.Context(), far, origin{})
	must(t, near.SetDeadline(time.Now().Add(time.Minute)))
	w := &wire{Conn: near, t: t, in: bufio.NewReader(near)}
	w.frame()
	if w.wantEnd(); probes.Load() <= answers {
		t.Fatalf("it hung up after %d probes, all of them answered", probes.Load())
	}
}
