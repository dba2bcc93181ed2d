package client

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// pace learns how long one kind of read takes, as TCP learns its round trips.
type pace struct {
	mu              sync.Mutex
	mean, deviation time.Duration
}

// A second replica is asked after a wait within these bounds. The lower keeps a busy
// node, whose reads are all late, from doubling its work.
const (
	minHedge = 50 * time.Millisecond
	maxHedge = time.Second
)

func (p *pace) observe(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deviation += ((took - p.mean).Abs() - p.deviation) / 4
	p.mean += (took - p.mean) / 8
}

func (p *pace) wait() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(max(2*p.mean+4*p.deviation, minHedge), maxHedge)
}

// hedged is a read that any of several nodes can serve.
type hedged[T any] struct {
	pace *pace
	// try is cut short through its context once another has succeeded.
	try func(context.Context, peer.ID) (T, error)
	// spare, if set, takes a result that came too late.
	spare func(T)
}

// ask tries the nodes in order, and returns the first result. A node is asked as soon
// as the one before it has failed or is late; one that is late may still win.
func (h hedged[T]) ask(ctx context.Context, c *Client, nodes []peer.ID) (none T, _ error) {
	type outcome struct {
		node  peer.ID
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	var running []peer.ID
	failure := fault.Unavailable.Errorf("no node has it")
	wait := h.pace.wait()
	late := time.NewTimer(wait)
	defer late.Stop()
	for len(nodes)+len(running) > 0 {
		if len(nodes) > 0 {
			node, began := nodes[0], time.Now()
			nodes, running = nodes[1:], append(running, node)
			late.Reset(wait)
			go func() {
				value, err := h.try(ctx, node)
				if err == nil {
					h.pace.observe(time.Since(began))
				} else if ctx.Err() == nil {
					c.silent.failed(node, began)
				}
				select {
				case outcomes <- outcome{node, value, err}:
				case <-ctx.Done():
					if err == nil && h.spare != nil {
						h.spare(value)
					}
				}
			}()
		}
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-late.C:
		case o := <-outcomes:
			i := slices.Index(running, o.node)
			if o.err == nil {
				// Those that it overtook are passed over for a while, so that waiting
				// for them takes a twentieth of the time at most.
				for _, node := range running[:i] {
					c.slow.shun(node, 20*wait)
				}
				return o.value, nil
			}
			running, failure = slices.Delete(running, i, i+1), o.err
		}
	}
	return none, failure
}

// sources returns the nodes that hold a block, the most promising first.
func (c *Client) sources(b namespace.Block) []peer.ID {
	online := placement.Online(c.transport.Book(), b)
	nearest := placement.IDs(placement.Nearest(online, c.transport.Self(), rand.New(rand.NewPCG(rand.Uint64(), 0))))
	doubtful := append(c.silent.list(), c.slow.list()...)
	sources := slices.DeleteFunc(slices.Clone(nearest), func(id peer.ID) bool { return slices.Contains(doubtful, id) })
	for _, id := range slices.Concat(nearest, b.Nodes) {
		if !slices.Contains(sources, id) {
			sources = append(sources, id)
		}
	}
	return sources
}
