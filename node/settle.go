package node

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"

	"bigc/consensus/peer"
)

// Work is measured by what it allocates. A node is quiet if it does less than
// burstBytes of it in a settleInterval.
const (
	settleInterval = 30 * time.Second
	burstBytes     = 16 << 20
)

// settle gives memory back once work has stopped. Left alone, each group would hold
// its log until more writes brought a checkpoint, and Go would keep as much again spare.
func (n *Node) settle(ctx context.Context) error {
	var settled uint64
	for before := allocated(); peer.Pause(ctx, settleInterval); before = allocated() {
		if now := allocated(); now-before >= burstBytes || now-settled < burstBytes {
			continue
		}
		for _, g := range n.groups {
			g.Trim()
		}
		peer.Pause(ctx, settleInterval) // for the checkpoints
		settled = allocated()
		runtime.GC() // pooled buffers outlive one collection
		debug.FreeOSMemory()
	}
	return nil
}

func allocated() uint64 { return heapMetric("/gc/heap/allocs:bytes") }
