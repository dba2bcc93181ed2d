package namespace

import (
	"iter"
	"slices"
	"strings"

	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// inode is a handle on a file or a directory. The zero value is none.
type inode struct {
	*inodeCell
	ns   *Namespace
	slot slot
}

// inodeCell's size decides how many files fit in memory. What only some have, such as
// a lease or a second block, lies in the namespace's maps.
type inodeCell struct {
	id                 FileID
	modified, accessed int64 // Unix milliseconds
	named              nameSlot
	// above is 0 for the root, a draft, and the top of a deleted tree.
	above      slot
	attributes slot
	// body is a directory, or a file's only block, or lastSlot if it has a chain.
	body slot
}

type directory struct {
	children index // by name
	usage    usage // of the tree, itself included
	floor    floor // likewise
	quota    quota
}

func (ns *Namespace) at(s slot) inode {
	if s == 0 {
		return inode{}
	}
	return inode{ns.inodes.at(s), ns, s}
}

func (ns *Namespace) seekID(x *index, id FileID) (slot, position) {
	return x.seek(func(s slot) bool { return ns.inodes.at(s).id < id })
}

func (ns *Namespace) inode(id FileID) inode {
	if s, _ := ns.seekID(&ns.inodesByID, id); s != 0 && ns.inodes.at(s).id == id {
		return ns.at(s)
	}
	return inode{}
}

// newInode makes one without a name. Its id must be the highest.
func (ns *Namespace) newInode(id FileID, attributes slot) inode {
	n := ns.at(ns.inodes.add(inodeCell{id: id, attributes: attributes}))
	ns.inodesByID.push(n.slot)
	if n.isDir() {
		n.body = ns.directories.add(directory{usage: usage{dirs: 1}, floor: floorOf(n.attrs()), quota: noQuotas})
	}
	return n
}

func (n inode) exists() bool    { return n.slot != 0 }
func (n inode) isDir() bool     { return n.attrs().Replication == 0 }
func (n inode) dir() *directory { return n.ns.directories.at(n.body) }
func (n inode) parent() inode   { return n.ns.at(n.above) }
func (n inode) name() string    { return string(n.ns.names.at(n.named)) }

func (n inode) hasChildren() bool { return n.isDir() && n.dir().children.count > 0 }

func (n inode) mark() { n.ns.dirty.Mark(tableInodes, uint64(n.id)) }

func (n inode) touch(at state.Moment) {
	n.modified = at.Time.UnixMilli()
	n.mark()
}

func (ns *Namespace) nameAt(s slot) []byte { return ns.names.at(ns.inodes.at(s).named) }

func (n inode) seek(name string) (slot, position) {
	return n.dir().children.seek(func(s slot) bool { return string(n.ns.nameAt(s)) < name })
}

func (n inode) child(name string) inode {
	if s, _ := n.seek(name); s != 0 && string(n.ns.nameAt(s)) == name {
		return n.ns.at(s)
	}
	return inode{}
}

func (n inode) children() iter.Seq[inode] {
	return func(yield func(inode) bool) {
		n.dir().children.from(position{})(func(s slot) bool { return yield(n.ns.at(s)) })
	}
}

// adopt gives child, which has no name, one that is free in n.
func (n inode) adopt(name string, child inode) {
	_, p := n.seek(name)
	child.above, child.named = n.slot, addName(&n.ns.names, name)
	n.dir().children.insert(p, child.slot)
	if n.charge(child.usage()); child.isDir() {
		n.lower(child.dir().floor)
	}
}

// detach takes n out of its directory.
func (n inode) detach() {
	dir := n.parent()
	_, p := dir.seek(n.name())
	dir.dir().children.remove(p)
	dir.charge(usage{}.minus(n.usage()))
	n.ns.names.remove(n.named)
	n.above, n.named = 0, 0
}

// within reports whether n is top or lies below it.
func (n inode) within(top inode) bool {
	for n.exists() && n.slot != top.slot {
		n = n.parent()
	}
	return n.exists()
}

// doubtful yields the directories at and below n in which who may lack want. It does not
// recurse, because renames can make a tree deeper than any stack, and it skips what holds
// only files.
func (n inode) doubtful(who trust.Caller, want Mode) iter.Seq[inode] {
	sure := func(n inode) bool { return who.Super || !n.isDir() || n.dir().floor.assures(who, want) }
	return func(yield func(inode) bool) {
		if sure(n) || !yield(n) {
			return
		}
		for todo := []inode{n}; len(todo) > 0; {
			dir := todo[len(todo)-1]
			if todo = todo[:len(todo)-1]; dir.dir().usage.dirs == 1 {
				continue
			}
			for child := range dir.children() {
				if sure(child) {
					continue
				}
				if !yield(child) {
					return
				}
				if child.dir().usage.dirs > 1 {
					todo = append(todo, child)
				}
			}
		}
	}
}

func (n inode) path() string {
	var names []string
	for ; n.above != 0; n = n.parent() {
		names = append(names, n.name())
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
}
