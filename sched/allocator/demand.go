package allocator

import (
	"cmp"
	"time"

	"bigc/consensus/peer"
)

// demand is the tasks of one size that a framework wants to run for one user.
type demand struct {
	id    DemandID
	user  *user
	size  Resources
	used  Resources
	share float64

	anywhere []span
	located  located
	filters  map[peer.ID]time.Time
	// passing is when the demand began to pass over room that was too far away.
	// Only a task placed on its own node ends the wait.
	passing time.Time
}

type span struct{ first, end int }

func poorerDemand(a, b *demand) bool {
	return cmp.Or(cmp.Compare(a.share, b.share), cmp.Compare(a.id, b.id)) < 0
}

func (d *demand) wants() bool { return len(d.anywhere) > 0 || d.located.count > 0 }

// place takes one task from d, and finds the nearest node that has room for it.
func (a *Allocator) place(d *demand, now time.Time) (Offer, bool) {
	if d.located.count > 0 {
		if offer, ok := a.placeNear(d, now); ok {
			return offer, true
		}
	}
	if len(d.anywhere) == 0 {
		return Offer{}, false
	}
	n := a.find(d, now, func(*node) bool { return true })
	if n == nil {
		return Offer{}, false
	}
	next := &d.anywhere[0]
	offer := Offer{Demand: d.id, Task: next.first, Node: n.id, Locality: Anywhere}
	if next.first++; next.first == next.end {
		d.anywhere = d.anywhere[1:]
	}
	return offer, true
}

// find returns the next node in turn that d can use and that suits it, or nil.
func (a *Allocator) find(d *demand, now time.Time, suits func(*node) bool) *node {
	for i := range a.roomy {
		at := (a.cursor + i) % len(a.roomy)
		if n := a.roomy[at]; n.free().Covers(d.size) && !now.Before(d.filters[n.id]) && suits(n) {
			a.cursor = at + 1
			return n
		}
	}
	return nil
}

// nextChance returns when time alone will widen d's choice of nodes, if ever.
func (d *demand) nextChance(now time.Time) (at time.Time) {
	if reach := d.reach(now); !d.passing.IsZero() && reach < Anywhere {
		at = d.passing.Add(time.Duration(reach+1) * localityWait)
	}
	for id, until := range d.filters {
		if until.After(now) {
			at = sooner(at, until)
		} else {
			delete(d.filters, id)
		}
	}
	return at
}
