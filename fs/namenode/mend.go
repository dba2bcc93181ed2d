package namenode

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// errUnsettled is no failure. Most often a writer has the block, or has changed it.
var errUnsettled = errors.New("the block needs another look")

// mending is the repair of a batch of blocks, whose locks it holds. Each step sends
// one order to each node concerned, and commits what came of them in one command.
//
// Writers do not wait for it. So every verdict names the stamp and length that it
// is about, and the namespace ignores one that an append or a truncation has outdated.
type mending struct {
	*NameNode
	reign    *group.Reign
	patients []*patient
	nodes    *placement.Cluster
	random   *rand.Rand
	unlock   func()
}

// patient is one block of a batch.
type patient struct {
	job
	// Block is as last read, and zero once its file is deleted.
	namespace.Block
	// outdated says that the last reading found it open, gone, or changed by a writer.
	outdated bool
	// fresh are nodes that have just made a copy, checking every byte.
	fresh []peer.ID
	// err means that the job is worth another try.
	err error
}

func (n *NameNode) beginMending(ctx context.Context, r *group.Reign, batch []job) (m *mending, err error) {
	m = &mending{NameNode: n, reign: r, random: newRandom()}
	var ids []namespace.BlockID
	for _, j := range batch {
		ids, m.patients = append(ids, j.block), append(m.patients, &patient{job: j})
	}
	m.unlock, err = n.locks.lock(ctx, ids)
	m.refresh()
	return m, err
}

func (m *mending) refresh() {
	m.nodes = m.cluster()
	m.Group.View(func() {
		for _, p := range m.patients {
			b, _ := m.Namespace.Block(p.block)
			p.Block, p.outdated = b, !b.Sealed() || b.Stamp != p.Stamp || b.Length != p.Length
		}
	})
}

// record commits a step's outcome, and reads the blocks again.
func (m *mending) record(ctx context.Context, outcome namespace.Mend) {
	if len(outcome.Observe)+len(outcome.Trim) > 0 {
		m.commit(ctx, command{Mend: &outcome})
	}
	m.refresh()
}

func (m *mending) commit(ctx context.Context, c command) {
	if err := commit(ctx, m.reign, c); err != nil {
		for _, p := range m.patients {
			p.err = err
		}
	}
}

func (p *patient) observed(node peer.ID, c namespace.Condition) namespace.Observe {
	return namespace.Observe{Replica: p.Replica(), Length: p.Length, Node: node, Condition: c}
}

// inspect brings the lists of replicas up to date, and condemns the suspects' stale ones.
func (m *mending) inspect(ctx context.Context) {
	var outcome namespace.Mend
	readings := orders{}
	for _, p := range m.patients {
		if !p.Sealed() {
			continue
		}
		for _, node := range m.nodes.Removed(p.Block) {
			outcome.Observe = append(outcome.Observe, p.observed(node, namespace.Absent))
		}
		for _, s := range p.suspects {
			readings.add(s.node, p)
		}
		if m.nodes.Assess(p.Block).Missing() { // with nothing else left, hope that a read error was a passing one
			for _, node := range p.Corrupt {
				readings.add(node, p)
			}
		}
	}
	m.Group.View(func() {
		for node, patients := range readings {
			if up, _ := m.book.Node(node); !up.Alive {
				delete(readings, node) // it is audited when it returns
				continue
			}
			readings[node] = slices.DeleteFunc(patients, func(p *patient) bool {
				condemned := m.Namespace.Condemned(node, p.block)
				if condemned {
					p.err = errUnsettled // what the delete leaves is looked at afterwards
				}
				return condemned
			})
		}
	})
	outcome.Observe = append(outcome.Observe, m.verify(ctx, readings)...)
	m.record(ctx, outcome)
	m.dismiss(ctx)
}

