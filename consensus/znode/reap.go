package znode

import (
	"cmp"
	"time"

	"bigc/consensus/state"
)

// A container goes once it has lost its last child, and a TTL znode once it is
// childless and has not been written for its TTL. When is part of the replicated
// state, so the leader only has to say that the time has come.

// reapGrace follows the loss of a last child. A lock that is in use empties its
// container all the time, and its clients should not have to make it again.
const reapGrace = 5 * time.Second

// Nothing else is applied while a command runs, so one that removes znodes of its own
// accord stops after removalStep of work: 10,000 znodes with paths of 100 bytes.
const (
	removalOverhead = 100
	removalStep     = 10_000 * (100 + removalOverhead)
)

// discard removes a znode that no op has named, and returns how much work that was.
func (t *Tree) discard(n *node) int {
	path := n.path()
	t.remove(n, path)
	return len(path) + removalOverhead
}

func (n *node) perishable() bool { return n.is(Container) || n.is(TTL) }

func (n *node) spare(now int64, grace time.Duration) {
	if n.perishable() {
		n.extra.spared = now + grace.Milliseconds()
	}
}

func dueSooner(a, b *node) bool {
	return cmp.Or(cmp.Compare(a.extra.due, b.extra.due), cmp.Compare(a.id, b.id)) < 0
}

// schedule brings n's place among the perishing up to date.
func (t *Tree) schedule(n *node) {
	if !n.perishable() {
		return
	}
	t.unschedule(n)
	x := n.extra
	if x.children.count > 0 || n.is(Container) && x.created == 0 {
		return
	}
	if x.due = max(x.spared, 1); n.is(TTL) {
		x.due = max(x.due, n.mtime+x.ttl)
	}
	t.perishing.ReplaceOrInsert(n)
}

func (t *Tree) unschedule(n *node) {
	if n.extras().due != 0 {
		t.perishing.Delete(n)
		n.extra.due = 0
	}
}

// Ripe reports whether a Reap at the given time would remove anything.
func (t *Tree) Ripe(now time.Time) bool {
	next, ok := t.perishing.Min()
	return ok && next.extra.due < now.UnixMilli()
}

func (t *Tree) applyReap(at state.Moment) {
	for work := 0; work < removalStep && t.Ripe(at.Time); {
		next, _ := t.perishing.Min()
		t.zxid = Zxid(at.Next(t.last.Zxid))
		work += t.discard(next)
		t.advance()
	}
}
