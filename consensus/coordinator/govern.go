package coordinator

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
)

// A move of the groups is looked at again this often, in case the plan has changed.
const moveTimeout = 2 * time.Second

// govern is the leader's work: it declares nodes lost, moves all groups to the
// planned voters, and spreads the roles over them.
func (c *Coordinator) govern(ctx context.Context, reign *group.Reign) {
	for ticker := time.Tick(time.Second); ctx.Err() == nil; {
		gossip := c.Transport.Book().Changed()
		roster, changed := c.committed()
		if next := c.decide(ctx, reign, roster); next != nil {
			if _, err := reign.Commit(ctx, next.encode()); err == nil {
				announce(roster, *next)
			}
			continue
		}
		c.spread(ctx, roster.Want.Voters)
		select {
		case <-changed:
		case <-gossip:
		case <-ticker:
		case <-ctx.Done():
		}
	}
}

func (c *Coordinator) decide(ctx context.Context, reign *group.Reign, roster Roster) *change {
	if verdicts := judge(roster, c.absences(), reign.Since, time.Now(), c.LostAfter); len(verdicts) > 0 {
		return &change{Lost: verdicts}
	}
	plan := planVoters(roster, c.alive)
	if !sameMembers(plan, roster.Want) {
		return &change{Want: &plan}
	}
	// The roster alone cannot tell: a plan may have been dropped after some groups moved.
	moved := func(g *group.Group) bool {
		s := g.Status()
		return sameMembers(plan, group.Members{Voters: s.Voters, Learners: s.Learners})
	}
	if sameMembers(plan, roster.reached()) && !slices.ContainsFunc(c.Groups, func(g *group.Group) bool { return !moved(g) }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	// The coordinator's own group goes last, as moving it can end this reign.
	for _, g := range slices.Backward(c.Groups) {
		if g.Configure(ctx, plan) != nil {
			return nil
		}
	}
	// Whoever waited for the voters should not then see the roles move.
	for spreading := true; spreading; {
		spreading = c.spread(ctx, plan.Voters) && peer.Pause(ctx, 10*time.Millisecond)
	}
	if sameMembers(plan, roster.reached()) {
		return nil
	}
	return &change{Settled: &plan}
}

// spread tries to move one role off a voter that holds two, and reports whether to try again.
func (c *Coordinator) spread(ctx context.Context, voters []peer.ID) bool {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	var leaders []peer.ID
	for _, g := range c.Groups {
		leaders = append(leaders, g.Status().Leader)
	}
	if slices.Contains(leaders, 0) {
		return ctx.Err() == nil // an election is under way, most likely for the last move
	}
	role, to := spreadRoles(leaders, slices.DeleteFunc(slices.Clone(voters), func(id peer.ID) bool { return !c.alive(id) }))
	if to == 0 {
		return false
	}
	return c.Groups[role].Transfer(ctx, to) == nil
}

func (c *Coordinator) alive(id peer.ID) bool {
	node, _ := c.Transport.Book().Node(id)
	return node.Alive
}

func announce(before Roster, c change) {
	for id, lost := range c.Lost {
		if node := before.Member(id).Node; lost {
			slog.Warn("a node is lost: its blocks, tasks and vote will go to others", "node", node.IP, "id", id)
		} else {
			slog.Info("a lost node is back", "node", node.IP, "id", id)
		}
	}
	if c.Settled != nil {
		var voters []string
		for _, id := range c.Settled.Voters {
			voters = append(voters, before.Member(id).Node.IP.String())
		}
		slog.Info("the voters changed", "voters", voters, "learners", len(c.Settled.Learners))
	}
}
