package gossip

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"testing"

	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
)

func start(t *testing.T, id peer.ID, key byte, changed func()) (*Gossip, peer.Node) {
	t.Helper()
	self := peer.Node{ID: id, IP: netip.AddrFrom4([4]byte{127, byte(1 + rand.N(254)), byte(rand.N(256)), byte(id)})}
	g, err := Start(self, self.IP, [32]byte{key}, 0, func(trust.Socket) {})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { g.Run(ctx, changed) })
	t.Cleanup(func() {
		cancel()
		wg.Wait()
	})
	return g, self
}

func TestOnlyNodesWithTheKeyEnterThePool(t *testing.T) {
	t.Parallel()
	first, at := start(t, 1, 7, func() {})
	stranger, _ := start(t, 2, 8, func() {})
	member, _ := start(t, 3, 7, func() {})
	stranger.Greet(at)
	member.Greet(at)
	grouptest.Eventually(t, "the member is seen", func() bool { return first.Alive()[3].Alive })
	if len(first.Alive()) != 2 || len(stranger.Alive()) != 1 {
		t.Errorf("the pool has %v, and the stranger sees %v", first.Alive(), stranger.Alive())
	}
}

// Serf stops once about a thousand of its events wait.
func TestASlowListenerDoesNotHoldUpSerf(t *testing.T) {
	t.Parallel()
	g, _ := start(t, 1, 7, func() { <-t.Context().Done() })
	sent := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 3000 && err == nil; i++ {
			err = g.serf.UserEvent(fmt.Sprint(i), nil, false)
		}
		sent <- err
	}()
	grouptest.Eventually(t, "serf has taken every event", func() bool { return len(sent) > 0 })
	if err := <-sent; err != nil {
		t.Error(err)
	}
}
