package namespace

import (
	"path"

	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Mkdir makes a directory and its missing parents.
type Mkdir struct {
	Path string `cbor:"1,keyasint,omitempty"`
	// Exclusive makes it an error that the directory exists.
	Exclusive bool `cbor:"2,keyasint,omitempty"`
	// NoParents makes it an error that the parent is missing.
	NoParents bool `cbor:"3,keyasint,omitempty"`
	// Mode is 755 if nil.
	Mode *Mode `cbor:"4,keyasint,omitempty"`
}

func (ns *Namespace) mkdir(at state.Moment, who trust.Caller, op Mkdir) error {
	n, missing, err := ns.resolve(who, op.Path)
	if err != nil {
		return err
	}
	if len(missing) == 0 && (op.Exclusive || !n.isDir()) {
		return fail(op.Path, fault.Exists)
	}
	_, err = ns.makeDirectories(at, who, n, missing)
	return err
}

// makeDirectories makes a chain of directories below dir, and returns its end.
func (ns *Namespace) makeDirectories(at state.Moment, who trust.Caller, dir *inode, names []string) (*inode, error) {
	if len(names) > 0 {
		if err := dir.permitMkdir(who, names[0]); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		n := newDirectory(FileID(ns.next(at)), attributes{Owner: who.User, Group: dir.attributes.Value().Group, Mode: dirMode})
		ns.inodes.ReplaceOrInsert(n)
		ns.touch(at, n)
		ns.link(at, dir, name, n)
		dir = n
	}
	return dir, nil
}

// Rename gives a file or directory a new path, whose parent must exist.
type Rename struct {
	From string `cbor:"1,keyasint,omitempty"`
	To   string `cbor:"2,keyasint,omitempty"`
	// Overwrite lets a file replace a file, and a directory an empty directory.
	Overwrite bool `cbor:"3,keyasint,omitempty"`
	// ToTrash demands the right to delete From, since the trash will.
	ToTrash bool `cbor:"4,keyasint,omitempty"`
}

func (ns *Namespace) rename(at state.Moment, who trust.Caller, op Rename) error {
	n, err := ns.find(who, op.From)
	if err != nil {
		return err
	}
	if err := n.permitUnlink(who); err != nil {
		return err
	}
	dir, missing, err := ns.resolve(who, op.To)
	switch {
	case err != nil:
		return err
	case len(missing) > 1:
		return fail(path.Dir(op.To), fault.NotFound)
	case len(missing) == 0 && dir == n:
		return fault.Invalid.Errorf("%s cannot be moved onto itself", op.From)
	case len(missing) == 0 && dir == ns.root:
		return fail(op.To, fault.Exists)
	case len(missing) == 0:
		dir = dir.parent
	}
	for above := dir; above != nil; above = above.parent {
		if above == n {
			return fault.Invalid.Errorf("%s cannot be moved into itself", op.From)
		}
	}
	name := path.Base(op.To)
	if err := dir.permitLink(who, name, n.isDir(), op.Overwrite); err != nil {
		return err
	}
	ns.unlink(at, n)
	ns.link(at, dir, name, n)
	return nil
}

// permitLink decides whether who may put an entry called name into n.
func (n *inode) permitLink(who trust.Caller, name string, isDir, overwrite bool) error {
	old := n.child(name)
	switch {
	case old == nil:
		return n.permit(who, write)
	case !overwrite:
		return fail(old.path(), fault.Exists)
	case old.isDir() && !isDir:
		return fail(old.path(), fault.IsDirectory)
	case !old.isDir() && isDir:
		return fail(old.path(), fault.NotDirectory)
	case old.hasChildren():
		return fail(old.path(), fault.NotEmpty)
	}
	return old.permitUnlink(who)
}

// Delete removes a file or a directory.
type Delete struct {
	Path string `cbor:"1,keyasint,omitempty"`
	// Recursive allows a directory that is not empty.
	Recursive bool `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) delete(at state.Moment, who trust.Caller, op Delete) error {
	n, err := ns.find(who, op.Path)
	if err != nil {
		return err
	}
	if err := n.permitUnlink(who); err != nil {
		return err
	}
	if n.hasChildren() && !op.Recursive {
		return fail(op.Path, fault.NotEmpty)
	}
	n.walk(func(below *inode) bool {
		if err = below.permitUnlink(who); err == nil && below.hasChildren() {
			err = below.permit(who, read|write|execute)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	ns.unlink(at, n)
	ns.destroy(n)
	return nil
}

// link names n in dir, and destroys whatever had that name.
func (ns *Namespace) link(at state.Moment, dir *inode, name string, n *inode) {
	if old := dir.child(name); old != nil {
		ns.destroy(old)
	}
	dir.adopt(name, n)
	ns.mark(n)
	ns.touch(at, dir)
}

func (ns *Namespace) unlink(at state.Moment, n *inode) {
	n.parent.children.Delete(n)
	ns.touch(at, n.parent)
}

// destroy forgets n and all below it, and condemns their replicas.
func (ns *Namespace) destroy(n *inode) {
	n.walk(func(below *inode) bool {
		for _, b := range below.blocks {
			ns.destroyBlock(b)
		}
		ns.inodes.Delete(below)
		ns.mark(below)
		return true
	})
}
