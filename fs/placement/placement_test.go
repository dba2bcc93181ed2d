package placement

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

type ids = []peer.ID

func bookOf(nodes []peer.Node, removed ...peer.ID) *peer.Book {
	book := peer.NewBook()
	book.Set(nodes, removed)
	return book
}

func (c *Cluster) racksOf(nodes ids) int {
	seen := map[string]bool{}
	for _, id := range nodes {
		seen[c.member(id).Rack] = true
	}
	return len(seen)
}

func TestRandomClusters(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		nodes := make([]peer.Node, 1+r.IntN(9))
		for i := range nodes {
			nodes[i] = peer.Node{ID: peer.ID(i + 1), Rack: fmt.Sprint(r.IntN(3)), Alive: true}
		}
		c, all := Describe(bookOf(nodes), nil), IDs(nodes)
		rack := func(id peer.ID) string { return c.member(id).Rack }
		size := func(id peer.ID) int { return inRack(c.among(all, (*member).up), rack(id)) }
		writer, want := nodes[r.IntN(len(nodes))], 1+r.IntN(5)
		got := c.Choose(Request{Add: want, Writer: writer.ID}, r)
		check := func(rule string, holds bool) {
			if !holds {
				t.Fatalf("seed %d: %s: chose %v of %v", seed, rule, got, nodes)
			}
		}
		check("as many distinct nodes as can be", len(slices.Compact(slices.Sorted(slices.Values(got)))) == min(want, len(nodes)))
		check("the writer first", got[0] == writer.ID)
		if len(got) > 1 && c.racks > 1 {
			check("another rack second", rack(got[1]) != writer.Rack)
			check("the third beside the second", len(got) < 3 || size(got[1]) == 1 || rack(got[2]) == rack(got[1]))
		}
		added := c.Choose(Request{Add: 1, Have: got[:1]}, r)
		check("a repair leaves the rack", c.racksOf(append(added, got[0])) == min(2, c.racks))
		if keep, drop := c.Trim(namespace.Block{Length: 1, Nodes: all, Replication: want}, Move{}, r); want < len(nodes) {
			check("trimming keeps the racks", len(keep) == want && len(drop) == len(nodes)-want && c.racksOf(keep) == min(want, c.racks))
		}
		near := IDs(Nearest(nodes, writer, r))
		check("a reader stays near", near[0] == writer.ID && c.racksOf(near[:size(writer.ID)]) == 1)
	}
}

func TestChoiceFollowsFreeSpace(t *testing.T) {
	const small, large, full, draining = 1, 2, 3, 4
	book := bookOf([]peer.Node{{ID: small, Alive: true}, {ID: large, Alive: true}, {ID: full, Alive: true}, {ID: draining, Alive: true, Draining: true}})
	c := Describe(book, map[peer.ID]Room{small: {Free: 1 << 30}, large: {Free: 3 << 30}, full: {Full: true}, draining: {Free: 1 << 40}})
	r, chosen := rand.New(rand.NewPCG(1, 0)), map[peer.ID]int{}
	for i := range 4000 {
		chosen[c.Choose(Request{Add: 1, Writer: peer.ID(full + i%2)}, r)[0]]++
	}
	if len(chosen) != 2 || chosen[small] < 900 || chosen[small] > 1100 {
		t.Fatalf("chose %v, want 1 and 2 as one to three", chosen)
	}
}

