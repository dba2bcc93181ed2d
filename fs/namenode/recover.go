package namenode

import (
	"context"
	"fmt"
	"slices"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
)

// settle makes one attempt to close a file that is being recovered, and reports
// whether it no longer is. Callers that ask at once share the attempt.
func (n *NameNode) settle(ctx context.Context, r *group.Reign, file namespace.FileID) (closed bool) {
	attempt := n.recoveries.DoChan(fmt.Sprint(r.Fence, file), func() (any, error) {
		// The DataNodes' calls have their own time limits, and commits end with the reign.
		err := n.recover(context.WithoutCancel(ctx), r, file)
		if err != nil {
			n.Log.Warn("a file could not be recovered, and will be tried again", "file", file, "error", err)
		}
		return nil, err
	})
	select {
	case <-attempt:
	case <-ctx.Done():
	}
	n.Group.View(func() {
		_, recovering := n.Namespace.Recovery(file)
		closed = !recovering
	})
	return closed
}

func (n *NameNode) recover(ctx context.Context, r *group.Reign, file namespace.FileID) (err error) {
	var todo namespace.Recovery
	var ok bool
	if n.Group.View(func() { todo, ok = n.Namespace.Recovery(file) }); !ok {
		return nil
	}
	// If all who had the block have left the cluster, it is closed as a missing one.
	done := namespace.Recovered{File: file, Length: todo.Block.Known}
	if done.Stamp, err = n.stamps.draw(ctx, r); err != nil {
		return err
	}
	for _, nodes := range n.witnesses(todo) {
		settled, err := datanode.Recover(ctx, n.Transport, datanode.Recovery{
			Fence: r.Fence, Replica: namespace.Replica{Block: todo.Block.ID, Stamp: todo.Since}, NewStamp: done.Stamp,
			Nodes: nodes, Length: todo.Had, Flushed: todo.Flushed, Truncate: todo.Truncate,
		})
		if err != nil {
			return err
		}
		if done.Length, done.Nodes = settled.Length, settled.Nodes; done.Length > 0 || todo.Flushed == 0 {
			break
		}
	}
	return commit(ctx, r, command{Recovered: &done})
}

// witnesses returns the nodes to ask about a block, in groups that are asked in turn.
//
// Each node of the pipeline has every acknowledged byte, so a lost one is waited for only
// if no other has the block. Those that the pipeline left behind may lack some, and come last.
func (n *NameNode) witnesses(todo namespace.Recovery) [][]peer.ID {
	var present, lost []peer.ID
	for _, id := range slices.DeleteFunc(todo.Block.Nodes, n.book.Removed) {
		if node, _ := n.book.Node(id); node.Lost && !node.Alive {
			lost = append(lost, id)
		} else {
			present = append(present, id)
		}
	}
	groups := [][]peer.ID{present, lost, slices.DeleteFunc(todo.Left, n.book.Removed)}
	return slices.DeleteFunc(groups, func(nodes []peer.ID) bool { return len(nodes) == 0 })
}
