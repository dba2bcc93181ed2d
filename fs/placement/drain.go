package placement

import (
	"math/rand/v2"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Rehearsal plays a drain through on paper, along with those already under way.
type Rehearsal struct {
	// after is the cluster without the node. Its free space shrinks as blocks are placed.
	after  *Cluster
	node   peer.ID
	random *rand.Rand
	// The blocks that cannot leave, by the reason.
	tooFew, noRoom, noRack, unreadable Load
}

// Rehearse begins a rehearsal. Nodes that are down are expected back, and lost ones not.
func Rehearse(book *peer.Book, rooms map[peer.ID]Room, node peer.ID, random *rand.Rand) *Rehearsal {
	after := Describe(book, rooms)
	if m := after.member(node); m != nil && m.Stores() {
		m.Draining = true
		after.storing--
	}
	for i := range after.members {
		after.members[i].Alive = true
	}
	return &Rehearsal{after: after, node: node, random: random}
}

// Place finds new nodes for a block, if it has to leave one.
func (r *Rehearsal) Place(b namespace.Block) {
	c := r.after
	h := c.Assess(b)
	if !b.Sealed() || h.draining == 0 {
		return
	}
	var except []peer.ID
	nodes := 0
	for i := range c.members {
		m := &c.members[i]
		if m.counts() {
			nodes++
		}
		if m.Free < b.Length {
			except = append(except, m.ID)
		}
	}
	lacking := max(0, h.enough-h.present)
	chosen := c.Choose(Request{Add: lacking, Have: b.Nodes, Except: except}, r.random)
	// A draining node keeps its replica until the others are in two racks.
	moved := b
	moved.Nodes = slices.Concat(b.Nodes, chosen)
	after := c.Assess(moved)
	if after.Misplaced {
		for _, id := range c.Choose(Request{Add: 1, Have: moved.Nodes, Except: except}, r.random) {
			if c.member(id).Rack != after.rack {
				chosen, after.Misplaced = append(chosen, id), false
			}
		}
	}
	for _, id := range chosen {
		c.member(id).Free -= b.Length
	}
	var stuck *Load
	switch {
	case !slices.Contains(b.Nodes, r.node):
		return
	case h.Missing():
		stuck = &r.unreadable
	case nodes < h.enough:
		stuck = &r.tooFew
	case len(chosen) < lacking:
		stuck = &r.noRoom
	case after.Misplaced:
		stuck = &r.noRack
	default:
		return
	}
	stuck.Blocks++
	stuck.Bytes += b.Length
}

// Obstacle says why the drain cannot finish, or is nil.
func (r *Rehearsal) Obstacle() error {
	blocks := func(l Load) string {
		return english.Plural(l.Blocks, "block", "") + " (" + humanize.IBytes(uint64(l.Bytes)) + ")"
	}
	switch {
	case r.tooFew.Blocks > 0:
		return fault.Conflict.Errorf("too few nodes would remain for the replication of %s: join a node, or lower it with `bigc fs setrep`", blocks(r.tooFew))
	case r.noRoom.Blocks > 0:
		return fault.NoSpace.Errorf("the other nodes have no room for %s: delete files, or join a node", blocks(r.noRoom))
	case r.noRack.Blocks > 0:
		return fault.NoSpace.Errorf("no second rack has room for %s: delete files, or join a node in another rack", blocks(r.noRack))
	case r.unreadable.Blocks > 0:
		return fault.Conflict.Errorf("only lost nodes have %s: start them, or delete the files that `bigc fs fsck` names", blocks(r.unreadable))
	}
	return nil
}
