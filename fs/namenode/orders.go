package namenode

import (
	"context"
	"slices"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

const (
	orderTimeout = 20 * time.Second
	// slowestRate, in bytes a second, is the pace below which a node counts as stuck.
	slowestRate = 2 << 20
)

// orders lists the blocks that each node is to work on.
type orders map[peer.ID][]*patient

func (o orders) add(node peer.ID, p *patient) {
	if list := o[node]; len(list) == 0 || list[len(list)-1] != p {
		o[node] = append(list, p)
	}
}

// verify has nodes read their replicas through, and returns the verdicts that are news.
func (m *mending) verify(ctx context.Context, readings orders) (news []namespace.Observe) {
	describe := func(_ peer.ID, p *patient) namespace.Block { return p.Block }
	damaged := map[peer.ID]int{}
	give(ctx, m, datanode.Verify, readings, describe, func(node peer.ID, p *patient, found namespace.Condition, err error) {
		switch {
		case err != nil:
			p.err = err
		case found == 0:
			p.err = fault.Unavailable.Errorf("node %s could not read its replica", node)
		case found != p.Condition(node):
			if news = append(news, p.observed(node, found)); found != namespace.Sound {
				damaged[node]++
			}
		}
	})
	for node, count := range damaged {
		m.Log.Warn("replicas are damaged or gone", "node", node, "count", count)
	}
	return news
}

// copy has nodes fetch blocks, each from the nearest holder, and calls made for those that did.
func (m *mending) copy(ctx context.Context, copies orders, made func(peer.ID, *patient)) {
	describe := func(to peer.ID, p *patient) namespace.Block {
		target, _ := m.book.Node(to)
		b := p.Block
		b.Nodes = placement.IDs(placement.Nearest(placement.Online(m.book, b), target, m.random))
		return b
	}
	give(ctx, m, datanode.Copy, copies, describe, func(node peer.ID, p *patient, failure *fault.Error, err error) {
		if failure != nil {
			err = failure
		}
		if err == nil {
			made(node, p)
		} else {
			p.err, p.avoid = err, append(slices.Clip(p.avoid), node)
		}
	})
}

// give sends all nodes their orders at once. Then it calls answered for each block
// of each, with the node's answer or the reason why there is none.
func give[Answer any](ctx context.Context, m *mending, method peer.Method[datanode.BlockOrder, []Answer], all orders,
	describe func(peer.ID, *patient) namespace.Block, answered func(peer.ID, *patient, Answer, error),
) {
	var calls sync.WaitGroup
	var replies []func()
	for node, patients := range all {
		if len(patients) == 0 {
			continue
		}
		order, timeout := datanode.BlockOrder{Fence: m.reign.Fence}, orderTimeout
		for _, p := range patients {
			order.Blocks = append(order.Blocks, describe(node, p))
			timeout += time.Duration(p.Length) * (time.Second / slowestRate)
		}
		var answers []Answer
		var err error
		calls.Go(func() { answers, err = ask(ctx, m.Transport, method, node, order, timeout) })
		replies = append(replies, func() {
			if err == nil && len(answers) != len(patients) {
				err = fault.Internal.Errorf("node %s answered for %d of %d blocks", node, len(answers), len(patients))
			}
			if err != nil {
				answers = make([]Answer, len(patients))
			}
			for i, p := range patients {
				answered(node, p, answers[i], err)
			}
		})
	}
	calls.Wait()
	for _, reply := range replies {
		reply()
	}
}

// ask gives up early on a node that goes down, so that a frozen one holds up nobody for long.
func ask[Req, Resp any](ctx context.Context, t *peer.Transport, m peer.Method[Req, Resp], to peer.ID, req Req, timeout time.Duration) (Resp, error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		t.Book().Await(ctx, func() bool {
			node, _ := t.Book().Node(to)
			return !node.Alive
		})
	})
	return m.Call(ctx, t, to, req)
}
