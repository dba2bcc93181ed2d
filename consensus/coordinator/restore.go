package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// ErrRestored ends a node's run when it hears that the cluster was restored. The
// roster that says so has been saved; the node must start again with empty groups.
var ErrRestored = errors.New("the cluster has been restored")

// Restored makes self the only voter of a new era, and certifies it.
func (m *Machine) Restored(at state.Moment, era group.Era, self Member) (Admission, error) {
	r := &m.registry
	r.roster.Removed = slices.DeleteFunc(r.roster.Removed, func(id peer.ID) bool { return id == self.Node.ID })
	if err := r.roster.join(self); err != nil {
		return Admission{}, err
	}
	r.roster.each(func(m *Member) {
		m.Node.Voter, m.Node.Learner, m.Node.Lost = m.Node.ID == self.Node.ID, false, false
		m.Leaving = m.Leaving && !m.Node.Voter
	})
	r.roster.Want, r.roster.Era, r.roster.Version = group.Members{Voters: []peer.ID{self.Node.ID}}, era, at.Next(r.roster.Version)
	r.dirty.Mark(rosterTable, 0)
	grant, err := r.authority.Issue(self.Node.ID.String(), self.PublicKey, at.Time)
	return Admission{grant, r.roster.clone()}, err
}

// Seed is the part of a backup that lets a host speak to the cluster's nodes.
type Seed struct {
	Authority trust.Authority `cbor:"1,keyasint"`
	Roster    Roster          `cbor:"2,keyasint"`
}

const fetchSeed = group.Query[struct{}, Seed]("seed")

// Seed returns the cluster's keys and members to a superuser.
func (c *Coordinator) Seed(ctx context.Context, caller trust.Caller) (Seed, error) {
	return fetchSeed.Do(ctx, c.group, caller, struct{}{})
}

func (c *Coordinator) serveSeed() {
	fetchSeed.Serve(c.group, func(ctx context.Context, call group.Call, _ struct{}) (seed Seed, err error) {
		if err := call.Caller.NeedSuper("take a backup"); err != nil {
			return seed, err
		}
		err = c.read(ctx, func(r *registry) error {
			seed = Seed{r.authority, r.roster.clone()}
			return nil
		})
		return seed, err
	})
}

// Survey asks these nodes, all at once, for their word. Those that give none within
// the timeout are left out.
func Survey(ctx context.Context, t *peer.Transport, nodes []peer.Node, timeout time.Duration) (words []Word) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, node := range nodes {
		wg.Go(func() {
			if word, err := wordOf(ctx, t, node); err == nil {
				mu.Lock()
				defer mu.Unlock()
				words = append(words, word)
			}
		})
	}
	wg.Wait()
	return words
}

// NextEra returns the era for a restore, given what the nodes that are up have said.
// It refuses to pull the state from under a cluster that is working.
func NextEra(known Roster, words []Word, now time.Time) (group.Era, error) {
	last := known.Era.Incarnation
	for _, word := range words {
		if word.Led {
			return group.Era{}, fault.Conflict.Errorf(
				"the cluster still has a quorum (%s follows a coordinator), and a restore would discard its state: stop all nodes first", word.From)
		}
		last = max(last, word.Roster.Era.Incarnation)
	}
	return group.Era{Incarnation: last + 1, Began: now.UnixNano()}, nil
}