// dismiss closes the cases of the suspects. Those of an open block wait until it is sealed.
func (m *mending) dismiss(ctx context.Context) {
	strays := map[peer.ID][]namespace.Replica{}
	for _, p := range m.patients {
		gone := p.ID == 0
		if !gone && p.outdated && len(p.suspects) > 0 {
			p.err = errUnsettled
		}
		if p.err != nil {
			continue
		}
		for _, s := range p.suspects {
			switch {
			case s.stamp == 0:
			case gone:
				strays[s.node] = append(strays[s.node], namespace.Replica{Block: p.block, Stamp: s.stamp})
			case !p.Lists(s.node) && !m.nodes.Assess(p.Block).Missing():
				strays[s.node] = append(strays[s.node], namespace.Replica{Block: p.block, Stamp: p.Stamp - 1})
			}
		}
		p.suspects = nil
	}
	for node, replicas := range strays {
		m.commit(ctx, command{Discard: &namespace.Discard{Node: node, Replicas: replicas}})
	}
}

// replicate makes the copies that the blocks lack.
func (m *mending) replicate(ctx context.Context) {
	var littered []peer.ID
	copies := orders{}
	m.Group.View(func() { littered = m.Namespace.Littered() })
	for _, p := range m.patients {
		if !p.Sealed() {
			continue
		}
		condemned := m.condemnedAt(littered, p.block)
		targets := m.nodes.Copies(p.Block, p.move, slices.Concat(condemned, p.avoid), m.random)
		if len(p.avoid) > 0 && len(targets) == 0 {
			p.avoid, targets = nil, m.nodes.Copies(p.Block, p.move, condemned, m.random)
		} else if len(p.avoid) > 0 {
			p.err = errUnsettled // those avoided may be needed too
		}
		for _, node := range targets {
			copies.add(node, p)
		}
	}
	var outcome namespace.Mend
	var copied []*patient
	m.copy(ctx, copies, func(node peer.ID, p *patient) {
		outcome.Observe, copied = append(outcome.Observe, p.observed(node, namespace.Sound)), append(copied, p)
	})
	m.record(ctx, outcome)
	for i, p := range copied {
		if o := outcome.Observe[i]; p.outdated || !p.Lists(o.Node) {
			p.err, p.suspects = errUnsettled, append(p.suspects, suspect{o.Node, o.Replica.Stamp})
		} else {
			p.fresh = append(p.fresh, o.Node)
		}
	}
}

// condemnedAt returns those of the nodes that have yet to delete a replica of the block.
// They can take no copy, and the sweeper has the block reviewed once they can.
func (m *mending) condemnedAt(nodes []peer.ID, id namespace.BlockID) (condemned []peer.ID) {
	m.Group.View(func() {
		condemned = slices.DeleteFunc(slices.Clone(nodes), func(node peer.ID) bool { return !m.Namespace.Condemned(node, id) })
	})
	return condemned
}

// trim condemns surplus, corrupt and drained replicas, once those that stay have been
// read through. It first tells condemning of each one that can be swept at once.
func (m *mending) trim(ctx context.Context, condemning func(holding)) {
	trims, readings := map[*patient]namespace.Trim{}, orders{}
	for _, p := range m.patients {
		if !p.Sealed() || p.err != nil {
			continue
		}
		keep, drop := m.nodes.Trim(p.Block, p.move, m.random)
		if len(drop) == 0 {
			continue
		}
		trims[p] = namespace.Trim{Replica: p.Replica(), Length: p.Length, Keep: keep, Drop: drop}
		for _, node := range keep {
			if !slices.Contains(p.fresh, node) {
				readings.add(node, p)
			}
		}
	}
	outcome := namespace.Mend{Observe: m.verify(ctx, readings)}
	unsound := map[namespace.BlockID]bool{}
	for _, o := range outcome.Observe {
		unsound[o.Replica.Block] = true
	}
	for p, trim := range trims {
		if unsound[p.block] {
			p.err = fault.Corrupt.Errorf("a replica that was to stay is not sound")
		}
		if p.err != nil {
			continue
		}
		outcome.Trim = append(outcome.Trim, trim)
		for _, id := range trim.Drop {
			if node, _ := m.book.Node(id); node.Alive {
				condemning(holding{id, p.block})
			}
		}
	}
	m.record(ctx, outcome)
}
