package placement

import (
	"slices"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Health sorts a block's replicas by what has become of their nodes. Those on a
// lost node are left out: they do not count, but stay listed in case it returns.
type Health struct {
	Block namespace.Block
	// Online replicas are sound and can be read.
	Online []peer.Node
	// Offline replicas are on nodes that are down but not yet given up. They count
	// as present, so that a short restart moves no data.
	Offline []peer.Node
	// Removed are listed nodes that have left the cluster for good.
	Removed []peer.ID

	book *peer.Book
}

// Assess looks a block's nodes up in the book.
func Assess(book *peer.Book, b namespace.Block) Health {
	h := Health{Block: b, book: book}
	for _, id := range slices.Concat(b.Nodes, b.Corrupt) {
		node, _ := book.Node(id)
		node.ID = id // one that is not in the book yet is taken to be down
		switch {
		case book.Removed(id):
			h.Removed = append(h.Removed, id)
		case node.Lost || b.Condition(id) == namespace.Corrupt:
		case node.Alive:
			h.Online = append(h.Online, node)
		default:
			h.Offline = append(h.Offline, node)
		}
	}
	return h
}

// Surplus reports whether a full set of replicas is online, with more besides.
func (h Health) Surplus() bool {
	return len(h.Online) >= h.Block.Replication && len(h.Online)+len(h.Block.Corrupt) > h.Block.Replication
}

// Urgency orders repairs.
type Urgency uint8

// From least to most urgent.
const (
	Fine       Urgency = iota // or beyond help for now
	Untidy                    // a replica or its listing should go
	Short                     // a copy can and should be made
	Endangered                // the same, from the last replica online
)

// Urgency says how soon the block should be repaired, given which nodes can take
// a replica.
func (h Health) Urgency(usable func(peer.Node) bool) Urgency {
	canTake := func(n peer.Node) bool { return usable(n) && !contains(h.Online, n.ID) }
	short := len(h.Online) > 0 && len(h.Online)+len(h.Offline) < h.Block.Replication && slices.ContainsFunc(h.book.Nodes(), canTake)
	switch {
	case short && len(h.Online) == 1:
		return Endangered
	case short:
		return Short
	case h.Surplus() || len(h.Removed) > 0 || len(h.Online) == 0 && len(h.Block.Corrupt) > 0:
		return Untidy
	}
	return Fine
}

// Attainable returns replication, or the number of registered DataNodes if less.
func Attainable(book *peer.Book, replication int) (count int) {
	for _, n := range book.Nodes() {
		if !n.Gateway && count < replication {
			count++
		}
	}
	return count
}
