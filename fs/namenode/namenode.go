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
	"time"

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
	queue  *queue
	// rescan asks for a look at every block.
	rescan signal
	// full holds the ids of nodes without room.
	full sync.Map
	// trimmed has the time at which each surplus holding was condemned, until it is swept.
	trimmed sync.Map
	census  lastCensus
}

// Config is what a NameNode needs.
type Config struct {
	// Group replicates Namespace.
	Group     *group.Group
	Namespace *namespace.Namespace
	Transport *peer.Transport
	Log       *slog.Logger
	// LeaseTerm is how long a silent writer keeps its file. Zero means a minute.
	LeaseTerm time.Duration
}

// New registers the NameNode's calls with the group.
func New(c Config) *NameNode {
	c.LeaseTerm = cmp.Or(c.LeaseTerm, leaseTicks*RenewEvery)
	n := &NameNode{Config: c, book: c.Transport.Book(), queue: newQueue(), rescan: newSignal()}
	n.serve()
	return n
}

// Run plays the role whenever this node leads, until ctx ends.
func (n *NameNode) Run(ctx context.Context) {
	n.Group.Lead(ctx, func(ctx context.Context, r *group.Reign) {
		n.full.Clear()
		n.trimmed.Clear()
		var duties sync.WaitGroup
		for _, duty := range []func(context.Context, *group.Reign){n.expireLeases, n.watchNodes, n.sweep, n.heal} {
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

func (n *NameNode) block(id namespace.BlockID) (b namespace.Block, ok bool) {
	n.Group.View(func() { b, ok = n.Namespace.Block(id) })
	return b, ok
}

// eachBlock visits the blocks after one id, in order, until visit returns false.
// It holds the namespace still for only a page at a time.
func (n *NameNode) eachBlock(ctx context.Context, after namespace.BlockID, visit func(namespace.Block) bool) {
	for ctx.Err() == nil {
		var page []namespace.Block
		n.Group.View(func() { page = n.Namespace.Blocks(after, 1000) })
		if len(page) == 0 {
			return
		}
		for _, b := range page {
			if after = b.ID; !visit(b) {
				return
			}
		}
	}
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
