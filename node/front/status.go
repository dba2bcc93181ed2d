package front

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"bigc/consensus/peer"
	"bigc/node/api"
)

// statusTimeout is how long a role may take to show its quorum before it counts as vacant.
const statusTimeout = time.Second

func (s *Server) status(ctx context.Context) api.Status {
	c := s.coordinator
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	disks := make(chan report, 1)
	go func() { disks <- s.failedDisks(ctx) }()
	// The roster comes first: once it shows the voters settled, the roles have moved too.
	quick, stop := context.WithTimeout(ctx, statusTimeout/2)
	roster, _ := c.Latest(quick)
	stop()
	holders := s.holders(ctx)

	status := api.Status{Cluster: c.Credentials.Pin.Cluster(), Node: c.Self.Node.IP.String(), Findings: []api.Finding{}}
	roles := map[string]string{}
	for _, n := range c.Transport.Book().Nodes() {
		m := roster.Member(n.ID)
		if m == nil {
			continue
		}
		node := api.Node{
			ID: n.ID.String(), Addr: n.IP.String(), Rack: n.Rack, Alive: n.Alive, Lost: n.Lost, Leaving: m.Leaving, Draining: m.Node.Draining,
			Voter: m.Node.Voter, Learner: m.Node.Learner, Gateway: n.Gateway, Version: m.Version, Roles: []string{},
			PortOffset: n.PortOffset,
		}
		for i, g := range c.Groups {
			if holders[i] == n.ID {
				node.Roles, roles[g.Name] = append(node.Roles, g.Name), node.Addr
			}
		}
		status.Nodes = append(status.Nodes, node)
	}
	s.weigh(ctx, status.Nodes)
	status.Roles = api.Roles{Coordinator: roles["coordinator"], NameNode: roles["namenode"], RM: roles["rm"]}
	settled := c.Settled(roster) && len(roster.Members)+len(roster.Removed) >= s.expected
	status.Healthy = len(roles) == len(c.Groups) && settled
	status.Findings = append(status.Findings, findings(status, len(roles) == len(c.Groups), settled)...)
	status.Findings = append(status.Findings, <-disks...)
	return status
}

// failedDisks leaves out a node that is slow to answer, which has other symptoms.
func (s *Server) failedDisks(ctx context.Context) (all report) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout/2)
	defer cancel()
	_, nodes := s.files.Usage(ctx)
	for _, n := range nodes {
		for _, d := range n.Disks {
			if d.Failure != "" {
				all.add("disk-failed", "mount or repair it, and restart the node; to put an empty disk in its place, first create a file named `adopt` on that",
					"%s: %s", n.Node.IP, d.Failure)
			}
		}
	}
	return all
}

// holders returns, for each group, the leader that a quorum follows, or 0.
func (s *Server) holders(ctx context.Context) []peer.ID {
	holders := make([]peer.ID, len(s.coordinator.Groups))
	var wg sync.WaitGroup
	for i, g := range s.coordinator.Groups {
		wg.Go(func() { holders[i], _ = g.Confirm(ctx) })
	}
	wg.Wait()
	return holders
}

type report []api.Finding

func (r *report) add(code, fix, problem string, args ...any) {
	*r = append(*r, api.Finding{Code: code, Problem: fmt.Sprintf(problem, args...), Fix: fix})
}

func findings(s api.Status, elected, settled bool) (all report) {
	add := all.add
	where := func(keep func(api.Node) bool) (addrs []string) {
		for _, n := range s.Nodes {
			if keep(n) {
				addrs = append(addrs, n.Addr)
			}
		}
		return addrs
	}
	voters := where(func(n api.Node) bool { return n.Voter })
	up := len(where(func(n api.Node) bool { return n.Voter && n.Alive }))
	switch {
	case !elected && 2*up <= len(voters):
		add("no-quorum", "start the voters that are down; if they are gone for good, see `bigc restore --help`",
			"only %d of %d voters are up, so nothing can be read or written", up, len(voters))
	case !elected:
		add("no-leader", "wait a few seconds; if it lasts, run `bigc doctor`", "a role has no holder that a quorum follows")
	case !settled:
		add("voters-changing", "wait: new voters are catching up", "the voters are being changed")
	case len(voters) > 1 && 2*(up-1) <= len(voters):
		add("no-spare-voter", "start the voters that are down, or join a new node", "one more voter going down would stop the cluster")
	}
	if down := where(func(n api.Node) bool { return !n.Alive && !n.Lost }); len(down) > 0 {
		add("node-down", "start it again, or wait for its work to go to others", "down: %s", some(down))
	}
	if lost := where(func(n api.Node) bool { return !n.Alive && n.Lost }); len(lost) > 0 {
		add("node-lost", "start it again, or forget it with `bigc node remove`", "lost: %s", some(lost))
	}
	if draining := where(func(n api.Node) bool { return n.Draining && !n.Drained() }); len(draining) > 0 {
		add("node-draining", "follow it with `bigc node drain`, or cancel it with --undo", "draining: %s", some(draining))
	}
	if drained := where(api.Node.Drained); len(drained) > 0 {
		add("node-drained", "take it out with `bigc node remove`, or back with `bigc node drain --undo`", "drained: %s", some(drained))
	}
	if learners := where(func(n api.Node) bool { return n.Learner }); settled && len(voters) == 1 && len(learners) > 0 {
		add("learner", "join a third node", "%s keeps a copy of the state but cannot take over from %s", learners[0], voters[0])
	}
	return all
}

func some(addrs []string) string {
	const most = 5
	if len(addrs) > most {
		addrs = append(slices.Clone(addrs[:most]), fmt.Sprintf("and %d more", len(addrs)-most))
	}
	return strings.Join(addrs, ", ")
}
