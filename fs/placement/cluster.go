// Package placement decides where a block's replicas belong: which nodes get a
// new block, which replicas to add or drop, and which to move. It is pure.
//
// The NameNode describes the nodes as a Cluster, asks it about one block at a
// time, and carries out the answers.
package placement

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"bigc/consensus/peer"
)

// Cluster is the DataNodes at one moment. It never changes.
type Cluster struct {
	book    *peer.Book
	members []member
	index   map[peer.ID]int
	// storing counts the nodes that are meant to hold blocks, and racks the racks
	// in which one of those is not lost.
	storing, racks int
}

// Room is what a DataNode last said of its disks.
type Room struct {
	// Free is how many more bytes of blocks they can take.
	Free int64
	Full bool
}

type member struct {
	peer.Node
	Room
	// heard says whether Room is the node's own word, or the others' mean.
	heard bool
}

func (m *member) up() bool     { return m.Alive && !m.Lost }
func (m *member) usable() bool { return m.up() && m.Stores() && !m.Full }

// Describe takes the nodes from the book. Rooms may lack some, or be nil.
func Describe(book *peer.Book, rooms map[peer.ID]Room) *Cluster {
	c := &Cluster{book: book, index: map[peer.ID]int{}}
	var mean Room
	for _, room := range rooms {
		mean.Free += room.Free / int64(len(rooms))
	}
	racks := map[string]bool{}
	for _, n := range book.Nodes() {
		if n.Gateway || book.Removed(n.ID) {
			continue
		}
		room, heard := rooms[n.ID]
		if !heard {
			room = mean
		}
		c.index[n.ID] = len(c.members)
		c.members = append(c.members, member{n, room, heard})
		if n.Stores() {
			c.storing++
		}
		if n.Stores() && !n.Lost {
			racks[n.Rack] = true
		}
	}
	c.racks = len(racks)
	return c
}

// member returns nil for a node that has been removed, or is not in the book yet.
func (c *Cluster) member(id peer.ID) *member {
	if i, ok := c.index[id]; ok {
		return &c.members[i]
	}
	return nil
}

// among returns those of the nodes that are members and pass the test.
func (c *Cluster) among(ids []peer.ID, test func(*member) bool) (found []*member) {
	for _, id := range ids {
		if m := c.member(id); m != nil && test(m) {
			found = append(found, m)
		}
	}
	return found
}

// Attainable returns replication, or the number of nodes that store blocks if less.
func Attainable(book *peer.Book, replication int) (count int) {
	for _, n := range book.Nodes() {
		if n.Stores() && count < replication {
			count++
		}
	}
	return count
}

// AnyFull reports whether some node is passed over only for want of room.
func (c *Cluster) AnyFull() bool {
	return slices.ContainsFunc(c.members, func(m member) bool { return m.up() && m.Stores() && m.Full })
}

// byRoom shuffles nodes so that each comes first in proportion to its free space.
func byRoom(nodes []*member, random *rand.Rand) []*member {
	type ticket struct {
		node *member
		wait float64
	}
	tickets := make([]ticket, len(nodes))
	for i, m := range nodes {
		tickets[i] = ticket{m, random.ExpFloat64() / float64(max(m.Free, 1))}
	}
	slices.SortFunc(tickets, func(a, b ticket) int { return cmp.Compare(a.wait, b.wait) })
	for i, t := range tickets {
		nodes[i] = t.node
	}
	return nodes
}

func idsOf(nodes []*member) []peer.ID {
	ids := make([]peer.ID, len(nodes))
	for i, m := range nodes {
		ids[i] = m.ID
	}
	return ids
}

func inRack(nodes []*member, rack string) (count int) {
	for _, m := range nodes {
		if m.Rack == rack {
			count++
		}
	}
	return count
}

func without(nodes []*member, drop *member) []*member {
	return slices.DeleteFunc(slices.Clone(nodes), func(m *member) bool { return m == drop })
}
