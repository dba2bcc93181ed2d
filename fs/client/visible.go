package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/datanode"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

var errDoubtful = errors.New("the replica may be short")

// Visible asks a block's pipeline how much of it may be read. The first node that is
// sure decides. If none is, the longest replica does, of those that answer in good time.
func (c *Client) Visible(ctx context.Context, b namespace.Block) (int64, error) {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	var mu sync.Mutex
	var doubtful []int64
	var absent int
	length, err := hedged[int64]{pace: &c.paces.length, try: func(ctx context.Context, node peer.ID) (int64, error) {
		ctx, cancel := context.WithTimeout(ctx, transfer.Patience(1))
		defer cancel()
		extent, err := datanode.Visible.Call(ctx, c.transport, node, b.Replica())
		mu.Lock()
		defer mu.Unlock()
		if errors.Is(err, fault.NotFound) {
			absent++
		} else if err == nil && extent.Doubtful {
			doubtful, err = append(doubtful, extent.Length), errDoubtful
			time.AfterFunc(2*maxHedge, enough)
		}
		return extent.Length, err
	}}.ask(ctx, c, c.sources(b))
	mu.Lock()
	defer mu.Unlock()
	if err != nil && len(doubtful) > 0 {
		length, err = slices.Max(doubtful), nil
	} else if err != nil && b.Known == 0 && absent == len(b.Nodes) {
		return 0, nil // its writer has yet to send the first packet
	}
	return max(length, b.Known), err
}

// VisibleByID is Visible for the holder of a token, whose block may have been sealed since.
func (c *Client) VisibleByID(ctx context.Context, id namespace.BlockID) (int64, error) {
	b, err := namenode.Locate.Do(ctx, c.group, trust.System, id)
	if err != nil || b.Sealed() {
		return b.Length, err
	}
	return c.Visible(ctx, b)
}
