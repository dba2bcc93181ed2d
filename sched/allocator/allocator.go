// Package allocator decides who gets which part of which node. It does no I/O,
// reads no clock and has no tick.
//
// A framework states its demand: so many tasks of one size, some of which would
// rather run on certain nodes. Allocate answers with offers, each the room for
// one task. The next offer goes to the user with the least dominant share (DRF),
// and to that user's demand with the least. Offers never exceed what is free.
//
// The caller reports every change, then calls Allocate, and calls it again at
// the time that it names. An offer counts as in use until it is released.
package allocator

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/btree"

	"bigc/consensus/peer"
)

// Allocator holds the nodes, the demands and what each has of the other.
type Allocator struct {
	nodes  map[peer.ID]*node
	roomy  []*node // the open nodes that have something free
	cursor int     // where in roomy the next search starts, which spreads tasks
	total  Resources

	demands map[DemandID]*demand
	users   map[string]*user
	waiting *btree.BTreeG[*user] // users with tasks to place, the poorest first
	stale   bool                 // total has changed, and with it every share
}

// DemandID names a demand. Of two with equal shares, the lower is served first.
type DemandID uint64

// Offer is room on a node for one task of a demand.
type Offer struct {
	Demand   DemandID
	Task     int
	Node     peer.ID
	Locality Locality
}

type node struct {
	id       peer.ID
	rack     string
	capacity Resources // nothing while the node is closed
	used     Resources
	slot     int // its place in roomy, or -1
}

func (n *node) free() Resources { return n.capacity.Minus(n.used) }

type user struct {
	name    string
	used    Resources
	share   float64
	demands int
	waiting *btree.BTreeG[*demand] // the poorest first
}

// New returns an allocator with no nodes and no demand.
func New() *Allocator {
	return &Allocator{
		nodes:   map[peer.ID]*node{},
		demands: map[DemandID]*demand{},
		users:   map[string]*user{},
		waiting: btree.NewG(8, func(a, b *user) bool {
			return cmp.Or(cmp.Compare(a.share, b.share), cmp.Compare(a.name, b.name)) < 0
		}),
	}
}

// Open starts making offers from a node, or changes its capacity.
func (a *Allocator) Open(id peer.ID, rack string, capacity Resources) {
	n := a.node(id)
	a.total = a.total.Minus(n.capacity).Plus(capacity)
	a.stale = a.stale || n.capacity != capacity
	n.rack, n.capacity = rack, capacity
	a.file(n)
}

// Close stops making offers from a node. What runs there still counts.
func (a *Allocator) Close(id peer.ID) { a.Open(id, "", Resources{}) }

// Declare makes a demand known, as yet with no tasks.
func (a *Allocator) Declare(id DemandID, userName string, size Resources) {
	u := a.users[userName]
	if u == nil {
		u = &user{name: userName, waiting: btree.NewG(8, poorerDemand)}
		a.users[userName] = u
	}
	u.demands++
	a.demands[id] = &demand{id: id, user: u, size: size}
}

// Want adds the tasks from first up to end, which may run anywhere.
func (a *Allocator) Want(id DemandID, first, end int) {
	a.update(a.demands[id], func(d *demand) { d.anywhere = append(d.anywhere, span{first, end}) })
}

// WantNear adds a task that would rather run on one of the given nodes, or
// failing that in one of their racks.
func (a *Allocator) WantNear(id DemandID, task int, near []Site) {
	a.update(a.demands[id], func(d *demand) { d.located.add(task, near) })
}

// Filter withholds a node from a demand until the given time.
func (a *Allocator) Filter(id DemandID, n peer.ID, until time.Time) {
	d := a.demands[id]
	if d.filters == nil {
		d.filters = map[peer.ID]time.Time{}
	}
	d.filters[n] = until
}

// Withdraw drops the tasks that a demand still wants.
func (a *Allocator) Withdraw(id DemandID) {
	a.update(a.demands[id], func(d *demand) { d.anywhere, d.located = nil, located{} })
}

