package namespace

import (
	"errors"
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
	mode, err := modeOr(op.Mode, dirMode)
	if err != nil {
		return err
	}
	p, err := ns.resolve(who, op.Path)
	switch {
	case err != nil:
		return err
	case p.entry.exists() && (op.Exclusive || !p.entry.isDir()):
		return fail(op.Path, fault.Exists)
	case p.entry.exists():
		return nil
	}
	if err := p.admit(who, usage{dirs: 1}, inode{}); err != nil {
		return err
	}
	if op.NoParents && p.lacksParent(who) {
		return fail(path.Dir(op.Path), fault.NotFound)
	}
	p.makeParents(at, who, mode|0o300).makeDirectory(at, who, p.name, mode)
	return nil
}

// lacksParent is false if all that is missing is who's home, which counts as there.
func (p place) lacksParent(who trust.Caller) bool {
	return len(p.parents) > 1 || len(p.parents) == 1 && !p.dir.isHome(who, p.parents[0])
}

// admit decides whether who may put something at p, with its parents and in place of
// any entry. moving is what that is, if it has a name elsewhere.
func (p place) admit(who trust.Caller, what usage, moving inode) (err error) {
	switch {
	case p.entry.exists():
		err = p.entry.permitUnlink(who)
	case len(p.parents) > 0 && p.dir.isHome(who, p.parents[0]):
	case len(p.parents) == 0 && what.dirs > 0 && !moving.exists() && p.dir.isHome(who, p.name):
	default:
		err = p.dir.permit(who, write)
	}
	if err != nil {
		return err
	}
	parents := usage{dirs: int64(len(p.parents))}
	return p.dir.afford(what.plus(parents).minus(p.entry.usage()), moving)
}

// makeParents returns the directory that is to hold the name.
func (p place) makeParents(at state.Moment, who trust.Caller, mode Mode) inode {
	dir := p.dir
	for _, name := range p.parents {
		if dir.isHome(who, name) {
			dir = dir.makeDirectory(at, who, name, dirMode)
		} else {
			dir = dir.makeDirectory(at, who, name, mode)
		}
	}
	return dir
}

func (n inode) makeDirectory(at state.Moment, who trust.Caller, name string, mode Mode) inode {
	ns := n.ns
	dir := ns.newInode(FileID(ns.next(at)), ns.attributes.acquire(attributes{Owner: who.User, Group: n.attrs().Group, Mode: mode}))
	dir.touch(at)
	n.link(at, name, dir)
	return dir
}

// link names child in n, where the name must be free.
func (n inode) link(at state.Moment, name string, child inode) {
	n.adopt(name, child)
	child.mark()
	n.touch(at)
}

func (n inode) unlink(at state.Moment) {
	n.parent().touch(at)
	n.detach()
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
	to, err := ns.resolve(who, op.To)
	switch {
	case err != nil:
		return err
	case to.lacksParent(who):
		return fail(path.Dir(op.To), fault.NotFound)
	case to.entry == n:
		return fault.Exists.Errorf("%s cannot be moved onto itself", op.From)
	}
	if err := to.vacant(n.isDir(), op.Overwrite); err != nil {
		return err
	}
	if op.ToTrash || to.inTrash() {
		if err := n.permitDelete(who); err != nil {
			return err
		}
	}
	return n.moveTo(at, who, to, dirMode)
}

// vacant decides whether a file, or else a directory, can take the place.
func (p place) vacant(isDir, overwrite bool) error {
	switch old := p.entry; {
	case !old.exists():
		return nil
	case !overwrite:
		return fail(old.path(), fault.Exists)
	case old.isDir() && !isDir:
		return fail(old.path(), fault.IsDirectory)
	case !old.isDir() && isDir:
		return fail(old.path(), fault.NotDirectory)
	case old.hasChildren():
		return fail(old.path(), fault.NotEmpty)
	}
	return nil
}

func (n inode) moveTo(at state.Moment, who trust.Caller, to place, parents Mode) error {
	if err := n.permitUnlink(who); err != nil {
		return err
	}
	if to.dir.within(n) {
		return fault.Invalid.Errorf("%s cannot be moved into itself", n.path())
	}
	if err := to.admit(who, n.usage(), n); err != nil {
		return err
	}
	n.unlink(at)
	to.fill(at, who, n, parents)
	return nil
}

// fill puts n at the place, and destroys what was there.
func (p place) fill(at state.Moment, who trust.Caller, n inode, parents Mode) {
	if p.entry.exists() {
		p.entry.detach()
		p.entry.destroy()
	}
	p.makeParents(at, who, parents).link(at, p.name, n)
}

// Move is HDFS's older rename. It moves into a directory that exists, and answers
// whether From is now at its new path.
type Move struct {
	From string `cbor:"1,keyasint,omitempty"`
	To   string `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) move(at state.Moment, who trust.Caller, op Move) (bool, error) {
	from, err := ns.resolve(who, op.From)
	if err != nil {
		return false, err
	}
	to, err := ns.resolve(who, op.To)
	n := from.entry
	if err != nil || !n.exists() || n == ns.root {
		return false, err
	}
	if to.entry.exists() && to.entry.isDir() {
		if to, err = ns.resolve(who, path.Join(op.To, from.name)); err != nil {
			return false, err
		}
	}
	if to.entry.exists() || to.lacksParent(who) {
		return to.entry == n, n.permitUnlink(who)
	}
	if to.inTrash() {
		if err := n.permitDelete(who); err != nil {
			return false, err
		}
	}
	if err = n.moveTo(at, who, to, dirMode); errors.Is(err, fault.Invalid) {
		return false, nil
	}
	return err == nil, err
}
