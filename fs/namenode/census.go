package namenode

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"bigc/consensus/group"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// Count takes a census, or returns one that is recent or still true.
const Count group.Query[struct{}, placement.Census] = "fs.count"

const (
	// censusRest keeps counting to a twentieth of one core, however often it is asked for.
	censusRest = 20
	// censusWait is how long a caller waits for a new census if there is an older one.
	censusWait = 200 * time.Millisecond
)

// censuses remembers the last census.
type censuses struct {
	last   atomic.Pointer[dated]
	taking singleflight.Group
}

type dated struct {
	placement.Census
	restedAt time.Time
	// These close once the namespace, or the nodes, have changed since it began.
	applied, changed <-chan struct{}
}

func (n *NameNode) count(ctx context.Context, _ group.Call, _ struct{}) (placement.Census, error) {
	last := n.censuses.last.Load()
	var impatient <-chan time.Time
	if last != nil && !closed(last.changed) {
		if !closed(last.applied) || time.Now().Before(last.restedAt) {
			return last.Census, nil
		}
		impatient = time.After(censusWait)
	}
	// It goes on if the caller gives up, or a large namespace would never be counted.
	taken := n.censuses.taking.DoChan("", func() (any, error) { return n.takeCensus(context.WithoutCancel(ctx)), nil })
	select {
	case result := <-taken:
		return result.Val.(placement.Census), nil
	case <-impatient:
		return last.Census, nil
	case <-ctx.Done():
		return placement.Census{}, ctx.Err()
	}
}

func (n *NameNode) takeCensus(ctx context.Context) placement.Census {
	c, began := &dated{applied: n.Group.Applied(), changed: n.book.Changed()}, time.Now()
	cluster := n.cluster()
	n.eachBlock(ctx, func(b namespace.Block) { cluster.Count(&c.Census, b) })
	if c.restedAt = time.Now().Add(censusRest * time.Since(began)); ctx.Err() == nil {
		n.censuses.last.Store(c)
	}
	return c.Census
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
