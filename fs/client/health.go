package client

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/namenode"
	"bigc/fs/placement"
)

// CheckDispensable fails if some block could not be read without the node.
func (c *Client) CheckDispensable(ctx context.Context, node peer.ID) error {
	count, err := namenode.SoleReplicas.Do(ctx, c.group, trust.System, node)
	if err == nil && count > 0 {
		return fault.Conflict.Errorf("no other node that is up has %d of this node's blocks: "+
			"move them with `bigc node drain`, or use --force to lose them", count)
	}
	return err
}

// CheckDrainable fails if the other nodes cannot take over the node's blocks.
func (c *Client) CheckDrainable(ctx context.Context, node peer.ID) error {
	_, err := namenode.Drainable.Do(ctx, c.group, trust.System, node)
	return err
}

// Census counts the blocks by their health and by their nodes.
func (c *Client) Census(ctx context.Context) (placement.Census, error) {
	return namenode.Count.Do(ctx, c.group, trust.System, struct{}{})
}
