package namespace

import "bigc/consensus/state"

// Restored makes a namespace from a backup safe to act on. Since the backup, a draft
// may have been finished, and a condemned replica may have become a block's last. So
// both are forgotten, and their replicas left alone. Other open files are recovered.
func (ns *Namespace) Restored() {
	for _, open := range ns.Leases() {
		ns.inode(open.File).seize()
	}
	for _, pending := range ns.garbage {
		for id := range pending {
			ns.dirty.Mark(tableGarbage, uint64(id))
		}
	}
	clear(ns.garbage)
}

// Foreign reports whether a replica is from before a restore and belongs to no file.
func (ns *Namespace) Foreign(incarnation uint16, r Replica) bool {
	_, known := ns.Block(r.Block)
	return !known && state.IncarnationOf(uint64(r.Block)) < incarnation
}
