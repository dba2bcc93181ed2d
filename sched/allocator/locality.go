package allocator

import (
	"time"

	"bigc/consensus/peer"
)

// Locality is how near a task runs to its data.
type Locality int

// From the nearest to the farthest.
const (
	SameNode Locality = iota
	SameRack
	Anywhere
)

// localityWait is how long a demand passes over free room before it settles for
// the next locality. On a busy cluster a nearer slot frees up well within it.
const localityWait = time.Second

// Site is a node that holds a task's data.
type Site struct {
	Node peer.ID
	Rack string
}

// located holds the tasks that have a preference. Each is in several queues, and
// leaves the others only when it comes to their head.
type located struct {
	count  int
	all    queue
	byNode map[peer.ID]*queue
	byRack map[string]*queue
}

type wish struct {
	task   int
	placed bool
}

type queue []*wish

func (l *located) add(task int, near []Site) {
	if l.count == 0 {
		*l = located{byNode: map[peer.ID]*queue{}, byRack: map[string]*queue{}}
	}
	w := &wish{task: task}
	l.count++
	l.all = append(l.all, w)
	for _, site := range near {
		push(l.byNode, site.Node, w)
		push(l.byRack, site.Rack, w)
	}
}

func push[K comparable](queues map[K]*queue, key K, w *wish) {
	if queues[key] == nil {
		queues[key] = new(queue)
	}
	*queues[key] = append(*queues[key], w)
}

// first returns the oldest task that would have the given locality on n, or nil.
func (l *located) first(n *node, locality Locality) *wish {
	q := &l.all
	switch locality {
	case SameNode:
		q = l.byNode[n.id]
	case SameRack:
		q = l.byRack[n.rack]
	case Anywhere:
	}
	for ; q != nil && len(*q) > 0; *q = (*q)[1:] {
		if w := (*q)[0]; !w.placed {
			return w
		}
	}
	return nil
}

// reach returns the farthest locality that d has waited long enough for.
func (d *demand) reach(now time.Time) Locality {
	if d.passing.IsZero() {
		return SameNode
	}
	return min(Locality(max(now.Sub(d.passing), 0)/localityWait), Anywhere)
}

// placeNear is delay scheduling (Zaharia et al., EuroSys 2010).
func (a *Allocator) placeNear(d *demand, now time.Time) (Offer, bool) {
	for locality := SameNode; locality <= d.reach(now); locality++ {
		n := a.find(d, now, func(n *node) bool { return d.located.first(n, locality) != nil })
		if n == nil {
			continue
		}
		w := d.located.first(n, locality)
		w.placed = true
		d.located.count--
		if locality == SameNode {
			d.passing = time.Time{}
		}
		return Offer{Demand: d.id, Task: w.task, Node: n.id, Locality: locality}, true
	}
	if d.passing.IsZero() && a.find(d, now, func(*node) bool { return true }) != nil {
		d.passing = now
	}
	return Offer{}, false
}