// Retire forgets a demand, all of whose tasks must have been released.
func (a *Allocator) Retire(id DemandID) {
	a.Withdraw(id)
	u := a.demands[id].user
	delete(a.demands, id)
	if u.demands--; u.demands == 0 {
		delete(a.users, u.name)
	}
}

// Hold counts a task that is running already, as after a failover.
func (a *Allocator) Hold(id DemandID, n peer.ID) {
	d := a.demands[id]
	a.charge(d, a.node(n), d.size)
}

// Release gives back the room of one offer or held task.
func (a *Allocator) Release(id DemandID, n peer.ID) {
	d := a.demands[id]
	a.charge(d, a.node(n), Resources{}.Minus(d.size))
}

// Allocate makes at most limit offers. Unless again is zero, a call at that time
// may make more even though nothing else has changed.
func (a *Allocator) Allocate(now time.Time, limit int) (offers []Offer, again time.Time) {
	a.reshare()
	var passed []*demand
	for len(a.roomy) > 0 && a.waiting.Len() > 0 {
		if len(offers) == limit {
			again = now
			break
		}
		u, _ := a.waiting.Min()
		d, _ := u.waiting.Min()
		offer, ok := a.place(d, now)
		if !ok {
			a.dequeue(d)
			a.enqueueUser(u)
			passed = append(passed, d)
			again = sooner(again, d.nextChance(now))
			continue
		}
		a.charge(d, a.nodes[offer.Node], d.size)
		offers = append(offers, offer)
	}
	for _, d := range passed {
		a.enqueue(d)
	}
	return offers, again
}

func (a *Allocator) node(id peer.ID) *node {
	n := a.nodes[id]
	if n == nil {
		n = &node{id: id, slot: -1}
		a.nodes[id] = n
	}
	return n
}

// file keeps roomy and nodes true after a change to n.
func (a *Allocator) file(n *node) {
	switch hasRoom := n.free().Covers(Resources{1, 1}); {
	case hasRoom && n.slot < 0:
		n.slot = len(a.roomy)
		a.roomy = append(a.roomy, n)
	case !hasRoom && n.slot >= 0:
		last := a.roomy[len(a.roomy)-1]
		a.roomy[n.slot], last.slot = last, n.slot
		a.roomy, n.slot = slices.Delete(a.roomy, len(a.roomy)-1, len(a.roomy)), -1
	}
	if n.capacity == (Resources{}) && n.used == (Resources{}) {
		delete(a.nodes, n.id)
	}
}

func (a *Allocator) charge(d *demand, n *node, amount Resources) {
	n.used = n.used.Plus(amount)
	a.file(n)
	a.update(d, func(d *demand) {
		d.used, d.user.used = d.used.Plus(amount), d.user.used.Plus(amount)
	})
}

// update changes a demand. It leaves the queues meanwhile, as they are sorted by share.
func (a *Allocator) update(d *demand, change func(*demand)) {
	a.dequeue(d)
	change(d)
	d.share, d.user.share = d.used.dominantShare(a.total), d.user.used.dominantShare(a.total)
	a.enqueue(d)
}

func (a *Allocator) dequeue(d *demand) {
	d.user.waiting.Delete(d)
	a.waiting.Delete(d.user)
}

func (a *Allocator) enqueue(d *demand) {
	if d.wants() {
		d.user.waiting.ReplaceOrInsert(d)
	}
	a.enqueueUser(d.user)
}

func (a *Allocator) enqueueUser(u *user) {
	if u.waiting.Len() > 0 {
		a.waiting.ReplaceOrInsert(u)
	}
}

func (a *Allocator) reshare() {
	if a.stale {
		a.stale = false
		for _, d := range a.demands {
			a.update(d, func(*demand) {})
		}
	}
}

// sooner returns the earlier of two times, where zero is never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
