package client

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"bigc/consensus/peer"
)

// The clock is synctest's, so the waits are exact.
func TestHedging(t *testing.T) {
	const never, fails = time.Hour, -1
	for _, c := range []struct {
		name   string
		usual  time.Duration
		delays []time.Duration
		winner peer.ID
		took   time.Duration
		passed []peer.ID
	}{
		{"the nearest is quick", 0, []time.Duration{time.Millisecond, 0}, 0, time.Millisecond, nil},
		{"it is frozen", 0, []time.Duration{never, 0}, 1, minHedge, []peer.ID{0}},
		{"it fails", 0, []time.Duration{fails, 0}, 1, 0, nil},
		{"it is late but first", 0, []time.Duration{3 * minHedge, never}, 0, 3 * minHedge, nil},
		{"two are frozen", 0, []time.Duration{never, never, 0}, 2, 2 * minHedge, []peer.ID{0, 1}},
		{"all are usually slow", 4 * minHedge, []time.Duration{5 * minHedge, 0}, 0, 5 * minHedge, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			var client Client
			for range 50 {
				client.paces.packet.observe(c.usual)
			}
			began := time.Now()
			winner, err := hedged[peer.ID]{pace: &client.paces.packet, try: func(ctx context.Context, node peer.ID) (peer.ID, error) {
				if c.delays[node] == fails || !peer.Pause(ctx, c.delays[node]) {
					return 0, errors.New("no")
				}
				return node, nil
			}}.ask(t.Context(), &client, []peer.ID{0, 1, 2}[:len(c.delays)])
			passed := slices.Sorted(slices.Values(client.slow.list()))
			if took := time.Since(began); err != nil || winner != c.winner || took != c.took || !slices.Equal(passed, c.passed) {
				t.Errorf("%s: node %d won after %s, and %v are passed over: %v", c.name, winner, took, passed, err)
			}
		})
	}
}
