package namenode

import (
	"context"
	"slices"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
)

// Purge counts the replicas that a restore left without a file, on the nodes that
// are up. If its argument is true they are deleted too.
const Purge group.Query[bool, int] = "fs.purge"

func (n *NameNode) purge(ctx context.Context, c group.Call, destroy bool) (count int, _ error) {
	if err := c.Caller.NeedSuper("purge replicas"); err != nil {
		return 0, err
	}
	for _, node := range n.book.Nodes() {
		if node.Alive && !node.Gateway {
			found, err := n.purgeNode(ctx, c.Reign, node.ID, destroy)
			if count += found; err != nil {
				return count, err
			}
		}
	}
	return count, nil
}

func (n *NameNode) purgeNode(ctx context.Context, r *group.Reign, node peer.ID, destroy bool) (count int, _ error) {
	for after := namespace.BlockID(0); ; {
		page, err := ask(ctx, n.Transport, datanode.Inventory, node, after, orderTimeout)
		if err != nil || len(page) == 0 {
			return count, err
		}
		after = page[len(page)-1].Block
		n.Group.View(func() {
			page = slices.DeleteFunc(page, func(replica namespace.Replica) bool { return !n.Namespace.Foreign(r.Fence.Incarnation, replica) })
		})
		if count += len(page); destroy && len(page) > 0 {
			if err := commit(ctx, r, command{Discard: &namespace.Discard{Node: node, Replicas: page, Foreign: true}}); err != nil {
				return count, err
			}
		}
	}
}
