package allocator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"bigc/consensus/peer"
)

var epoch = time.Unix(1e9, 0)

func size(cpus, gb int64) Resources { return Resources{cpus * 1000, gb << 30} }

func tally(offers []Offer) map[DemandID]int {
	counts := map[DemandID]int{}
	for _, o := range offers {
		counts[o.Demand]++
	}
	return counts
}

func TestDRFPaperExample(t *testing.T) {
	a := New()
	a.Open(1, "r", size(9, 18))
	a.Declare(1, "a", size(1, 4))
	a.Declare(2, "b", size(3, 1))
	a.Want(1, 0, 100)
	a.Want(2, 0, 100)
	offers, again := a.Allocate(epoch, 100)
	if got := tally(offers); got[1] != 3 || got[2] != 2 || !again.IsZero() {
		t.Fatalf("tasks %v and another call at %v, want 3 and 2 and none", got, again)
	}
}

func TestManyJobsWinAUserNoMore(t *testing.T) {
	a := New()
	a.Open(1, "r", size(12, 100))
	for id, name := range []string{"many", "many", "many", "one"} {
		a.Declare(DemandID(id), name, size(1, 1))
		a.Want(DemandID(id), 0, 100)
	}
	offers, _ := a.Allocate(epoch, 100)
	if got := tally(offers); got[0] != 2 || got[1] != 2 || got[2] != 2 || got[3] != 6 {
		t.Fatalf("tasks %v, want 2, 2, 2 and 6", got)
	}
}

func TestFreedRoomGoesToTheNewcomer(t *testing.T) {
	a := New()
	a.Open(1, "r", size(2, 2))
	a.Declare(1, "u", size(1, 1))
	a.Want(1, 0, 1_000_000)
	a.Allocate(epoch, 100)
	a.Declare(2, "u", size(1, 1))
	a.Want(2, 0, 1)
	a.Release(1, 1)
	if offers, _ := a.Allocate(epoch, 100); len(offers) != 1 || offers[0].Demand != 2 {
		t.Fatalf("offers %v, want one to the small job", offers)
	}
}

func TestLocalityWidensWithTime(t *testing.T) {
	a := New()
	a.Open(2, "near", size(1, 1))
	a.Open(3, "far", size(1, 1))
	a.Declare(1, "u", size(1, 1))
	for task := range 2 {
		a.WantNear(1, task, []Site{{Node: 1, Rack: "near"}})
	}
	now := epoch
	for _, want := range [][]Offer{nil, {{1, 0, 2, SameRack}}, {{1, 1, 3, Anywhere}}} {
		offers, again := a.Allocate(now, 100)
		if !slices.Equal(offers, want) {
			t.Fatalf("after %v: offers %v, want %v", now.Sub(epoch), offers, want)
		}
		now = again
	}
	if !now.IsZero() {
		t.Fatalf("asked for a call at %v with nothing to place", now)
	}
}

func TestFilterExpires(t *testing.T) {
	a := New()
	a.Open(1, "r", size(1, 1))
	a.Declare(1, "u", size(1, 1))
	a.Want(1, 0, 1)
	until := epoch.Add(time.Minute)
	a.Filter(1, 1, until)
	if offers, again := a.Allocate(epoch, 1); len(offers) != 0 || !again.Equal(until) {
		t.Fatalf("offers %v and another call at %v", offers, again)
	}
	if offers, _ := a.Allocate(until, 1); len(offers) != 1 {
		t.Fatal("no offer after the filter expired")
	}
}

// A busy cluster with nodes that come and go: nothing is overcommitted, every
// task is placed exactly once, and nearly all where their data is.
func TestSimulation(t *testing.T) {
	const nodes, demands, tasks = 20, 8, 400
	for seed := range uint64(10) {
		rng := rand.New(rand.NewPCG(seed, 0))
		a, capacity, used := New(), map[peer.ID]Resources{}, map[peer.ID]Resources{}
		rack := func(n peer.ID) string { return fmt.Sprint(uint64(n) % 4) }
		anyNode := func() peer.ID { return peer.ID(1 + rng.IntN(nodes)) }
		open := func(n peer.ID) { capacity[n] = size(8, 16); a.Open(n, rack(n), capacity[n]) }
		for n := range peer.ID(nodes) {
			open(n + 1)
		}
		sizes := make([]Resources, demands)
		for d := range DemandID(demands) {
			sizes[d] = size(1+rng.Int64N(2), 1+rng.Int64N(3))
			a.Declare(d, fmt.Sprint(d%3), sizes[d])
			for task := range tasks {
				var near []Site
				for range 3 {
					n := anyNode()
					near = append(near, Site{n, rack(n)})
				}
				a.WantNear(d, task, near)
			}
		}
		var running []Offer
		placed, local := map[[2]int]bool{}, 0
		for now := epoch; len(placed) < demands*tasks; now = now.Add(20 * time.Millisecond) {
			if now.Sub(epoch) > time.Hour {
				t.Fatalf("seed %d: stuck after %d tasks", seed, len(placed))
			}
			offers, _ := a.Allocate(now, 1000)
			for _, o := range offers {
				key := [2]int{int(o.Demand), o.Task}
				if used[o.Node] = used[o.Node].Plus(sizes[o.Demand]); !capacity[o.Node].Covers(used[o.Node]) || placed[key] {
					t.Fatalf("seed %d: %+v overcommits its node or repeats a task", seed, o)
				}
				if placed[key] = true; o.Locality == SameNode {
					local++
				}
			}
			if running = append(running, offers...); len(running) > 0 {
				at := rng.IntN(len(running))
				o := running[at]
				running = slices.Delete(running, at, at+1)
				used[o.Node] = used[o.Node].Minus(sizes[o.Demand])
				a.Release(o.Demand, o.Node)
			}
			if n := anyNode(); rng.IntN(100) == 0 {
				delete(capacity, n)
				a.Close(n)
			} else {
				open(n)
			}
		}
		if share := float64(local) / float64(len(placed)); share < 0.95 {
			t.Errorf("seed %d: only %.0f%% of tasks ran where their data is", seed, 100*share)
		}
		for _, o := range running {
			a.Release(o.Demand, o.Node)
		}
		for d := range DemandID(demands) {
			a.Retire(d)
		}
		for n := range capacity {
			a.Close(n)
		}
		if len(a.nodes)+len(a.users)+len(a.roomy)+a.waiting.Len() != 0 || a.total != (Resources{}) {
			t.Errorf("seed %d: something is left in an empty allocator: %+v", seed, a)
		}
	}
}

func BenchmarkPlacement(b *testing.B) {
	const nodes, demands = 50_000, 1000
	a := New()
	for n := range peer.ID(nodes) {
		a.Open(n, "r", size(4, 16))
	}
	for d := range DemandID(demands) {
		a.Declare(d, fmt.Sprint(d%100), size(1, 1))
		a.Want(d, 0, 1<<30)
	}
	running, _ := a.Allocate(epoch, 4*nodes)
	for i := 0; b.Loop(); i = (i + 7919) % len(running) {
		a.Release(running[i].Demand, running[i].Node)
		offers, _ := a.Allocate(epoch, 1)
		running[i] = offers[0]
	}
}
