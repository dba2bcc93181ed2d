package namenode

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
)

// audits is the set of nodes that are due for one.
type audits struct {
	due   sync.Map
	added signal
}

func (a *audits) add(node peer.ID) {
	a.due.Store(node, nil)
	a.added.raise()
}

// audit compares what nodes hold with what the namespace lists. All that are due
// share one pass over the blocks, as they do when a reign begins.
func (h *healer) audit(ctx context.Context) {
	for {
		select {
		case <-h.audits.added:
		case <-ctx.Done():
			return
		}
		peer.Pause(ctx, logPause)
		ledgers := map[peer.ID]*inventory{}
		for node := range h.audits.due.Range {
			h.audits.due.Delete(node)
			ledgers[node.(peer.ID)] = &inventory{node: node.(peer.ID)}
		}
		h.eachPage(ctx, func(page []namespace.Block) { h.auditPage(ctx, ledgers, page, page[len(page)-1].ID) })
		h.auditPage(ctx, ledgers, nil, math.MaxUint64)
	}
}

// auditPage takes the blocks up to an id. A node that fails drops out, to be audited again.
func (h *healer) auditPage(ctx context.Context, ledgers map[peer.ID]*inventory, page []namespace.Block, upTo namespace.BlockID) {
	listed := map[peer.ID][]*namespace.Block{}
	for i := range page {
		for _, nodes := range [][]peer.ID{page[i].Nodes, page[i].Corrupt} {
			for _, node := range nodes {
				if ledgers[node] != nil {
					listed[node] = append(listed[node], &page[i])
				}
			}
		}
	}
	maps.DeleteFunc(ledgers, func(node peer.ID, held *inventory) bool {
		err := h.compare(ctx, held, listed[node], upTo)
		if up, _ := h.book.Node(node); err != nil && up.Alive {
			time.AfterFunc(retryAfter, func() { h.audits.add(node) })
		}
		return err != nil
	})
}

// compare walks a node's replicas beside the blocks that list it. Both change as it
// runs, so a difference is only grounds for a closer look.
func (h *healer) compare(ctx context.Context, held *inventory, listed []*namespace.Block, upTo namespace.BlockID) error {
	var absent []job
	var unlisted []namespace.Replica
	for {
		r, ok, err := held.next(ctx, h.Transport, upTo)
		if err != nil {
			return err
		}
		for ; len(listed) > 0 && (!ok || listed[0].ID < r.Block); listed = listed[1:] {
			if listed[0].Sealed() {
				absent = append(absent, doubt(namespace.Block{}, namespace.Replica{Block: listed[0].ID}, held.node))
			}
		}
		matches := false
		if len(listed) > 0 && listed[0].ID == r.Block {
			matches, listed = listed[0].Stamp == r.Stamp, listed[1:]
		}
		if ok && !matches {
			unlisted = append(unlisted, r)
		}
		if !ok || len(unlisted) == pageSize {
			if err := h.investigate(ctx, held.node, unlisted); err != nil {
				return err
			}
			unlisted = nil
		}
		if !ok {
			h.queue.put(ctx, absent...)
			return ctx.Err()
		}
	}
}

// investigate takes replicas that the namespace did not expect. Those of a block that
// exists are verified, and the rest are left to Discard, which knows an orphan from
// what a restore has forgotten.
func (h *healer) investigate(ctx context.Context, node peer.ID, replicas []namespace.Replica) error {
	if len(replicas) == 0 {
		return nil
	}
	var doubts []job
	h.Group.View(func() {
		replicas = slices.DeleteFunc(replicas, func(r namespace.Replica) bool {
			b, exists := h.Namespace.Block(r.Block)
			condemned := h.Namespace.Covers(node, r)
			if exists && !condemned && (b.Sealed() || !b.Lists(node)) {
				doubts = append(doubts, doubt(b, r, node))
			}
			return exists || condemned || h.Namespace.Foreign(h.reign.Fence.Incarnation, r)
		})
	})
	if h.queue.put(ctx, doubts...); len(replicas) == 0 {
		return nil
	}
	return commit(ctx, h.reign, command{Discard: &namespace.Discard{Node: node, Replicas: replicas}})
}

// inventory reads a node's replicas in order, a page at a time.
type inventory struct {
	node  peer.ID
	page  []namespace.Replica
	after namespace.BlockID
	ended bool
}

// next returns the next replica, unless its block follows upTo.
func (v *inventory) next(ctx context.Context, t *peer.Transport, upTo namespace.BlockID) (r namespace.Replica, ok bool, err error) {
	if len(v.page) == 0 && !v.ended {
		if v.page, err = ask(ctx, t, datanode.Inventory, v.node, v.after, orderTimeout); err != nil {
			return r, false, err
		}
		v.ended = len(v.page) == 0
	}
	if v.ended || v.page[0].Block > upTo {
		return r, false, nil
	}
	r, v.page, v.after = v.page[0], v.page[1:], v.page[0].Block
	return r, true, nil
}
