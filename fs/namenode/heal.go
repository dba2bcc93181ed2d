package namenode

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

const (
	// repairers bounds the repairs under way; each DataNode bounds its own rate.
	repairers  = 16
	retryAfter = time.Second
)

// heal looks at every block when the reign starts and when the nodes change, and
// keeps the repairers supplied.
func (n *NameNode) heal(ctx context.Context, r *group.Reign) {
	var workers sync.WaitGroup
	defer workers.Wait()
	complain := &rate.Sometimes{Interval: time.Minute}
	for range repairers {
		workers.Go(func() { n.work(ctx, r, complain) })
	}
	retry := time.NewTicker(retryAfter)
	defer retry.Stop()
	n.rescan.raise()
	for {
		select {
		case <-ctx.Done():
			return
		case <-retry.C:
			n.queue.resume()
		case <-n.rescan:
			n.eachBlock(ctx, 0, func(b namespace.Block) bool {
				n.consider(b)
				return true
			})
		}
	}
}

func (n *NameNode) work(ctx context.Context, r *group.Reign, complain *rate.Sometimes) {
	for ctx.Err() == nil {
		j, ok := n.queue.take()
		if !ok {
			select {
			case <-n.queue.ready:
			case <-ctx.Done():
			}
			continue
		}
		err := n.repair(ctx, r, j)
		if err == nil || ctx.Err() != nil {
			continue
		}
		n.queue.postpone(j)
		if !errors.Is(err, errUnsealed) {
			complain.Do(func() { n.Log.Warn("a repair failed and will be tried again", "block", j.block, "error", err) })
		}
	}
}

// review queues a block if it needs repair.
func (n *NameNode) review(id namespace.BlockID) {
	if b, ok := n.block(id); ok {
		n.consider(b)
	}
}

func (n *NameNode) consider(b namespace.Block) {
	if urgency := placement.Assess(n.book, b).Urgency(n.usable); urgency != placement.Fine {
		n.queue.add(job{block: b.ID, urgency: urgency})
	}
}

// suspect has a node's replica verified. If it is bad, that leaves one fewer.
func (n *NameNode) suspect(id namespace.BlockID, node peer.ID) {
	n.queue.add(job{block: id, urgency: placement.Short, suspects: []peer.ID{node}})
}

func (n *NameNode) soleReplicas(ctx context.Context, _ group.Call, node peer.ID) (count int, _ error) {
	if err := n.Group.Sync(ctx); err != nil {
		return 0, err
	}
	n.eachBlock(ctx, 0, func(b namespace.Block) bool {
		elsewhere := func(other peer.Node) bool { return other.ID != node }
		if b.Sealed() && b.Condition(node) == namespace.Sound && !slices.ContainsFunc(placement.Assess(n.book, b).Online, elsewhere) {
			count++
		}
		return true
	})
	return count, ctx.Err()
}
