package coordinator

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

const (
	// watchRoster answers once the leader has a version above the one given.
	watchRoster = group.Query[uint64, Roster]("roster.watch")
	// rosterService sends whatever roster a node has, quorum or not.
	rosterService = "roster"

	askInterval = 2 * time.Second
)

func (c *Coordinator) serveRoster() {
	watchRoster.Serve(c.group, func(ctx context.Context, _ group.Call, version uint64) (Roster, error) {
		for {
			roster, changed := c.committed()
			if roster.Version > version {
				return roster, nil
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return Roster{}, ctx.Err()
			}
		}
	})
	c.Transport.Handle(rosterService, func(_ context.Context, _ peer.ID, conn net.Conn) {
		_, _ = conn.Write(state.Encode(c.Known()))
	})
}

// Known returns the latest roster that this node has heard of. Do not change it.
func (c *Coordinator) Known() Roster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known
}

// Latest is Known after asking the leader.
func (c *Coordinator) Latest(ctx context.Context) (Roster, error) {
	roster, err := watchRoster.Do(ctx, c.group, trust.System, 0)
	if err == nil {
		err = c.learn(roster)
	}
	return c.Known(), err
}

// Settled reports whether the groups have the voters that they should.
func (c *Coordinator) Settled(r Roster) bool { return sameMembers(planVoters(r, c.alive), r.reached()) }

func (c *Coordinator) follow(ctx context.Context) error {
	for ctx.Err() == nil {
		roster, err := watchRoster.Do(ctx, c.group, trust.System, c.Known().Version)
		if err != nil {
			peer.Pause(ctx, time.Second)
		} else if err := c.learn(roster); err != nil {
			return err
		}
	}
	return nil
}

// askAround is for a node that knows of no leader. It may have been away while all
// the voters were replaced, or have been removed, and any member can tell it so.
func (c *Coordinator) askAround(ctx context.Context) error {
	for peer.Pause(ctx, askInterval) {
		if c.group.Leader(ctx) != 0 {
			continue
		}
		others := c.Gossip.Alive()
		delete(others, c.Self.Node.ID)
		if len(others) == 0 {
			continue
		}
		other := slices.Collect(maps.Values(others))[rand.N(len(others))]
		if c.Transport.RemovedAt(ctx, other) {
			return ErrRemoved
		}
		if roster, err := c.rosterAt(ctx, other); err == nil {
			if err := c.learn(roster); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Coordinator) rosterAt(ctx context.Context, node peer.Node) (roster Roster, err error) {
	conn, err := c.Transport.DialAt(ctx, node, rosterService)
	if err != nil {
		return roster, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(askInterval))
	data, err := io.ReadAll(io.LimitReader(conn, peer.MaxFrame))
	if err != nil {
		return roster, err
	}
	return roster, state.Decode(data, &roster)
}

func (c *Coordinator) learn(roster Roster) (err error) {
	if slices.Contains(roster.Removed, c.Self.Node.ID) {
		return ErrRemoved
	}
	defer c.refresh()
	c.mu.Lock()
	defer c.mu.Unlock()
	if roster.Version <= c.known.Version {
		return nil
	}
	c.known = roster
	if err := c.SaveRoster(roster); err != nil {
		return fmt.Errorf("save the list of members: %w", err)
	}
	return nil
}

// refresh merges the roster with gossip. Gossip's address wins, since a node that
// has moved must be reachable before there can be a quorum to record the move.
func (c *Coordinator) refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	alive := c.Gossip.Alive()
	alive[c.Self.Node.ID] = c.Self.Node
	var nodes []peer.Node
	for _, m := range c.known.Members {
		node, was := m.Node, c.missing[m.Node.ID]
		if at, ok := alive[node.ID]; ok {
			node.IP, node.PortOffset, node.Alive = at.IP, at.PortOffset, true
			c.missing[node.ID] = absence{seen: true}
		} else if was.since.IsZero() {
			c.missing[node.ID] = absence{seen: was.seen, since: time.Now()}
		}
		if node.ID == c.Self.Node.ID {
			node.Rack = c.Self.Node.Rack
		}
		nodes = append(nodes, node)
	}
	c.Transport.Book().Set(nodes, c.known.Removed)
}

func (c *Coordinator) absences() map[peer.ID]absence {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.missing)
}

// greet keeps looking for the members that gossip does not have. Serf's own retries
// are half a minute apart, and know nothing of nodes from before a restart.
func (c *Coordinator) greet(ctx context.Context) {
	const atOnce = 3
	book := c.Transport.Book()
	for {
		var missing []peer.Node
		book.Await(ctx, func() bool {
			missing = slices.DeleteFunc(slices.Clone(book.Nodes()), func(n peer.Node) bool { return n.Alive })
			return len(missing) > 0
		})
		rand.Shuffle(len(missing), func(i, j int) { missing[i], missing[j] = missing[j], missing[i] })
		// Voters are the likeliest to be up, and to know the rest.
		slices.SortStableFunc(missing[min(1, len(missing)):], func(a, b peer.Node) int { return first(a.Voter, b.Voter) })
		var wg sync.WaitGroup
		for _, node := range missing[:min(atOnce, len(missing))] {
			wg.Go(func() { c.Gossip.Greet(node) })
		}
		if wg.Wait(); !peer.Pause(ctx, time.Second) {
			return
		}
	}
}
