package coordinator

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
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
	// wordService sends a Word. It needs no quorum, and crosses eras.
	wordService = "word"

	askInterval = time.Second
)

// Word is what one node knows of the cluster.
type Word struct {
	From   netip.Addr `cbor:"1,keyasint"`
	Roster Roster     `cbor:"2,keyasint"`
	// Led is set by a voter that follows a coordinator, or is one.
	Led bool `cbor:"3,keyasint,omitempty"`
}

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
	c.Transport.Handle(wordService, func(_ context.Context, _ peer.ID, conn net.Conn) {
		_, _ = conn.Write(state.Encode(Word{c.Self.Node.IP, c.Known(), c.group.Status().Leader != 0}))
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

// askAround is for a node that the leader's news cannot reach. It may have been away
// while all the voters were replaced, or been removed, or the cluster may have been
// restored. Any member can tell it so.
func (c *Coordinator) askAround(ctx context.Context) error {
	for peer.Pause(ctx, askInterval) {
		others := c.Gossip.After(c.Roster.Era.Incarnation)
		if len(others) == 0 && c.group.Leader(ctx) == 0 {
			alive := c.Gossip.Alive()
			delete(alive, c.Self.Node.ID)
			others = slices.Collect(maps.Values(alive))
		}
		if len(others) == 0 {
			continue
		}
		other := others[rand.N(len(others))]
		words := Survey(ctx, c.Transport, []peer.Node{other}, askInterval)
		if len(words) > 0 {
			if err := c.learn(words[0].Roster); err != nil {
				return err
			}
		} else if c.Transport.RemovedAt(ctx, other) {
			return ErrRemoved
		}
	}
	return nil
}

func wordOf(ctx context.Context, t *peer.Transport, node peer.Node) (word Word, err error) {
	conn, err := t.DialAt(ctx, node, wordService)
	if err != nil {
		return word, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	data, err := io.ReadAll(io.LimitReader(conn, peer.MaxFrame))
	if err == nil {
		err = state.Decode(data, &word)
	}
	return word, err
}

func (c *Coordinator) learn(roster Roster) error {
	defer c.refresh()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch era := c.known.Era; {
	case roster.Era != era && roster.Era.Incarnation == era.Incarnation:
		slog.Error("two nodes were restored apart, and each leads a cluster of its own: stop the voters of both, and restore again on one")
		return nil
	case roster.Version <= c.known.Version:
		return nil
	case slices.Contains(roster.Removed, c.Self.Node.ID):
		return ErrRemoved
	}
	c.known = roster
	if err := c.SaveRoster(roster); err != nil {
		return fmt.Errorf("save the list of members: %w", err)
	}
	if roster.Era != c.Roster.Era {
		return ErrRestored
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
	nodes := c.known.Nodes()
	if c.known.Member(c.Self.Node.ID) == nil {
		nodes = append(nodes, c.Self.Node)
	}
	for i := range nodes {
		node, was := &nodes[i], c.missing[nodes[i].ID]
		if at, ok := alive[node.ID]; ok {
			node.IP, node.PortOffset, node.Alive = at.IP, at.PortOffset, true
			c.missing[node.ID] = absence{seen: true}
		} else if was.since.IsZero() {
			c.missing[node.ID] = absence{seen: was.seen, since: time.Now()}
		}
		if node.ID == c.Self.Node.ID {
			node.Rack = c.Self.Node.Rack
		}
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
