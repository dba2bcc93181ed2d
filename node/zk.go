package node

import (
	"context"

	"bigc/consensus/coordinator"
	"bigc/consensus/group"
	"bigc/consensus/zookeeper"
)

func (n *Node) wireTree(tree *coordinator.Tree, g *group.Group) error {
	tree.Attach(g, n.transport)
	n.front.ServeTree(tree)
	server := zookeeper.NewServer(tree, n.transport, n.gate.Identify)
	n.spawn(func(ctx context.Context) error { tree.Run(ctx); return nil })
	n.spawn(func(ctx context.Context) error { server.Serve(ctx, n.ports[zookeeper.Port]); return nil })
	return nil
}
