package namespace

import (
	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Delete removes a file or a directory.
type Delete struct {
	Path string `cbor:"1,keyasint,omitempty"`
	// Recursive allows a directory that is not empty.
	Recursive bool `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) deletable(who trust.Caller, op Delete) (inode, error) {
	n, err := ns.find(who, op.Path)
	switch {
	case err != nil:
		return n, err
	case n.hasChildren() && !op.Recursive:
		return n, fail(op.Path, fault.NotEmpty)
	}
	return n, n.permitDelete(who)
}

func (ns *Namespace) delete(at state.Moment, who trust.Caller, op Delete) error {
	n, err := ns.deletable(who, op)
	if err != nil {
		return err
	}
	if n.unlink(at); n.hasChildren() {
		n.doom()
		ns.reap()
	} else {
		n.destroy()
	}
	return nil
}

// doom leaves a tree that has lost its name to be reaped.
func (n inode) doom() {
	_, p := n.ns.seekID(&n.ns.doomed, n.id)
	n.ns.doomed.insert(p, n.slot)
	n.mark()
}

// Reap frees some more of the deleted trees. A large one goes in many short commands,
// between which others run.
type Reap struct{}

// Reapable reports whether there is anything for Reap to do.
func (ns *Namespace) Reapable() bool { return ns.doomed.count > 0 }

// reapStep is about how many inodes and blocks one command frees.
const reapStep = 1000

func (ns *Namespace) reap() {
	for done := 0; done < reapStep && ns.Reapable(); done++ {
		n := ns.at(ns.doomed.last())
		if n.hasChildren() {
			n = ns.at(n.dir().children.last())
			n.detach()
		} else {
			_, p := ns.seekID(&ns.doomed, n.id)
			ns.doomed.remove(p)
		}
		if n.hasChildren() {
			n.doom()
		} else {
			done += n.blockCount()
			n.destroy()
		}
	}
}

// destroy forgets an inode that has no name and no children, and condemns its replicas.
func (n inode) destroy() {
	ns := n.ns
	for range n.blockCount() {
		n.dropBlock()
	}
	if n.isDir() {
		ns.directories.remove(n.body)
	}
	n.mark()
	delete(ns.leases, n.slot)
	delete(ns.xattrs, n.slot)
	ns.attributes.release(n.attributes)
	_, p := ns.seekID(&ns.inodesByID, n.id)
	ns.inodesByID.remove(p)
	ns.inodes.remove(n.slot)
}
