// Package coordinator is the role that knows who is in the cluster, and that runs
// the znode tree. Both are the state of one Raft group.
//
// Its leader admits nodes, keeps tokens, declares nodes lost, and chooses the voters
// of all three groups. Every node follows the Roster, and merges it with gossip into
// the peer.Book from which the rest of the node learns about its peers.
package coordinator

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/gossip"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
)

// Config is what the coordinator needs of its node.
type Config struct {
	Self        Member
	Transport   *peer.Transport
	Credentials *trust.Credentials
	Gossip      *gossip.Gossip
	Machine     *Machine
	// Groups are all that share the voters. The first is the coordinator's own.
	Groups []*group.Group
	// LostAfter is how long a node may be down before its work goes to others.
	LostAfter time.Duration

	// Roster is the last one that was passed to SaveRoster. With it a node finds the
	// others after a restart, even while there is no quorum.
	Roster     Roster
	SaveRoster func(Roster) error
	SaveGrant  func(trust.Grant) error
}

// Coordinator is one node's part in the role.
type Coordinator struct {
	Config
	group   *group.Group
	checked sync.Map // trust.TokenHash -> checkedToken

	mu      sync.Mutex
	known   Roster
	missing map[peer.ID]absence
}

// New serves the role's calls, and fills the transport's book from cfg.Roster.
func New(cfg Config) *Coordinator {
	c := &Coordinator{Config: cfg, group: cfg.Groups[0], known: cfg.Roster, missing: map[peer.ID]absence{}}
	c.refresh()
	c.serveTokens()
	c.serveMembers()
	c.serveRoster()
	c.serveSeed()
	return c
}

// Run does the role's work until ctx ends, or until this node is removed.
func (c *Coordinator) Run(ctx context.Context) error {
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error { c.Gossip.Run(ctx, c.refresh); return nil })
	work.Go(func() error { c.greet(ctx); return nil })
	work.Go(func() error { c.group.Lead(ctx, c.govern); return nil })
	work.Go(func() error { return c.follow(ctx) })
	work.Go(func() error { return c.askAround(ctx) })
	work.Go(func() error { return c.register(ctx) })
	work.Go(func() error { return c.renew(ctx) })
	return work.Wait()
}

// committed returns the local replica's roster, and a channel that closes when the
// registry next changes.
func (c *Coordinator) committed() (roster Roster, changed <-chan struct{}) {
	c.group.View(func() { roster, changed = c.Machine.registry.roster.clone(), c.Machine.changed })
	return roster, changed
}

// read looks at the registry after a read barrier.
func (c *Coordinator) read(ctx context.Context, look func(*registry) error) error {
	err := c.group.Sync(ctx)
	if err == nil {
		c.group.View(func() { err = look(&c.Machine.registry) })
	}
	return err
}
