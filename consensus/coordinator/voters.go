package coordinator

import (
	"cmp"
	"slices"

	"bigc/consensus/group"
	"bigc/consensus/peer"
)

// voterCount follows the registered nodes, dead or alive: a cluster that shrank its
// quorum whenever nodes fell silent could end up as two clusters.
func voterCount(nodes int) int {
	switch {
	case nodes >= 5:
		return 5
	case nodes >= 3:
		return 3
	}
	return 1
}

// planVoters returns the next set of voters, one step on from the set that all
// groups have reached. A step grows or shrinks it by two, or swaps one voter.
func planVoters(r Roster, alive func(peer.ID) bool) group.Members {
	e := electorate{alive: alive}
	registered := 0
	for _, m := range r.Members {
		if !m.Node.Gateway && !m.Leaving {
			registered++
		}
		switch {
		case m.Node.Voter:
			e.voters = append(e.voters, m)
		case m.Node.Gateway || m.Leaving || m.Node.Lost || m.Level < r.Level:
		case m.Node.Learner || alive(m.Node.ID): // a learner is not dropped over a hiccup
			e.spares = append(e.spares, m)
		}
	}
	target := voterCount(registered)
	worst := slices.MinFunc(e.voters, e.keepOrder)
	switch {
	case len(e.voters) > target:
		e.demote()
		e.demote()
	case (worst.Leaving || worst.Node.Lost) && len(e.spares) > 0:
		e.demote()
		e.promote()
	case worst.Leaving && len(e.voters) >= 3: // there is no one to take its place
		e.demote()
		e.demote()
	case len(e.voters) < target && len(e.spares) >= 2:
		e.promote()
		e.promote()
	case alive(worst.Node.ID) && len(e.spares) > 0 && e.inRack(slices.MinFunc(e.spares, e.pickOrder))+1 < e.inRack(worst):
		e.demote()
		e.promote()
	}
	var plan group.Members
	for _, m := range e.voters {
		plan.Voters = append(plan.Voters, m.Node.ID)
	}
	slices.Sort(plan.Voters)
	// Two voters would be worse than one. A learner at least holds a second copy.
	if len(e.voters) == 1 && len(e.spares) > 0 {
		plan.Learners = []peer.ID{slices.MinFunc(e.spares, e.pickOrder).Node.ID}
	}
	return plan
}

type electorate struct {
	alive          func(peer.ID) bool
	voters, spares []Member
}

func (e *electorate) inRack(of Member) (voters int) {
	for _, m := range e.voters {
		if m.Node.Rack == of.Node.Rack {
			voters++
		}
	}
	return voters
}

// keepOrder puts first the voter that is least worth keeping.
func (e *electorate) keepOrder(a, b Member) int {
	return cmp.Or(
		first(a.Leaving, b.Leaving), first(a.Node.Lost, b.Node.Lost), first(!e.alive(a.Node.ID), !e.alive(b.Node.ID)),
		cmp.Compare(e.inRack(b), e.inRack(a)), cmp.Compare(a.Node.ID, b.Node.ID))
}

// pickOrder puts first the spare that would make the best voter.
func (e *electorate) pickOrder(a, b Member) int {
	return cmp.Or(
		first(e.alive(a.Node.ID), e.alive(b.Node.ID)), cmp.Compare(e.inRack(a), e.inRack(b)),
		first(a.Node.Learner, b.Node.Learner), cmp.Compare(a.Node.ID, b.Node.ID))
}

func (e *electorate) demote() {
	m := take(&e.voters, e.keepOrder)
	if !m.Leaving && !m.Node.Lost && e.alive(m.Node.ID) {
		e.spares = append(e.spares, m)
	}
}

func (e *electorate) promote() { e.voters = append(e.voters, take(&e.spares, e.pickOrder)) }

func take(from *[]Member, order func(a, b Member) int) Member {
	m := slices.MinFunc(*from, order)
	*from = slices.DeleteFunc(*from, func(other Member) bool { return other.Node.ID == m.Node.ID })
	return m
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// reached returns the members that all groups are known to have.
func (r *Roster) reached() (m group.Members) {
	for _, member := range r.Members {
		if member.Node.Voter {
			m.Voters = append(m.Voters, member.Node.ID)
		} else if member.Node.Learner {
			m.Learners = append(m.Learners, member.Node.ID)
		}
	}
	return m
}

func sameMembers(a, b group.Members) bool {
	return slices.Equal(a.Voters, b.Voters) && slices.Equal(a.Learners, b.Learners)
}

// spreadRoles picks one role, by its index in leaders, to move to a voter that has
// none. The first role, the coordinator that is asking, never moves.
func spreadRoles(leaders, voters []peer.ID) (role int, to peer.ID) {
	idle := slices.IndexFunc(voters, func(id peer.ID) bool { return !slices.Contains(leaders, id) })
	for role := len(leaders) - 1; role > 0 && idle >= 0; role-- {
		if leaders[role] != 0 && slices.Contains(leaders[:role], leaders[role]) {
			return role, voters[idle]
		}
	}
	return 0, 0
}
