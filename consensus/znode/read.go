package znode

import (
	"iter"
	"strings"

	"bigc/consensus/fault"
)

// Entry is a znode that its reader may read. It is valid until the next Apply.
type Entry struct{ node *node }

// Read finds a znode for who. It fails with fault.NotFound or fault.Denied.
func (t *Tree) Read(who *Identity, path string) (Entry, error) {
	n, err := t.reach(who, Read, path)
	return Entry{n}, err
}

func (t *Tree) reach(who *Identity, perms Perms, path string) (*node, error) {
	n := t.find(path)
	if n == nil {
		return nil, fault.NotFound
	}
	if !who.may(perms, n.acl) {
		return nil, fault.Denied
	}
	return n, nil
}

// Allows reports whether who has any of perms on the znode.
func (e Entry) Allows(who *Identity, perms Perms) bool { return who.may(perms, e.node.acl) }

// Stat returns the znode's metadata.
func (e Entry) Stat() Stat { return e.node.stat() }

// Data returns the znode's data, nil if it is null. The bytes never change, so
// they may be kept past the next Apply.
func (e Entry) Data() []byte { return e.node.data() }

// Children yields the names of the children in order, from the given one on.
func (e Entry) Children(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for child := range e.node.children().from(from) {
			if !yield(child.name()) {
				return
			}
		}
	}
}

// NameBytes returns the length of all the children's names together.
func (e Entry) NameBytes() int { return e.node.children().nameBytes }

// Descendants returns how many znodes lie under this one, at any depth.
func (e Entry) Descendants() int { return e.node.extras().descendants }

// Mode returns Persistent, Ephemeral, Container or TTL.
func (e Entry) Mode() Mode { return Mode(e.node.mode) }

// TTL returns the milliseconds for which a TTL znode lives unchanged, or else 0.
func (e Entry) TTL() int64 { return e.node.extras().ttl }

// Sequence returns the number that the next sequential child will get.
func (e Entry) Sequence() int64 { return e.node.history().created }

// ACL returns a znode's ACL. Only its administrators see the password hashes.
func (t *Tree) ACL(who *Identity, path string) ([]Grant, Stat, error) {
	n, err := t.reach(who, Read|Admin, path)
	if err != nil {
		return nil, Stat{}, err
	}
	var grants []Grant
	admin := who.may(Admin, n.acl)
	for _, g := range n.acl.grants {
		if g.Scheme == "digest" && !admin {
			user, _, _ := strings.Cut(g.ID, ":")
			g.ID = user + ":x"
		}
		grants = append(grants, g)
	}
	return grants, n.stat(), nil
}

// Subtree yields path and all that lies under it, children before their parent,
// which is an order in which they can be deleted. It ends with an error at the
// first parent that who may not list.
func (t *Tree) Subtree(who *Identity, path string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		top := t.find(path)
		if top == nil {
			yield(path, fault.NotFound)
			return
		}
		// Clients choose the depth, so the walk is a loop and not a recursion.
		for n, after := top, ""; ; {
			next := n.childAfter(after)
			if next == nil {
				if !yield(n.path(), nil) || n == top {
					return
				}
				n, after = n.parent, n.name()
				continue
			}
			if !who.may(Read, n.acl) {
				yield(n.path(), fault.Denied)
				return
			}
			n, after = next, ""
		}
	}
}

func (n *node) childAfter(name string) *node {
	for next := range n.children().from(name + "\x00") {
		return next
	}
	return nil
}
