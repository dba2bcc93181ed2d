package placement

import (
	"math/rand/v2"
	"slices"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Removed returns the nodes that a block lists and that have left the cluster for good.
func (c *Cluster) Removed(b namespace.Block) []peer.ID {
	return slices.DeleteFunc(slices.Concat(b.Nodes, b.Corrupt), func(id peer.ID) bool { return !c.book.Removed(id) })
}

// Copies returns the nodes that should fetch a sealed block now. A move is made
// only while nothing else is amiss.
func (c *Cluster) Copies(b namespace.Block, move Move, except []peer.ID, random *rand.Rand) []peer.ID {
	h := c.Assess(b)
	r := Request{Add: b.Replication - h.present, Have: b.Nodes, Except: except}
	switch {
	case h.Missing():
		return nil
	case r.Add > 0:
		return c.Choose(r, random)
	case h.Misplaced:
		r.Add = 1
		return slices.DeleteFunc(c.Choose(r, random), func(id peer.ID) bool { return c.member(id).Rack == h.rack })
	case h.movable(b) && !slices.Contains(except, move.To) && safe(c.among(b.Nodes, (*member).settled), c.member(move.From), c.member(move.To)):
		return []peer.ID{move.To}
	}
	return nil
}

// Trim returns the replicas of a sealed block that should go, and those that stay,
// which must first be verified. It loses as few racks as it can, and then prefers
// to relieve full nodes.
func (c *Cluster) Trim(b namespace.Block, move Move, random *rand.Rand) (keep, drop []peer.ID) {
	h := c.Assess(b)
	if !h.surplus(b) {
		return nil, nil
	}
	kept := byRoom(c.among(b.Nodes, (*member).settled), random)
	slices.Reverse(kept)
	if from, to := c.member(move.From), c.member(move.To); len(kept) > b.Replication && slices.Contains(kept, to) && safe(without(kept, to), from, to) {
		kept, drop = without(kept, from), append(drop, from.ID)
	}
	for len(kept) > b.Replication {
		crowded := slices.MaxFunc(kept, func(a, b *member) int { return inRack(kept, a.Rack) - inRack(kept, b.Rack) })
		kept, drop = without(kept, crowded), append(drop, crowded.ID)
	}
	if !h.Misplaced {
		drop = append(drop, idsOf(c.among(b.Nodes, func(m *member) bool { return m.Draining }))...)
	}
	return idsOf(kept), append(drop, b.Corrupt...)
}

// Dispensable reports whether a condemned replica of a block that still exists may
// go now: its node may have been away while the others were lost. Verified says
// whether those that stay have just been read through.
func (c *Cluster) Dispensable(b namespace.Block, node peer.ID, stamp namespace.Stamp, verified bool) bool {
	h := c.Assess(b)
	switch {
	case !b.Sealed() || b.Lists(node):
		return false // until its append, truncation or recovery ends, any replica may be the last
	case stamp < b.Stamp:
		return !h.Missing() // it is never served, but may be all that a person can salvage
	}
	return verified && h.settled >= h.enough
}
