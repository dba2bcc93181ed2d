package placement

import (
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Health counts a sealed block's sound replicas by what has become of their nodes.
// Those on a lost node do not count, but stay listed in case it returns.
type Health struct {
	// Readable replicas are on nodes that are up.
	Readable int
	// Wanted is the replication, or the number of nodes that store blocks if less.
	Wanted int
	// Misplaced says that the replicas are all in one rack, and need not be.
	Misplaced bool

	// settled replicas are readable, and on nodes that are not draining. The present
	// add those on nodes that are down but not yet lost, so that a short restart
	// moves no data.
	settled, present int
	// draining and removed count the nodes of those kinds that the block lists.
	draining, removed int
	// enough is how many settled replicas there must be before any other may go.
	enough int
	rack   string // of a present replica
}

// counts reports whether a replica on m is present.
func (m *member) counts() bool { return m.Stores() && !m.Lost }

func (m *member) settled() bool { return m.Stores() && m.up() }

// Assess allocates nothing, as it is called for every block there is.
func (c *Cluster) Assess(b namespace.Block) Health {
	h := Health{Wanted: min(b.Replication, c.storing), enough: enough(b.Replication, c.storing)}
	spread := false
	for _, id := range b.Nodes {
		m := c.member(id)
		switch {
		case m == nil && c.book.Removed(id):
			h.removed++
			continue
		case m == nil: // too new for the book, so taken to be down
			h.present++
			spread = true
			continue
		case m.Draining:
			h.draining++
		case m.counts():
			spread = spread || h.present > 0 && m.Rack != h.rack
			h.present, h.rack = h.present+1, m.Rack
		}
		if m.up() {
			h.Readable++
		}
		if m.settled() {
			h.settled++
		}
	}
	for _, id := range b.Corrupt {
		if c.book.Removed(id) {
			h.removed++
		}
	}
	h.Misplaced = h.present > 1 && !spread && c.racks > 1
	return h
}

// enough lets a drain take a block below its replication only if that is more than
// there are nodes, and then not below the default.
func enough(replication, nodes int) int {
	return min(replication, max(nodes, namespace.DefaultReplication))
}

// Missing reports whether the block cannot be read now.
func (h Health) Missing() bool { return h.Readable == 0 }

// Short reports whether it can, but from fewer nodes than it should.
func (h Health) Short() bool { return h.Readable > 0 && h.Readable < h.Wanted }

// Online returns the nodes that a block can be read from.
func Online(book *peer.Book, b namespace.Block) (nodes []peer.Node) {
	for _, id := range b.Nodes {
		if n, _ := book.Node(id); n.Alive && !n.Lost {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Urgency orders repairs.
type Urgency uint8

// From least to most urgent.
const (
	Fine       Urgency = iota // or beyond help for now
	Unbalanced                // a replica would be better on an emptier node
	Untidy                    // a replica or its listing should go
	Displaced                 // a copy is needed in another rack, or for a drain
	Short                     // a copy is needed in place of one that is gone
	Doubtful                  // a replica may not be what the namespace says
	Endangered                // a copy is needed of the last readable replica
)

// Urgency says how soon a block should be repaired. Unbalanced and Doubtful cannot
// be told from the block alone.
func (c *Cluster) Urgency(b namespace.Block) Urgency {
	if !b.Sealed() {
		return Fine
	}
	return c.urgency(b, c.Assess(b))
}

func (c *Cluster) urgency(b namespace.Block, h Health) Urgency {
	switch lacks := h.present < b.Replication; {
	case h.Readable > 0 && (lacks || h.Misplaced) && c.canCopy(b, h):
		if h.present+h.Readable-h.settled >= b.Replication {
			return Displaced
		} else if h.Readable == 1 {
			return Endangered
		}
		return Short
	case h.surplus(b) || h.removed > 0 || h.Missing() && len(b.Corrupt) > 0:
		return Untidy
	}
	return Fine
}

// canCopy reports whether there is a node on which a replica would help.
func (c *Cluster) canCopy(b namespace.Block, h Health) bool {
	for i := range c.members {
		m := &c.members[i]
		if m.usable() && b.Condition(m.ID) != namespace.Sound && (h.present < b.Replication || m.Rack != h.rack) {
			return true
		}
	}
	return false
}

// surplus keeps a draining node's replica while it may be the only one in a second rack.
func (h Health) surplus(b namespace.Block) bool {
	return h.settled >= h.enough && (h.settled > b.Replication || len(b.Corrupt) > 0 || h.draining > 0 && !h.Misplaced)
}
