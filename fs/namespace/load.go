package namespace

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// loading is what is kept between Load and Loaded.
type loading struct {
	// dirs finds a parent faster than the index of all inodes would.
	dirs map[FileID]slot
	// early are the inodes that came before their parents, as after a rename.
	early map[FileID][]slot
	// tops have no parent.
	tops  []inode
	nodes []peer.ID
}

// Load implements state.Machine.
func (ns *Namespace) Load(key state.Key, value []byte) error {
	switch key.Table {
	case tableSequence:
		var r sequenceRecord
		err := state.Decode(value, &r)
		ns.clear() // records replace the directories that Reset assumed
		ns.last, ns.reserved = r.Last, r.Reserved
		ns.loading = loading{dirs: map[FileID]slot{}, early: map[FileID][]slot{}}
		return err
	case tableInodes:
		if key.ID > ns.last || key.ID == 0 || !ns.loadInode(FileID(key.ID), &reader{rest: value}) {
			return fault.Corrupt.Errorf("the record of inode %d is malformed", key.ID)
		}
		return nil
	case tableGarbage:
		var r garbageRecord
		err := state.Decode(value, &r)
		for node, stamp := range r.Stamps {
			ns.addGarbage(node, Replica{BlockID(key.ID), stamp})
		}
		return err
	case tableCallers:
		return ns.callers.load(key.ID, value)
	}
	return fault.Unsupported.Errorf("the file system has records of a newer version (table %d): upgrade bigc", key.Table)
}

func (ns *Namespace) loadInode(id FileID, r *reader) (ok bool) {
	attributes, err := ns.attributes.acquireEncoded(r.bytes())
	parent, name := FileID(r.uint()), r.bytes()
	if err != nil || len(name) > maxName || (len(name) == 0) != (parent == 0) {
		return false
	}
	n, l := ns.newInode(id, attributes), &ns.loading
	n.named, n.modified, n.accessed = addName(&ns.names, name), r.int(), r.int()
	if !n.loadBlocks(r) || !n.loadExtras(r.rest) {
		return false
	}
	if dir := l.dirs[parent]; dir != 0 {
		ns.at(dir).gather(n.slot)
	} else if parent != 0 {
		l.early[parent] = append(l.early[parent], n.slot)
	} else {
		l.tops = append(l.tops, n)
	}
	if n.isDir() {
		l.dirs[id] = n.slot
		for _, child := range l.early[id] {
			n.gather(child)
		}
		delete(l.early, id)
	}
	if lease := n.lease(); lease != nil {
		return (lease.Draft != nil) == (parent == 0)
	}
	return (parent != 0 || n.isDir()) && (n.blockCount() == 0 || n.lastBlock().length > 0)
}

func (n inode) gather(child slot) {
	n.ns.inodes.at(child).above = n.slot
	n.dir().children.push(child)
}

func (n inode) loadBlocks(r *reader) (ok bool) {
	count, l, a := r.count(4), &n.ns.loading, n.attrs()
	if n.isDir() {
		return count == 0 && !r.bad
	}
	for i := range count {
		id, stamp, length := r.uint(), r.uint(), r.uint()
		if id == 0 || id > n.ns.last || length > uint64(a.BlockSize) || length == 0 && i < count-1 {
			return false
		}
		l.nodes = r.nodes(l.nodes[:0])
		n.newBlock(blockCell{id: BlockID(id), stamp: Stamp(stamp), length: uint32(length)}, l.nodes)
	}
	return !r.bad && checkBlockSize(a.BlockSize) == nil && checkReplication(a.Replication) == nil
}

func (n inode) loadExtras(data []byte) (ok bool) {
	if len(data) == 0 {
		return true
	}
	var e extras
	if state.Decode(data, &e) != nil || e.Quota != nil && !n.isDir() {
		return false
	}
	if e.Quota != nil {
		n.dir().quota = *e.Quota
	}
	if len(e.XAttrs) > 0 {
		n.ns.xattrs[n.slot] = e.XAttrs
	}
	maps.Copy(n.ns.corrupt, e.Corrupt)
	l := e.Lease
	if l == nil {
		return true
	}
	n.ns.leases[n.slot] = l
	sealed := n.blockCount()
	if l.Writing {
		sealed--
	}
	return !n.isDir() && l.Kept >= 0 && l.Kept <= sealed && (sealed == 0 || n.block(sealed-1).length > 0)
}

// Loaded implements state.Machine.
func (ns *Namespace) Loaded() error {
	l := ns.loading
	if ns.loading = (loading{}); l.dirs == nil {
		return nil // there were no records
	}
	ns.callers.loaded()
	if ns.root = ns.inode(rootID); !ns.root.exists() || !ns.root.isDir() || ns.root.above != 0 {
		return fault.Corrupt.Errorf("the file system has no root directory")
	}
	if !ns.blocksByID.sort(func(a, b slot) int { return cmp.Compare(ns.blocks.at(a).id, ns.blocks.at(b).id) }) {
		return fault.Corrupt.Errorf("two files have the same block")
	}
	dirs := slices.DeleteFunc(slices.Clone(l.tops), func(n inode) bool { return !n.isDir() })
	for _, top := range dirs {
		if top != ns.root {
			ns.doomed.push(top.slot)
		}
	}
	reached := len(l.tops)
	for i := 0; i < len(dirs); i++ {
		d := dirs[i].dir()
		if !d.children.sort(func(a, b slot) int { return bytes.Compare(ns.nameAt(a), ns.nameAt(b)) }) {
			return fault.Corrupt.Errorf("%s has two entries of one name", dirs[i].path())
		}
		reached += d.children.count
		for child := range dirs[i].children() {
			if child.isDir() {
				dirs = append(dirs, child)
			} else {
				d.usage = d.usage.plus(child.usage())
			}
		}
	}
	if reached != ns.inodesByID.count {
		return fault.Corrupt.Errorf("%d inodes lie in no directory", ns.inodesByID.count-reached)
	}
	for _, dir := range slices.Backward(dirs) {
		if dir.above != 0 {
			above := dir.parent().dir()
			above.usage, above.floor = above.usage.plus(dir.usage()), above.floor.and(dir.dir().floor)
		}
	}
	return nil
}
