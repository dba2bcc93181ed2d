package client

import (
	"context"
	"sync"
	"time"

	"bigc/consensus/peer"
	"bigc/fs/datanode"
)

// NodeUsage is one DataNode's space. That of a node that did not answer is zero.
type NodeUsage struct {
	Node     peer.Node
	Answered bool
	datanode.Usage
}

// measureTimeout keeps a frozen node from holding up the answer.
const measureTimeout = 2 * time.Second

// Usage asks every DataNode for its space now, and adds up the answers.
func (c *Client) Usage(ctx context.Context) (total datanode.Usage, nodes []NodeUsage) {
	for _, n := range c.transport.Book().Nodes() {
		if !n.Gateway {
			nodes = append(nodes, NodeUsage{Node: n})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for i := range nodes {
		if n := &nodes[i]; n.Node.Alive {
			calls.Go(func() {
				usage, err := datanode.Measure.Call(ctx, c.transport, n.Node.ID, struct{}{})
				n.Usage, n.Answered = usage, err == nil
			})
		}
	}
	calls.Wait()
	for _, n := range nodes {
		total.Capacity, total.Free, total.Used = total.Capacity+n.Capacity, total.Free+n.Free, total.Used+n.Used
	}
	return total, nodes
}
