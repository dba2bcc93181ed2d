package znode

import "slices"

// undo is what it takes to reverse one op of a write that fails further on.
type undo struct {
	verb    Verb
	node    *node
	before  node
	parent  *node
	history history // the parent's
}

// remember is called before n and the history of parent change. A lone op needs no
// undo, because every op makes all its checks first.
func (t *Tree) remember(verb Verb, n, parent *node) {
	if len(t.ops) > 1 {
		t.undo = append(t.undo, undo{verb, n, *n, parent, parent.history()})
	}
}

func (t *Tree) rollBack() {
	for _, u := range slices.Backward(t.undo) {
		switch u.verb {
		case Create:
			t.unlink(u.node)
			t.markGone(u.node)
		case Delete:
			t.link(u.node)
			t.mark(u.node)
		default:
			t.overwrite(u.node, u.before)
		}
		if u.parent.extra != nil {
			u.parent.extra.history = u.history
		}
		t.mark(u.parent)
	}
	t.effects.Events = reuse(t.effects.Events)
}
