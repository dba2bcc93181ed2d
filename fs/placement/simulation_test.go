package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// world is a cluster on paper, where every order is carried out or fails at once.
type world struct {
	*testing.T
	seed     uint64
	random   *rand.Rand
	nodes    []peer.Node
	capacity map[peer.ID]int64
	blocks   []namespace.Block
	// rotten replicas are listed as sound until someone reads them.
	rotten map[holding]bool
	orders int
}

type holding struct {
	block namespace.BlockID
	node  peer.ID
}

func newWorld(t *testing.T, seed uint64, nodes int) *world {
	w := &world{T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 1)), capacity: map[peer.ID]int64{}, rotten: map[holding]bool{}}
	for range nodes {
		w.join()
	}
	return w
}

func (w *world) check(holds bool, rule string, b namespace.Block) {
	if !holds {
		w.Helper()
		w.Fatalf("seed %d: %s: %+v on %+v", w.seed, rule, b, w.nodes)
	}
}

func (w *world) join() {
	id := peer.ID(len(w.nodes) + 1)
	w.nodes = append(w.nodes, peer.Node{ID: id, Rack: fmt.Sprint(w.random.IntN(3)), Alive: true})
	w.capacity[id] = (1 + w.random.Int64N(3)) << 36
}

func (w *world) census() (s Census) {
	c := Describe(bookOf(w.nodes), nil)
	for _, b := range w.blocks {
		c.Count(&s, b)
	}
	return s
}

func (w *world) cluster() *Cluster {
	rooms, census := map[peer.ID]Room{}, w.census()
	for id, capacity := range w.capacity {
		rooms[id] = Room{Free: capacity - census.Load(id).Bytes}
	}
	return Describe(bookOf(w.nodes), rooms)
}

func (w *world) write(count, replication int) {
	c := w.cluster()
	for range count {
		b := namespace.Block{ID: namespace.BlockID(len(w.blocks) + 1), Length: 1 + w.random.Int64N(128<<20), Replication: replication}
		if b.Nodes = c.Choose(Request{Add: replication, Writer: 1}, w.random); len(b.Nodes) > 0 {
			w.blocks = append(w.blocks, b)
		}
	}
}

func (w *world) good(b namespace.Block) ids {
	return slices.DeleteFunc(slices.Clone(b.Nodes), func(id peer.ID) bool { return w.rotten[holding{b.ID, id}] })
}

// read reports whether the nodes' replicas are all good, and lists the others as corrupt.
func (w *world) read(b *namespace.Block, nodes ids) bool {
	bad := slices.DeleteFunc(slices.Clone(nodes), func(id peer.ID) bool { return !w.rotten[holding{b.ID, id}] })
	b.Nodes, b.Corrupt = minus(b.Nodes, bad...), append(b.Corrupt, bad...)
	return len(bad) == 0
}

func minus(nodes ids, drop ...peer.ID) ids {
	return slices.DeleteFunc(slices.Clone(nodes), func(id peer.ID) bool { return slices.Contains(drop, id) })
}

// mend does as the NameNode does, with one order in so many failing.
func (w *world) mend(c *Cluster, b *namespace.Block, move Move, failOneIn int) {
	before := w.good(*b)
	spread := func(nodes ids) int { return c.racksOf(idsOf(c.among(nodes, (*member).counts))) }
	for _, to := range c.Copies(*b, move, nil, w.random) {
		w.check(c.member(to).usable() && !slices.Contains(b.Nodes, to), "a copy goes to a node that can take it", *b)
		w.orders++
		if w.read(b, IDs(Online(c.book, *b))); !c.Assess(*b).Missing() && w.random.IntN(failOneIn) > 0 {
			b.Nodes, b.Corrupt = append(b.Nodes, to), minus(b.Corrupt, to)
			delete(w.rotten, holding{b.ID, to})
		}
	}
	keep, drop := c.Trim(*b, move, w.random)
	if len(drop) > 0 && w.random.IntN(failOneIn) > 0 && w.read(b, keep) {
		w.orders++
		racks := spread(b.Nodes)
		b.Nodes, b.Corrupt = minus(b.Nodes, drop...), minus(b.Corrupt, drop...)
		left := c.among(w.good(*b), (*member).settled)
		w.check(len(left) >= min(b.Replication, 3), "a trim leaves a full set that can be read", *b)
		w.check(spread(b.Nodes) >= min(racks, b.Replication, 2), "a trim leaves two racks", *b)
	}
	w.check(len(w.good(*b)) > 0, "the last good replica stays", *b)
	if move != (Move{}) {
		w.check(len(w.good(*b)) >= len(before), "a move costs no good replica", *b)
		w.check(spread(w.good(*b)) >= spread(before), "a move costs no rack", *b)
	}
}

