package placement

import (
	"cmp"
	"slices"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Move takes a block's replica from one node to another. The zero value is no move.
type Move struct{ From, To peer.ID }

// A node's fill is the bytes that it holds, over those plus its free space.
const (
	// A node below this part of the mean fill is given blocks, as a new one is.
	emptyShare = 0.75
	// A node this far above the mean fill gives blocks to all that are below it.
	fullExcess = 0.10
	// A difference of fewer bytes, or a smaller ratio of two fills, is not worth a move.
	leastBytes = 8 << 20
	leastRatio = 1.05
)

// Balancer plans the moves of one pass over the blocks. Each lowers the sum over
// all nodes of bytes² / capacity, so passes come to an end.
type Balancer struct {
	cluster *Cluster
	scales  map[*member]*scale
	// below are the nodes under the mean fill.
	below []*scale
	mean  float64
}

type scale struct {
	*member
	held, capacity float64
	// empty and full hold for the whole pass, which so goes on to the mean.
	empty, full bool
}

func (s *scale) fill(more float64) float64 { return (s.held + more) / s.capacity }

// Balance returns nil if the nodes are even enough. It also does while one is down
// or has not reported, as their shares are not known then.
func (c *Cluster) Balance(census Census) *Balancer {
	b := &Balancer{cluster: c, scales: map[*member]*scale{}}
	var all []*scale
	var held, capacity float64
	for i := range c.members {
		m := &c.members[i]
		if !m.counts() {
			continue
		}
		if !m.Alive || !m.heard {
			return nil
		}
		bytes := census.Load(m.ID).Bytes
		s := &scale{member: m, held: float64(bytes), capacity: float64(max(1, bytes+m.Free))}
		all, b.scales[m], held, capacity = append(all, s), s, held+s.held, capacity+s.capacity
	}
	b.mean = held / capacity
	uneven := false
	for _, s := range all {
		s.empty = s.usable() && s.fill(0) < emptyShare*b.mean && s.fill(leastBytes) < b.mean
		s.full = s.fill(0) > b.mean+fullExcess && s.fill(-leastBytes) > b.mean
		if uneven = uneven || s.empty || s.full; s.usable() && s.fill(0) < b.mean {
			b.below = append(b.below, s)
		}
	}
	if !uneven || len(b.below) == 0 {
		return nil
	}
	return b
}

// Plan returns a move for a block, if one helps, and takes it as made.
func (b *Balancer) Plan(block namespace.Block) (move Move, ok bool) {
	c := b.cluster
	if !block.Sealed() || !c.Assess(block).movable(block) {
		return move, false
	}
	holders := c.among(block.Nodes, (*member).settled)
	length := float64(block.Length)
	var from, to *scale
	for _, taker := range b.below {
		for _, holder := range holders {
			giver := b.scales[holder]
			helps := (taker.empty || giver.full) && taker.fill(length/2) < b.mean &&
				giver.fill(0) > leastRatio*taker.fill(0) && giver.fill(-length) >= taker.fill(length)
			better := to == nil || cmp.Or(cmp.Compare(to.fill(0), taker.fill(0)), cmp.Compare(giver.fill(0), from.fill(0))) > 0
			if helps && better && safe(holders, holder, taker.member) {
				from, to = giver, taker
			}
		}
	}
	if to == nil {
		return move, false
	}
	from.held, to.held = from.held-length, to.held+length
	return Move{from.ID, to.ID}, true
}

// movable reports whether the block has just the replicas that it should, all readable.
func (h Health) movable(b namespace.Block) bool {
	return h.settled == b.Replication && h.present == h.settled && h.draining+len(b.Corrupt) == 0 && !h.Misplaced
}

// safe reports whether a move between two nodes leaves a block in as many racks.
func safe(holders []*member, from, to *member) bool {
	if to == nil || !to.usable() || slices.Contains(holders, to) || !slices.Contains(holders, from) {
		return false
	}
	return from.Rack == to.Rack || inRack(holders, from.Rack) > 1 || inRack(holders, to.Rack) == 0
}