func TestUrgency(t *testing.T) {
	const other, down, lost, removed, unknown, draining = 4, 5, 6, 7, 8, 9
	c := Describe(bookOf([]peer.Node{
		{ID: 1, Alive: true}, {ID: 2, Alive: true}, {ID: 3, Alive: true}, {ID: other, Rack: "b", Alive: true},
		{ID: down, Rack: "b"}, {ID: lost, Rack: "b", Lost: true}, {ID: draining, Rack: "b", Alive: true, Draining: true},
	}, removed), nil)
	for _, test := range []struct {
		sound, corrupt ids
		want           Urgency
	}{
		{ids{1, 2, other}, nil, Fine},
		{ids{1, 2, down}, nil, Fine},
		{ids{1, down, unknown}, nil, Fine},
		{ids{1, 2, other, down}, nil, Fine},
		{ids{1, 2, other, lost}, nil, Fine},
		{ids{lost}, nil, Fine},
		{ids{1, 2, 3, other}, nil, Untidy},
		{ids{1, 2, other}, ids{3}, Untidy},
		{ids{1, 2, other, removed}, nil, Untidy},
		{ids{1, 2, other, draining}, nil, Untidy},
		{ids{1, 2, 3}, nil, Displaced},
		{ids{1, 2, 3, lost}, nil, Displaced},
		{ids{1, 2, draining}, nil, Displaced},
		{ids{1, 2, lost}, nil, Short},
		{ids{1, 2}, ids{3}, Short},
		{ids{1, down, removed}, nil, Endangered},
		{ids{draining}, nil, Endangered},
	} {
		if got := c.Urgency(namespace.Block{Length: 1, Nodes: test.sound, Corrupt: test.corrupt, Replication: 3}); got != test.want {
			t.Errorf("sound %v, corrupt %v: urgency %d, want %d", test.sound, test.corrupt, got, test.want)
		}
	}
}

func TestDispensable(t *testing.T) {
	const down, holder = 3, 9
	c := Describe(bookOf([]peer.Node{{ID: 1, Alive: true}, {ID: 2, Alive: true}, {ID: down}, {ID: holder, Alive: true}}), nil)
	for name, test := range map[string]struct {
		length   int64
		nodes    ids
		stamp    namespace.Stamp
		verified bool
		want     bool
	}{
		"surplus":                   {1, ids{1, 2}, 5, true, true},
		"surplus, long ago":         {1, ids{1, 2}, 5, false, false},
		"surplus no longer":         {1, ids{1, down}, 5, true, false},
		"stale":                     {1, ids{1, down}, 4, false, true},
		"stale, of a missing block": {1, ids{down}, 4, true, false},
		"left out of an append":     {0, ids{1, 2}, 4, true, false},
		"listed again":              {1, ids{1, 2, holder}, 5, true, false},
	} {
		b := namespace.Block{Stamp: 5, Length: test.length, Nodes: test.nodes, Replication: 2}
		if got := c.Dispensable(b, holder, test.stamp, test.verified); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestRehearsal(t *testing.T) {
	nodes := []peer.Node{{ID: 1, Alive: true}, {ID: 2, Alive: true}, {ID: 3, Alive: true}, {ID: 4}, {ID: 5, Lost: true}}
	racked := []peer.Node{{ID: 1, Rack: "b"}, {ID: 2, Rack: "a"}, {ID: 3, Rack: "a"}, {ID: 4, Rack: "b"}}
	for name, test := range map[string]struct {
		nodes       []peer.Node
		replication int
		holders     ids
		free        int64
		want        error
	}{
		"room on a node that is down":        {nodes, 3, ids{1, 2, 3}, 100, nil},
		"room only where the blocks are":     {nodes, 3, ids{1, 2, 3}, 99, fault.NoSpace},
		"room in the other rack":             {racked, 2, ids{1, 2}, 100, nil},
		"room in one rack only":              {racked, 2, ids{1, 2}, 99, fault.NoSpace},
		"enough replicas, in one rack":       {racked, 2, ids{1, 2, 3}, 99, fault.NoSpace},
		"too few nodes":                      {nodes[:3], 3, ids{1, 2, 3}, 100, fault.Conflict},
		"few replicas":                       {nodes[:3], 2, ids{1, 2}, 0, nil},
		"more replicas than there are nodes": {nodes[:4], 10, ids{1, 2, 3, 4}, 0, nil},
		"blocks that only lost nodes have":   {slices.Concat([]peer.Node{{ID: 1, Lost: true}}, nodes[1:]), 1, ids{1}, 100, fault.Conflict},
	} {
		rooms := map[peer.ID]Room{2: {Free: 1000}, 3: {Free: 1000}, 4: {Free: test.free}, 5: {Free: 1000}}
		r := Rehearse(bookOf(test.nodes), rooms, 1, rand.New(rand.NewPCG(1, 0)))
		for range 10 {
			r.Place(namespace.Block{Length: 10, Nodes: test.holders, Replication: test.replication})
		}
		if err := r.Obstacle(); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}
