package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

func racks(nodes []peer.Node) int {
	seen := map[string]bool{}
	for _, n := range nodes {
		seen[n.Rack] = true
	}
	return len(seen)
}

func TestRandomClusters(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		nodes := make([]peer.Node, 1+r.IntN(9))
		for i := range nodes {
			nodes[i] = peer.Node{ID: peer.ID(i + 1), Rack: fmt.Sprint(r.IntN(3))}
		}
		writer, want := nodes[r.IntN(len(nodes))], 1+r.IntN(5)
		got := Choose(Request{Want: want, Candidates: nodes, Writer: writer.ID}, r)
		check := func(rule string, holds bool) {
			if !holds {
				t.Fatalf("seed %d: %s: chose %v of %v", seed, rule, got, nodes)
			}
		}
		check("as many distinct nodes as can be", len(slices.Compact(slices.Sorted(slices.Values(IDs(got))))) == min(want, len(nodes)))
		check("the writer first", got[0] == writer)
		if len(got) > 1 && racks(nodes) > 1 {
			check("another rack second", got[1].Rack != writer.Rack)
			check("the third beside the second", len(got) < 3 || inRack(nodes, got[1].Rack) == 1 || got[2].Rack == got[1].Rack)
		}
		added := Choose(Request{Want: 2, Have: got[:1], Candidates: nodes}, r)
		check("a repair leaves the rack", racks(append(added, got[0])) == min(2, racks(nodes)))
		kept := Keep(nodes, want, r)
		check("trimming keeps the racks", len(kept) == len(got) && racks(kept) == min(len(kept), racks(nodes)))
		near := Nearest(nodes, writer, r)
		check("a reader stays near", near[0] == writer && racks(near[:inRack(nodes, writer.Rack)]) == 1)
	}
}

func TestUrgency(t *testing.T) {
	const down, lost, removed, unknown = 5, 6, 7, 8
	book := peer.NewBook()
	book.Set([]peer.Node{{ID: 1, Alive: true}, {ID: 2, Alive: true}, {ID: 3, Alive: true}, {ID: 4, Alive: true}, {ID: down}, {ID: lost, Lost: true}}, []peer.ID{removed})
	for _, c := range []struct {
		sound, corrupt []peer.ID
		want           Urgency
	}{
		{[]peer.ID{1, 2, 3}, nil, Fine},
		{[]peer.ID{1, down, unknown}, nil, Fine},
		{[]peer.ID{1, 2, 3, down}, nil, Fine},
		{[]peer.ID{1, 2, 3, lost}, nil, Fine},
		{[]peer.ID{lost}, nil, Fine},
		{[]peer.ID{1, 2, 3, 4}, nil, Untidy},
		{[]peer.ID{1, 2, 3}, []peer.ID{4}, Untidy},
		{[]peer.ID{1, 2, 3, removed}, nil, Untidy},
		{[]peer.ID{1, 2, lost}, nil, Short},
		{[]peer.ID{1, 2}, []peer.ID{3}, Short},
		{[]peer.ID{1, down, removed}, nil, Endangered},
	} {
		h := Assess(book, namespace.Block{Nodes: c.sound, Corrupt: c.corrupt, Replication: 3})
		if got := h.Urgency(func(n peer.Node) bool { return n.Alive }); got != c.want {
			t.Errorf("sound %v, corrupt %v: urgency %d, want %d", c.sound, c.corrupt, got, c.want)
		}
	}
}
