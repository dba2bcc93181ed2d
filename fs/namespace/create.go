package namespace

import (
	"cmp"
	"path"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// The defaults and limits of a file.
const (
	DefaultBlockSize   = 128 << 20
	DefaultReplication = 3

	minBlockSize   = 512
	maxBlockSize   = 2 << 30
	maxReplication = 16
	maxFileBlocks  = 100_000
	maxHolder      = 1024
)

// Create starts a file. Zero values stand for the defaults.
type Create struct {
	Path string `cbor:"1,keyasint,omitempty"`
	// Overwrite replaces an existing file, when the new one gets its name.
	Overwrite bool `cbor:"2,keyasint,omitempty"`
	// Parents makes missing directories, at once.
	Parents     bool  `cbor:"3,keyasint,omitempty"`
	BlockSize   int64 `cbor:"4,keyasint,omitempty"`
	Replication int   `cbor:"5,keyasint,omitempty"`
	// Holder names the writer, whose later steps and renewals must repeat it.
	Holder string `cbor:"6,keyasint,omitempty"`
	// Visible gives the file its name at once, as HDFS does. Without it the file
	// is a draft, which gets its name when it is complete.
	Visible bool `cbor:"7,keyasint,omitempty"`
	// Mode is 644 if nil, and then no more than that of a file which a draft replaces.
	Mode *Mode `cbor:"8,keyasint,omitempty"`
	// Pipeline, which the NameNode chooses, begins the first block in the same command.
	Pipeline []peer.ID `cbor:"9,keyasint,omitempty"`
	// Empty says that no block will be needed.
	Empty bool `cbor:"10,keyasint,omitempty"`
	// Modified, in Unix milliseconds, replaces the time of closing.
	Modified *int64 `cbor:"11,keyasint,omitempty"`
}

// draft says where a file is to appear.
type draft struct {
	Dir       FileID `cbor:"1,keyasint,omitempty"`
	Name      string `cbor:"2,keyasint,omitempty"`
	Overwrite bool   `cbor:"3,keyasint,omitempty"`
	OwnMode   bool   `cbor:"4,keyasint,omitempty"`
}

func (op Create) attributes(who trust.Caller) (a attributes, err error) {
	a = attributes{Owner: who.User, BlockSize: cmp.Or(op.BlockSize, DefaultBlockSize), Replication: cmp.Or(op.Replication, DefaultReplication)}
	// Java's client appends only to blocks of whole checksum chunks. HDFS lets others ask for any size.
	if a.BlockSize%minBlockSize != 0 && !op.Visible {
		return a, badBlockSize(a.BlockSize)
	}
	a.Mode, err = modeOr(op.Mode, fileMode)
	return a, cmp.Or(err, checkBlockSize(a.BlockSize), checkReplication(a.Replication), checkHolder(op.Holder), checkTime(op.Modified))
}

func checkBlockSize(size int64) error {
	if size < minBlockSize || size > maxBlockSize {
		return badBlockSize(size)
	}
	return nil
}

func badBlockSize(size int64) error {
	return fault.Invalid.Errorf("block size %d: choose a multiple of %d, up to 2G", size, minBlockSize)
}

func checkReplication(replication int) error {
	if replication < 1 || replication > maxReplication {
		return fault.Invalid.Errorf("replication %d: choose from 1 to %d", replication, maxReplication)
	}
	return nil
}

func checkHolder(holder string) error {
	if len(holder) > maxHolder {
		return fault.TooLarge.Errorf("a client's name may have at most %d bytes", maxHolder)
	}
	return nil
}

func (ns *Namespace) create(at state.Moment, who trust.Caller, op Create) (Info, error) {
	a, err := op.attributes(who)
	if err != nil {
		return Info{}, err
	}
	p, err := ns.resolve(who, op.Path)
	switch {
	case err != nil:
	case !op.Parents && p.lacksParent(who):
		err = fail(path.Dir(op.Path), fault.NotFound)
	case op.Visible && !op.Overwrite && p.entry.exists() && p.entry.lease() != nil:
		err = p.entry.needClosed()
	default:
		err = p.admitFile(who, op.Overwrite, usage{files: 1})
	}
	if err != nil {
		return Info{}, err
	}
	a.Group = p.dir.attrs().Group
	file := ns.newInode(FileID(ns.next(at)), ns.attributes.acquire(a))
	file.touch(at)
	file.accessed = file.modified
	l := &lease{Holder: op.Holder, User: who.User, Modified: op.Modified}
	ns.leases[file.slot] = l
	// A block that no one has asked for yet must not take up a quota.
	if isPipeline(op.Pipeline) && (!op.Visible || !p.dir.underSpaceQuota()) {
		file.beginBlock(at, op.Pipeline)
	}
	if op.Visible {
		p.fill(at, who, file, dirMode)
	} else {
		l.Draft = &draft{p.makeParents(at, who, dirMode).id, p.name, op.Overwrite, op.Mode != nil}
	}
	return file.infoWithBlocks(who), nil
}

// admitFile is asked of a draft at Create, to fail early, and at Complete, to decide.
func (p place) admitFile(who trust.Caller, overwrite bool, what usage) error {
	if p.entry.exists() {
		if p.entry.isDir() {
			return fail(p.entry.path(), fault.IsDirectory)
		}
		if err := cmp.Or(p.vacant(false, overwrite), p.entry.permit(who, write)); err != nil {
			return err
		}
	}
	return p.admit(who, what, inode{})
}

func (ns *Namespace) placeOf(d *draft) (place, error) {
	dir := ns.inode(d.Dir)
	if !dir.within(ns.root) || !dir.isDir() {
		return place{}, fault.NotFound.Errorf("%s: its directory was deleted while it was being written", d.Name)
	}
	return place{dir: dir, name: d.Name, entry: dir.child(d.Name)}, nil
}

// Complete ends the lease, and gives a draft its name. Repeating it is harmless.
type Complete struct {
	Last Seal `cbor:"1,keyasint"`
	// Minimum is how many replicas every block that was written must have.
	Minimum int `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) complete(at state.Moment, who trust.Caller, op Complete) error {
	e, err := ns.ending(who, op.Last)
	if err != nil {
		if ns.closedWith(op.Last) {
			return nil
		}
		return err
	}
	file, l := e.file, e.file.lease()
	for i := l.Kept; i < e.keep; i++ {
		if have := len(file.block(i).nodes()); have < op.Minimum {
			return fault.NoDataNodes.Errorf("block %d of the file reached %d nodes and needs %d: see `bigc status`, then write it again", i, have, op.Minimum)
		}
	}
	var p place
	if l.Draft != nil {
		if p, err = ns.placeOf(l.Draft); err != nil {
			return err
		}
		if err := p.admitFile(who, l.Draft.Overwrite, usage{files: 1, space: e.size * int64(file.attrs().Replication)}); err != nil {
			return err
		}
	}
	file.edit(e.apply)
	file.close(at)
	if l.Draft == nil {
		return nil
	}
	if p.entry.exists() && !l.Draft.OwnMode { // a private file stays private
		a, was := *file.attrs(), p.entry.attrs()
		a.Group, a.Mode = was.Group, a.Mode&was.Mode
		file.setAttrs(a)
	}
	p.fill(at, who, file, dirMode)
	return nil
}

// closedWith reports whether a file has been closed just as its writer says.
func (ns *Namespace) closedWith(last Seal) bool {
	file := ns.inode(last.File)
	if !file.within(ns.root) || file.isDir() || file.lease() != nil {
		return false
	}
	b := file.lastBlock()
	return last.Length == 0 || b.exists() && b.id == last.Block && b.stamp == last.Stamp && int64(b.length) == last.Length
}

// Append opens a closed file for writing, and with it a last block that has room.
type Append struct {
	Path   string `cbor:"1,keyasint,omitempty"`
	Holder string `cbor:"2,keyasint,omitempty"`
	// NewBlock leaves the last block as it is.
	NewBlock bool `cbor:"3,keyasint,omitempty"`
	// Down are the nodes that the NameNode leaves out of the pipeline.
	Down []peer.ID `cbor:"4,keyasint,omitempty"`
}

// Appendable returns the block that op would go on in, or a zero one.
func (ns *Namespace) Appendable(who trust.Caller, op Append) Block {
	if file, err := ns.findFile(who, op.Path, write); err == nil && file.lease() == nil && file.roomInLast(op) > 0 {
		return *file.describeLast()
	}
	return Block{}
}

func (n inode) roomInLast(op Append) int64 {
	if b := n.lastBlock(); b.exists() && !op.NewBlock {
		return n.attrs().BlockSize - int64(b.length)
	}
	return 0
}

func (ns *Namespace) append(who trust.Caller, op Append) (Info, error) {
	file, err := ns.findFile(who, op.Path, write)
	if err != nil {
		return Info{}, err
	}
	if err := cmp.Or(checkHolder(op.Holder), file.needClosed()); err != nil {
		return Info{}, err
	}
	l := &lease{Holder: op.Holder, User: who.User, Kept: file.blockCount()}
	if room := file.roomInLast(op); room > 0 {
		b := file.lastBlock()
		pipeline := without(b.nodes(), op.Down...)
		if len(pipeline) == 0 {
			return Info{}, fault.NoDataNodes.Errorf("%s: no node that has its last block is up: see `bigc fs fsck`", op.Path)
		}
		if err := file.parent().afford(usage{space: room * int64(file.attrs().Replication)}, inode{}); err != nil {
			return Info{}, err
		}
		l.Kept--
		l.openBlock = openBlock{Writing: true, Since: b.stamp, Had: int64(b.length), Left: without(b.nodes(), pipeline...)}
		b.setNodes(pipeline)
	}
	file.edit(func() { ns.leases[file.slot] = l })
	return file.opened(who), nil
}

func (n inode) opened(who trust.Caller) Info {
	info := n.info(who)
	info.Last = n.describeLast()
	return info
}

// stillOpen answers a repeated Create or Append.
func (ns *Namespace) stillOpen(who trust.Caller, path, holder string) (Info, error) {
	if file, err := ns.find(who, path); err == nil && file.heldBy(who, holder) {
		return file.opened(who), nil
	}
	return Info{}, errNoLease
}

func isPipeline(nodes []peer.ID) bool {
	for i, id := range nodes {
		if i == 2*maxReplication || slices.Contains(nodes[:i], id) {
			return false
		}
	}
	return len(nodes) > 0
}
