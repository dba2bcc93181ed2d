package namenode

import (
	"context"
	"errors"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

var errUnsealed = errors.New("the block is still being written")

// mending is one repair of one block, whose lock it holds.
type mending struct {
	*NameNode
	reign *group.Reign
	id    namespace.BlockID
	avoid []peer.ID
}

// repair does all that can be done for a block now. An error means that it is
// worth another try.
func (n *NameNode) repair(ctx context.Context, r *group.Reign, j job) error {
	unlock, err := n.queue.lock(ctx, j.block)
	if err != nil {
		return err
	}
	defer unlock()
	m := mending{n, r, j.block, j.avoid}
	inspect := func(ctx context.Context, h placement.Health) error { return m.inspect(ctx, h, j.suspects) }
	// A step that fails does not hold up the next: a silent suspect is no reason to
	// put off a copy.
	for _, step := range []func(context.Context, placement.Health) error{inspect, m.replicate, m.trim} {
		b, ok := n.block(j.block)
		if !ok {
			return nil
		}
		if !b.Sealed() {
			return errUnsealed
		}
		err = errors.Join(err, step(ctx, placement.Assess(n.book, b)))
	}
	return err
}

// inspect brings the list of replicas up to date.
func (m mending) inspect(ctx context.Context, h placement.Health, suspects []peer.ID) (err error) {
	for _, node := range h.Removed {
		err = errors.Join(err, m.observe(ctx, h.Block, node, namespace.Absent))
	}
	if len(h.Online) == 0 {
		// With nothing else left, hope that a read error was a passing one.
		suspects = slices.Concat(suspects, h.Block.Corrupt)
	}
	for _, id := range suspects {
		// A node that is down is audited when it returns.
		if node, _ := m.book.Node(id); node.Alive && !m.condemned(id) {
			_, failure := m.verify(ctx, h.Block, id)
			err = errors.Join(err, failure)
		}
	}
	return err
}

// replicate copies the block until it has enough replicas or runs out of nodes.
func (m mending) replicate(ctx context.Context, h placement.Health) (err error) {
	if len(h.Online) == 0 {
		return nil
	}
	have := slices.Concat(h.Online, h.Offline)
	candidates := slices.DeleteFunc(m.candidates(m.avoid), func(n peer.Node) bool { return m.condemned(n.ID) })
	for len(have) < h.Block.Replication && ctx.Err() == nil {
		next := placement.Choose(placement.Request{Want: len(have) + 1, Have: have, Candidates: candidates}, newRandom())
		if len(next) == 0 {
			return err
		}
		if err = m.copy(ctx, h, next[0]); err == nil {
			have = append(have, next[0])
		} else if _, exists := m.block(m.id); !exists {
			return nil
		}
		candidates = slices.DeleteFunc(candidates, func(n peer.Node) bool { return n.ID == next[0].ID })
	}
	return err
}

func (m mending) copy(ctx context.Context, h placement.Health, to peer.Node) error {
	sources := h.Block
	sources.Nodes = placement.IDs(placement.Nearest(h.Online, to, newRandom()))
	if _, err := order(ctx, m, datanode.Copy, to.ID, sources); err != nil {
		return err
	}
	err := m.observe(ctx, h.Block, to.ID, namespace.Sound)
	if errors.Is(err, fault.NotFound) { // the file was deleted meanwhile
		discard := namespace.Discard{Node: to.ID, Replicas: []namespace.Replica{h.Block.Replica()}}
		return errors.Join(err, commit(ctx, m.reign, command{Discard: &discard}))
	}
	return err
}

// trim condemns surplus and corrupt replicas, once a full set has been read through.
func (m mending) trim(ctx context.Context, h placement.Health) error {
	if !h.Surplus() {
		return nil
	}
	keep := placement.IDs(placement.Keep(h.Online, h.Block.Replication, newRandom()))
	for _, node := range keep {
		condition, err := m.verify(ctx, h.Block, node)
		if err != nil {
			return err
		}
		if condition != namespace.Sound {
			return fault.Corrupt.Errorf("the replica on node %s, which was to stay, is not sound", node)
		}
	}
	drop := slices.DeleteFunc(placement.IDs(h.Online), func(id peer.ID) bool { return slices.Contains(keep, id) })
	drop = append(drop, h.Block.Corrupt...)
	for _, node := range drop {
		m.trimmed.Store(holding{node, m.id}, time.Now())
	}
	return commit(ctx, m.reign, command{Trim: &namespace.Trim{Replica: h.Block.Replica(), Keep: keep, Drop: drop}})
}

// verify has a node read its replica through, and commits the verdict if it is news.
func (m mending) verify(ctx context.Context, b namespace.Block, node peer.ID) (namespace.Condition, error) {
	found, err := order(ctx, m, datanode.Verify, node, b)
	if err != nil || found == b.Condition(node) {
		return found, err
	}
	if found != namespace.Sound {
		m.Log.Warn("a replica is damaged or gone", "block", b.ID, "node", node)
	}
	return found, m.observe(ctx, b, node, found)
}

func (m mending) observe(ctx context.Context, b namespace.Block, node peer.ID, c namespace.Condition) error {
	return commit(ctx, m.reign, command{Observe: &namespace.Observe{Replica: b.Replica(), Node: node, Condition: c}})
}

func (m mending) condemned(node peer.ID) (condemned bool) {
	m.Group.View(func() { condemned = m.Namespace.Condemned(node, m.id) })
	return condemned
}

// slowestRate, in bytes a second, is the pace below which a node counts as stuck.
const slowestRate = 2 << 20

func order[Resp any](ctx context.Context, m mending, method peer.Method[datanode.BlockOrder, Resp], to peer.ID, b namespace.Block) (Resp, error) {
	timeout := orderTimeout + time.Duration(b.Length/slowestRate)*time.Second
	return ask(ctx, m.Transport, method, to, datanode.BlockOrder{Fence: m.reign.Fence, Block: b}, timeout)
}