// round repairs or else balances, and reports whether there was anything to do.
func (w *world) round(failOneIn int) (busy bool) {
	c := w.cluster()
	for i := range w.blocks {
		if c.Urgency(w.blocks[i]) != Fine {
			w.mend(c, &w.blocks[i], Move{}, failOneIn)
			busy = true
		}
	}
	if balancer := c.Balance(w.census()); !busy && balancer != nil {
		for i := range w.blocks {
			if move, ok := balancer.Plan(w.blocks[i]); ok {
				w.mend(c, &w.blocks[i], move, failOneIn)
				busy = true
			}
		}
	}
	return busy
}

func (w *world) settle() {
	for rounds := 0; w.round(1 << 30); rounds++ {
		w.check(rounds < 30, "healing comes to an end", namespace.Block{})
	}
}

func (w *world) upset() {
	n, b := &w.nodes[w.random.IntN(len(w.nodes))], &w.blocks[w.random.IntN(len(w.blocks))]
	switch w.random.IntN(9) {
	case 0:
		n.Alive = false
	case 1:
		n.Alive, n.Lost = false, true
	case 2, 3:
		n.Alive, n.Lost = true, false
	case 4:
		n.Draining = !n.Draining && n.ID > 3
	case 5:
		w.join()
	case 6:
		w.write(5, 1+w.random.IntN(4))
	case 7:
		b.Replication = 1 + w.random.IntN(5)
	case 8:
		for _, b := range w.blocks {
			if good := w.good(b); len(good) > 1 && w.random.IntN(4) == 0 {
				w.rotten[holding{b.ID, good[w.random.IntN(len(good))]}] = true
			}
		}
	}
}

func TestHealingUnderFaults(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(t, seed, 3+int(seed%4))
		w.write(20, 3)
		for range 40 {
			w.upset()
			w.round(4)
		}
		for i := range w.nodes {
			w.nodes[i].Alive, w.nodes[i].Lost = true, false
		}
		for i := range w.blocks {
			w.read(&w.blocks[i], w.blocks[i].Nodes)
		}
		w.settle()
		c := w.cluster()
		for _, b := range w.blocks {
			h := c.Assess(b)
			w.check(len(w.good(b)) == h.Wanted && h.settled == h.Wanted && len(b.Corrupt) == 0 && !h.Misplaced, "every block ends as it should be", b)
		}
		w.orders, w.nodes[0].Alive = 0, false
		w.settle()
		w.nodes[0].Alive = true
		w.settle()
		w.check(w.orders == 0, "a short restart moves nothing", namespace.Block{})
	}
}

func TestNewNodesGetTheirShare(t *testing.T) {
	for seed := range uint64(40) {
		w := newWorld(t, seed, 3)
		w.write(300, 1+int(seed%3))
		for range 1 + seed%5 {
			w.join()
		}
		for i := range w.nodes {
			w.nodes[i].Rack, w.capacity[w.nodes[i].ID] = "", int64(1+i/3)<<36
		}
		w.settle()
		var held, capacity float64
		for id, load := range w.census().Loads {
			held, capacity = held+float64(load.Bytes), capacity+float64(w.capacity[id])
		}
		for _, n := range w.nodes {
			share := float64(w.census().Load(n.ID).Bytes) / (held * float64(w.capacity[n.ID]) / capacity)
			// With three replicas on four or five nodes, a large one can want more than there are blocks.
			w.check(share >= emptyShare || w.census().Load(n.ID).Blocks > 280, fmt.Sprintf("node %d has %.2f of its share", n.ID, share), namespace.Block{})
		}
		w.check(w.orders <= 2*300*w.blocks[0].Replication, "no replica moves twice, on average", namespace.Block{})
	}
}
