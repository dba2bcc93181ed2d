package namenode

import (
	"context"
	"sync"
	"time"

	"bigc/consensus/group"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// Census counts blocks by their health, for monitoring.
type Census struct {
	Blocks int `cbor:"1,keyasint,omitempty"`
	// Missing blocks have no sound replica on a node that is up.
	Missing int `cbor:"2,keyasint,omitempty"`
	// Short blocks have some, and fewer than the cluster could give them.
	Short int `cbor:"3,keyasint,omitempty"`
}

// Count takes a census, or returns a recent one.
const Count group.Query[struct{}, Census] = "fs.count"

// censusRest keeps counting to a hundredth of the leader's time, however often it is asked.
const censusRest = 100

type lastCensus struct {
	sync.Mutex
	Census
	staleAt time.Time
}

func (n *NameNode) count(ctx context.Context, _ group.Call, _ struct{}) (Census, error) {
	last := &n.census
	last.Lock()
	defer last.Unlock()
	began := time.Now()
	if began.Before(last.staleAt) {
		return last.Census, nil
	}
	var c Census
	// It goes on if the caller gives up, or a large namespace would never be counted.
	n.eachBlock(context.WithoutCancel(ctx), 0, func(b namespace.Block) bool {
		if b.Sealed() {
			c.Blocks++
			if online := len(placement.Assess(n.book, b).Online); online == 0 {
				c.Missing++
			} else if online < placement.Attainable(n.book, b.Replication) {
				c.Short++
			}
		}
		return true
	})
	last.Census, last.staleAt = c, time.Now().Add(censusRest*time.Since(began))
	return c, nil
}
