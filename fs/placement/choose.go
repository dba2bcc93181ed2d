package placement

import (
	"math/rand/v2"
	"slices"

	"bigc/consensus/peer"
)

// Request asks for nodes to add to those that have a block.
type Request struct {
	// Add is how many.
	Add int
	// Have already hold the block.
	Have []peer.ID
	// Except are not to be chosen.
	Except []peer.ID
	// Writer is the node that the data comes from, if any.
	Writer peer.ID
}

// Choose returns the nodes to add in pipeline order: fewer than asked for only if
// those that are up, have room and are not draining run out.
//
// The first replica goes on the writer's node, which costs no network; the
// second in another rack, which survives the loss of one; and the third beside
// the second, so that the block crosses between racks only once. Among equals, a
// node's chance follows its free space.
func (c *Cluster) Choose(r Request, random *rand.Rand) []peer.ID {
	var pool []*member
	for i := range c.members {
		if m := &c.members[i]; m.usable() && !slices.Contains(r.Have, m.ID) && !slices.Contains(r.Except, m.ID) {
			pool = append(pool, m)
		}
	}
	pool = byRoom(pool, random)
	chosen := c.among(r.Have, (*member).counts)
	had := len(chosen)
	for range min(r.Add, len(pool)) {
		next := slices.MinFunc(pool, func(a, b *member) int { return cost(a, chosen, r.Writer) - cost(b, chosen, r.Writer) })
		chosen, pool = append(chosen, next), without(pool, next)
	}
	return idsOf(chosen[had:])
}

// cost ranks m as the next replica; lower is better.
func cost(m *member, chosen []*member, writer peer.ID) int {
	switch {
	case len(chosen) == 0 && m.ID == writer:
		return -1
	case len(chosen) == 2 && chosen[0].Rack != chosen[1].Rack && m.Rack == chosen[1].Rack:
		return -1
	}
	return inRack(chosen, m.Rack)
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
	ordered := slices.Clone(holders)
	random.Shuffle(len(ordered), func(i, j int) { ordered[i], ordered[j] = ordered[j], ordered[i] })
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
