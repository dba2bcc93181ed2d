package znode

import (
	"iter"
	"slices"
	"sort"
	"strings"
)

// children is the children of one znode, sorted by name and cut into short runs.
// It costs little more than a pointer for each, where a map or a B-tree keyed by
// name costs five, and there is one entry for every znode in the tree.
type children struct {
	runs      [][]*node // none is empty
	count     int
	nameBytes int
}

const fullRun = 256

// seek returns where name is, or would be. There must be a run.
func (c *children) seek(name string) (run, i int) {
	run = sort.Search(len(c.runs)-1, func(r int) bool { return c.runs[r][len(c.runs[r])-1].name() >= name })
	nodes := c.runs[run]
	return run, sort.Search(len(nodes), func(i int) bool { return nodes[i].name() >= name })
}

func (c *children) get(name string) *node {
	if c.count == 0 {
		return nil
	}
	if run, i := c.seek(name); i < len(c.runs[run]) && c.runs[run][i].name() == name {
		return c.runs[run][i]
	}
	return nil
}

func (c *children) add(n *node) {
	c.nameBytes += len(n.name())
	if c.count++; c.count == 1 {
		c.runs = [][]*node{{n}}
		return
	}
	run, i := c.seek(n.name())
	nodes := c.runs[run]
	if i == fullRun { // names often come in order, and then every run ends up full
		c.runs = append(c.runs, []*node{n})
		return
	}
	if len(nodes) == fullRun {
		const half = fullRun / 2
		c.runs = slices.Insert(c.runs, run+1, slices.Clone(nodes[half:]))
		c.runs[run] = slices.Delete(nodes, half, fullRun)
		if i >= half {
			run, i = run+1, i-half
		}
	}
	c.runs[run] = slices.Insert(c.runs[run], i, n)
}

// heap adds n out of order, and leaves c unfit for use until it is sorted. For a load
// that is twice as fast as add, whose search would miss the cache at every step.
func (c *children) heap(n *node) {
	if c.count++; c.count == 1 {
		c.runs = [][]*node{nil}
	}
	c.runs[0], c.nameBytes = append(c.runs[0], n), c.nameBytes+len(n.name())
}

func (c *children) sort() {
	if c.count == 0 {
		return
	}
	all := c.runs[0]
	slices.SortFunc(all, func(a, b *node) int { return strings.Compare(a.name(), b.name()) })
	c.runs = c.runs[:0]
	for run := range slices.Chunk(all, fullRun) {
		c.runs = append(c.runs, slices.Clone(run))
	}
}

func (c *children) remove(n *node) {
	c.count, c.nameBytes = c.count-1, c.nameBytes-len(n.name())
	run, i := c.seek(n.name())
	switch nodes := slices.Delete(c.runs[run], i, i+1); {
	case c.count == 0:
		c.runs = nil
	case len(nodes) == 0:
		c.runs = slices.Delete(c.runs, run, run+1)
	case len(nodes) < cap(nodes)/8:
		c.runs[run] = slices.Clone(nodes)
	default:
		c.runs[run] = nodes
	}
}

// from yields the children in order, from the given name on.
func (c *children) from(name string) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		if c.count == 0 {
			return
		}
		for run, i := c.seek(name); run < len(c.runs); run, i = run+1, 0 {
			for _, n := range c.runs[run][i:] {
				if !yield(n) {
					return
				}
			}
		}
	}
}
