// Package placement chooses the nodes for a block's replicas. It is pure.
//
// The first replica goes on the writer's node, which costs no network; the
// second in another rack, which survives the loss of one; and the third beside
// the second, so that the block crosses between racks only once.
package placement

import (
	"math/rand/v2"
	"slices"

	"bigc/consensus/peer"
)

// Request asks for nodes to add to those that have a block.
type Request struct {
	// Want is how many replicas there should be in all.
	Want int
	// Have already hold the block.
	Have []peer.Node
	// Candidates could take it.
	Candidates []peer.Node
	// Writer is the node that the data comes from, if any.
	Writer peer.ID
}

// Choose returns the nodes to add in pipeline order: fewer than wanted only if
// the candidates run out.
func Choose(r Request, random *rand.Rand) []peer.Node {
	chosen := slices.Clone(r.Have)
	pool := shuffled(r.Candidates, random)
	for len(chosen) < r.Want {
		pool = slices.DeleteFunc(pool, func(n peer.Node) bool { return contains(chosen, n.ID) })
		if len(pool) == 0 {
			break
		}
		chosen = append(chosen, slices.MinFunc(pool, func(a, b peer.Node) int {
			return cost(a, chosen, r.Writer) - cost(b, chosen, r.Writer)
		}))
	}
	return chosen[len(r.Have):]
}

// cost ranks n as the next replica; lower is better.
func cost(n peer.Node, chosen []peer.Node, writer peer.ID) int {
	switch {
	case len(chosen) == 0 && n.ID == writer:
		return -1
	case len(chosen) == 2 && chosen[0].Rack != chosen[1].Rack && n.Rack == chosen[1].Rack:
		return -1
	}
	return inRack(chosen, n.Rack)
}

// Keep returns which want of a block's holders should stay, losing as few racks
// as it can.
func Keep(holders []peer.Node, want int, random *rand.Rand) []peer.Node {
	kept := shuffled(holders, random)
	for len(kept) > want {
		crowded := slices.MaxFunc(kept, func(a, b peer.Node) int { return inRack(kept, a.Rack) - inRack(kept, b.Rack) })
		kept = slices.DeleteFunc(kept, func(n peer.Node) bool { return n.ID == crowded.ID })
	}
	return kept
}

// Nearest orders holders for a reader: its own node, then its rack, then the
// rest. Equals are shuffled, to spread the load.
func Nearest(holders []peer.Node, reader peer.Node, random *rand.Rand) []peer.Node {
	distance := func(n peer.Node) int {
		switch {
		case n.ID == reader.ID:
			return 0
		case n.Rack == reader.Rack:
			return 1
		}
		return 2
	}
	ordered := shuffled(holders, random)
	slices.SortStableFunc(ordered, func(a, b peer.Node) int { return distance(a) - distance(b) })
	return ordered
}

// IDs returns the nodes' ids.
func IDs(nodes []peer.Node) []peer.ID {
	ids := make([]peer.ID, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	return ids
}

func shuffled(nodes []peer.Node, random *rand.Rand) []peer.Node {
	nodes = slices.Clone(nodes)
	random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func contains(nodes []peer.Node, id peer.ID) bool {
	return slices.ContainsFunc(nodes, func(n peer.Node) bool { return n.ID == id })
}

func inRack(nodes []peer.Node, rack string) (count int) {
	for _, n := range nodes {
		if n.Rack == rack {
			count++
		}
	}
	return count
}
