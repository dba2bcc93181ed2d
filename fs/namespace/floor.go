package namespace

import (
	"slices"

	"bigc/consensus/trust"
)

// floor is the least that any directory of a tree allows. With it a check of the whole
// tree can pass without a walk, which would hold up all other calls.
//
// It only ever falls until the next load, so replicas may differ in it. That is safe,
// because a check that it cannot settle walks the tree.
type floor struct {
	// These are those of every directory, or "" if they differ.
	owner, group string
	// mode has the rights that all give, and Sticky if any has it.
	mode Mode
}

func floorOf(a *attributes) floor { return floor{a.Owner, a.Group, a.Mode} }

func (f floor) and(g floor) floor {
	if f.owner != g.owner {
		f.owner = ""
	}
	if f.group != g.group {
		f.group = ""
	}
	f.mode = f.mode&g.mode | (f.mode|g.mode)&Sticky
	return f
}

// assures reports whether who is sure to have want in every directory, and if that
// includes write, to meet no sticky bit of another's.
func (f floor) assures(who trust.Caller, want Mode) bool {
	if f.owner != "" && f.owner == who.User {
		return f.mode>>6&want == want
	}
	granted := f.mode >> 3 & f.mode
	if f.group != "" && slices.Contains(who.Groups, f.group) {
		granted = f.mode >> 3
	} else if f.group != "" {
		granted = f.mode
	}
	if f.owner == "" {
		granted &= f.mode >> 6
	}
	return granted&want == want && (want&write == 0 || f.mode&Sticky == 0)
}

// lower brings the floors of the directory n, and of those above it, down to f.
func (n inode) lower(f floor) {
	for ; n.exists(); n = n.parent() {
		d := n.dir()
		lower := d.floor.and(f)
		if lower == d.floor {
			return
		}
		d.floor = lower
	}
}
