package namenode

import (
	"context"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// gossipLag is how long a writer waits for nodes that may be back already.
const gossipLag = 3 * time.Second

// minimum is how many replicas a block needs before its file may be closed.
func (n *NameNode) minimum(replication int) int {
	return max(1, min(2, placement.Attainable(n.book, replication)))
}

func (n *NameNode) choosePipeline(writer peer.ID, replication int, p Progress) (chosen []peer.ID, _ error) {
	cluster, need := n.cluster(), n.minimum(replication)
	if p.Near != nil {
		writer = *p.Near
	}
	for _, shunned := range [][]peer.ID{slices.Concat(p.Failed, p.Avoid), p.Failed} {
		if chosen = cluster.Choose(placement.Request{Add: replication, Except: shunned, Writer: writer}, newRandom()); len(chosen) >= need {
			return chosen, nil
		}
	}
	if cluster.AnyFull() {
		return nil, fault.NoSpace.Errorf("no space left: a block needs %d nodes with room and there are %d: delete files, or add a node (`bigc doctor` names the disks)", need, len(chosen))
	}
	return nil, fault.NoDataNodes.Errorf("a block needs %d working nodes and there are %d: see `bigc status`", need, len(chosen))
}

// topUp copies a sealed block until it has the minimum of replicas, and reports whether
// it has. A node counts towards the minimum a moment before it can take a copy, so this
// keeps trying for a while.
func (n *NameNode) topUp(ctx context.Context, r *group.Reign, id namespace.BlockID, avoid []peer.ID, minimum int) bool {
	j := job{block: id, avoid: avoid}
	for end := time.Now().Add(gossipLag); ; {
		m, err := n.beginMending(ctx, r, []job{j})
		if err != nil {
			return false
		}
		m.replicate(ctx)
		m.unlock()
		p := m.patients[0]
		if j = p.job; p.ID == 0 || len(p.Nodes) >= minimum {
			return true
		}
		if time.Now().After(end) || !peer.Pause(ctx, gossipLag/20) {
			n.Log.Warn("could not copy a block for a closing file", "block", id, "error", p.err)
			return false
		}
	}
}
