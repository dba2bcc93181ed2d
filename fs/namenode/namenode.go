// Package namenode is the role that the leader of the file system's group plays.
// It answers clients, places blocks, ends the leases of silent writers, and
// steers the DataNodes until the replicas on disk match the namespace.
//
// All that it knows beyond the namespace is a hint that the next leader can do
// without: there is no safe mode, and nothing is deleted before it is committed.
package namenode

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/namespace"
)

// NameNode is the role. Every node has one, which acts while the node leads.
type NameNode struct {
	Config
	book   *peer.Book
	leases leases
	stamps stamps
	// recoveries keeps to one at a time for each file.
	recoveries singleflight.Group
	// healer is set while this node leads.
	healer atomic.Pointer[healer]
	locks  blockLocks
	// rooms has each DataNode's placement.Room, by id.
	rooms    sync.Map
	censuses censuses
}

// Config is what a NameNode needs.
type Config struct {
	// Group replicates Namespace.
	Group     *group.Group
	Namespace *namespace.Namespace
	Transport *peer.Transport
	Log       *slog.Logger
	// LeaseTerm is the soft limit of a lease. Zero means a minute.
	LeaseTerm time.Duration
}

// New registers the NameNode's calls with the group.
func New(c Config) *NameNode {
	c.LeaseTerm = cmp.Or(c.LeaseTerm, leaseTicks*RenewEvery)
	n := &NameNode{Config: c, book: c.Transport.Book()}
	n.serve()
	return n
}

// Run plays the role whenever this node leads, until ctx ends.
func (n *NameNode) Run(ctx context.Context) {
	n.Group.Lead(ctx, func(ctx context.Context, r *group.Reign) {
		var duties sync.WaitGroup
		for _, duty := range []func(context.Context, *group.Reign){n.expireLeases, n.reap, n.emptyTrash, n.heal} {
			duties.Go(func() { duty(ctx, r) })
		}
		duties.Wait()
	})
}

func commit(ctx context.Context, r *group.Reign, c namespace.Command) error {
	c.Caller = trust.System
	_, err := r.Commit(ctx, state.Encode(c))
	return err
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }
