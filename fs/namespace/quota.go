package namespace

import (
	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// usage totals a tree. Every directory keeps its own up to date, so a write costs one
// step for each directory above it, and a summary or a rename walks nothing.
type usage struct{ files, dirs, length, space int64 }

func (u usage) plus(v usage) usage {
	return usage{u.files + v.files, u.dirs + v.dirs, u.length + v.length, u.space + v.space}
}

func (u usage) minus(v usage) usage { return u.plus(usage{-v.files, -v.dirs, -v.length, -v.space}) }

// usage of none is nothing. A block that is being written takes the space of a full one.
func (n inode) usage() usage {
	switch {
	case !n.exists():
		return usage{}
	case n.isDir():
		return n.dir().usage
	}
	return usage{files: 1, length: n.size(), space: n.extent() * int64(n.attrs().Replication)}
}

func (n inode) extent() int64 {
	if l := n.lease(); l != nil && l.Writing && !l.Truncating {
		return n.size() - int64(n.lastBlock().length) + n.attrs().BlockSize
	}
	return n.size()
}

// charge adds to the directory n and all above it.
func (n inode) charge(more usage) {
	for ; n.exists(); n = n.parent() {
		d := n.dir()
		d.usage = d.usage.plus(more)
	}
}

// edit runs a change to a file, and charges the directories above for it.
func (n inode) edit(change func()) {
	before := n.usage()
	change()
	n.parent().charge(n.usage().minus(before))
	n.mark()
}

type quota struct {
	Names int64 `cbor:"1,keyasint,omitempty"`
	Space int64 `cbor:"2,keyasint,omitempty"`
}

var noQuotas = quota{NoQuota, NoQuota}

// afford decides whether the directory n has room for more. Part of that may be moving
// from elsewhere, and is no gain to the directories that hold both places.
func (n inode) afford(more usage, moving inode) error {
	for ; n.exists(); n = n.parent() {
		d, gain := n.dir(), more
		if d.quota == noQuotas {
			continue
		}
		if moving.within(n) {
			gain = more.minus(moving.usage())
		}
		switch after := d.usage.plus(gain); {
		case gain.files+gain.dirs > 0 && d.quota.Names != NoQuota && after.files+after.dirs > d.quota.Names:
			return fault.NameQuota.Errorf("%s may hold %d files and directories, and would have %d: delete some, or raise its quota",
				n.path(), d.quota.Names, after.files+after.dirs)
		case gain.space > 0 && d.quota.Space != NoQuota && after.space > d.quota.Space:
			return fault.SpaceQuota.Errorf("%s may take %d bytes, and would need %d (a block being written counts in full, on each replica): "+
				"delete files, use a smaller block size, or raise its quota", n.path(), d.quota.Space, after.space)
		}
	}
	return nil
}

func (n inode) underSpaceQuota() bool {
	for n.exists() && n.dir().quota.Space == NoQuota {
		n = n.parent()
	}
	return n.exists()
}

// The values of a quota that are no limit. They are HDFS's.
const (
	NoQuota   = -1
	KeepQuota = 1<<63 - 1
)

// SetQuota limits a directory's tree. It may be over the limit already.
type SetQuota struct {
	Path string `cbor:"1,keyasint,omitempty"`
	// Names counts files and directories, the top included.
	Names int64 `cbor:"2,keyasint,omitempty"`
	// Space counts the bytes of every replica.
	Space int64 `cbor:"3,keyasint,omitempty"`
}

func (ns *Namespace) setQuota(who trust.Caller, op SetQuota) error {
	if op.Names < NoQuota || op.Names == 0 || op.Space < NoQuota {
		return fault.Invalid.Errorf("a quota must allow at least 1 name and 0 bytes, not %d and %d", op.Names, op.Space)
	}
	if err := who.NeedSuper("set a quota"); err != nil {
		return err
	}
	n, err := ns.find(who, op.Path)
	if err != nil {
		return err
	}
	if !n.isDir() {
		return fail(op.Path, fault.NotDirectory)
	}
	if op.Names != KeepQuota {
		n.dir().quota.Names = op.Names
	}
	if op.Space != KeepQuota {
		n.dir().quota.Space = op.Space
	}
	n.mark()
	return nil
}

// Summary totals a tree, including its top.
type Summary struct {
	Files, Dirs int64
	// Length counts bytes once, and Space once for each replica.
	Length, Space int64
	// The quotas are NoQuota if there is none.
	NameQuota, SpaceQuota int64
}

// Summary totals a tree, all of whose directories who must be able to list.
func (ns *Namespace) Summary(who trust.Caller, path string) (Summary, error) {
	n, err := ns.find(who, path)
	if err != nil {
		return Summary{}, err
	}
	for dir := range n.doubtful(who, read|execute) {
		if err := dir.permit(who, read|execute); err != nil {
			return Summary{}, err
		}
	}
	u, q := n.usage(), noQuotas
	if n.isDir() {
		q = n.dir().quota
	}
	return Summary{u.files, u.dirs, u.length, u.space, q.Names, q.Space}, nil
}
