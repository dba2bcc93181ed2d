package namespace

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"unique"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// The defaults and limits of a file.
const (
	DefaultBlockSize   = 128 << 20
	DefaultReplication = 3

	minBlockSize   = 4 << 10
	maxBlockSize   = 2 << 30
	blockSizeUnit  = 512 // a block holds whole checksum chunks
	maxReplication = 16
	maxFileBlocks  = 100_000
)

// lease marks a file that is being written, and says where it will appear. When
// it ends is not replicated: the NameNode hears the renewals, and proposes Abandon.
type lease struct {
	Dir       FileID `cbor:"1,keyasint,omitempty"`
	Name      string `cbor:"2,keyasint,omitempty"`
	Overwrite bool   `cbor:"3,keyasint,omitempty"`
}

// Leases returns the files that are being written.
func (ns *Namespace) Leases() []FileID { return slices.Sorted(maps.Keys(ns.leases)) }

// Draft describes a file that who is writing, with its blocks.
func (ns *Namespace) Draft(who trust.Caller, id FileID) (Info, error) {
	file, err := ns.leased(who, id)
	if err != nil {
		return Info{}, err
	}
	return ns.info(file, true), nil
}

// DraftReplication is one field of Draft, in a time that does not grow with the file.
func (ns *Namespace) DraftReplication(who trust.Caller, id FileID) (int, error) {
	file, err := ns.leased(who, id)
	if err != nil {
		return 0, err
	}
	return file.attributes.Value().Replication, nil
}

func (ns *Namespace) leased(who trust.Caller, id FileID) (*inode, error) {
	if ns.leases[id] != nil {
		if file := ns.inode(id); file.ownedBy(who) {
			return file, nil
		}
	}
	return nil, fault.NoLease.Errorf("the file is no longer open, as its writer was out of touch for too long: write it again")
}

// Create starts a file. Zero values stand for the defaults.
type Create struct {
	Path string `cbor:"1,keyasint,omitempty"`
	// Overwrite replaces an existing file, once the new one is complete.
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
	// Mode is 644 if nil.
	Mode *Mode `cbor:"8,keyasint,omitempty"`
	// Pipeline, which the NameNode chooses, begins the first block in the same command.
	Pipeline []peer.ID `cbor:"9,keyasint,omitempty"`
}

func (ns *Namespace) create(at state.Moment, who trust.Caller, op Create) (Info, error) {
	a := attributes{
		Owner: who.User, Mode: fileMode,
		BlockSize: cmp.Or(op.BlockSize, DefaultBlockSize), Replication: cmp.Or(op.Replication, DefaultReplication),
	}
	if a.BlockSize < minBlockSize || a.BlockSize > maxBlockSize || a.BlockSize%blockSizeUnit != 0 {
		return Info{}, fault.Invalid.Errorf("block size %d: choose a multiple of %d from 4K to 2G", a.BlockSize, blockSizeUnit)
	}
	if a.Replication < 1 || a.Replication > maxReplication {
		return Info{}, fault.Invalid.Errorf("replication %d: choose from 1 to %d", a.Replication, maxReplication)
	}
	dir, missing, err := ns.resolve(who, op.Path)
	switch {
	case err != nil:
	case len(missing) == 0 && dir.isDir():
		err = fail(op.Path, fault.IsDirectory)
	case len(missing) == 0:
		dir = dir.parent
	case len(missing) > 1 && !op.Parents:
		err = fail(path.Dir(op.Path), fault.NotFound)
	default:
		dir, err = ns.makeDirectories(at, who, dir, missing[:len(missing)-1])
	}
	if err != nil {
		return Info{}, err
	}
	l := &lease{Dir: dir.id, Name: path.Base(op.Path), Overwrite: op.Overwrite}
	if err := l.permit(who, dir); err != nil {
		return Info{}, err
	}
	a.Group = dir.attributes.Value().Group
	file := &inode{id: FileID(ns.next(at)), attributes: unique.Make(a)}
	ns.inodes.ReplaceOrInsert(file)
	ns.leases[file.id] = l
	ns.touch(at, file)
	return ns.info(file, false), nil
}

// permit is asked at Create, to fail early, and again at Complete, to decide.
func (l *lease) permit(who trust.Caller, dir *inode) error {
	if err := dir.permitLink(who, l.Name, false, l.Overwrite); err != nil {
		return err
	}
	if old := dir.child(l.Name); old != nil {
		return old.permit(who, write)
	}
	return nil
}

// Seal says that every node of a pipeline has synced the whole block. AddBlock
// and Complete carry one too. Repeating it is harmless.
type Seal struct {
	File FileID `cbor:"1,keyasint,omitempty"`
	// Block is the file's last block, or 0 if it has none worth keeping.
	Block  BlockID `cbor:"2,keyasint,omitempty"`
	Stamp  Stamp   `cbor:"3,keyasint,omitempty"`
	Length int64   `cbor:"4,keyasint,omitempty"`
	Holder string  `cbor:"5,keyasint,omitempty"`
}

// sealing checks op, and returns the file and how many of its blocks stay. One
// that was begun after op.Block has been given up by its writer.
func (ns *Namespace) sealing(who trust.Caller, op Seal) (file *inode, keep int, err error) {
	if file, err = ns.leased(who, op.File); err != nil {
		return nil, 0, err
	}
	keep = len(file.blocks)
	if keep > 0 && file.blocks[keep-1].id != op.Block && file.blocks[keep-1].length == 0 {
		keep--
	}
	if keep == 0 && op.Block == 0 {
		return file, 0, nil
	}
	if keep > 0 {
		b := file.blocks[keep-1]
		fits := op.Length > 0 && op.Length <= file.attributes.Value().BlockSize
		if b.id == op.Block && b.stamp == op.Stamp && fits && (b.length == 0 || b.length == op.Length) {
			return file, keep, nil
		}
	}
	return nil, 0, fault.Conflict.Errorf("block %d with stamp %d and %d bytes does not end file %d", op.Block, op.Stamp, op.Length, op.File)
}

func (ns *Namespace) sealBlocks(file *inode, keep int, length int64) {
	for _, b := range file.blocks[keep:] {
		ns.destroyBlock(b)
	}
	if file.blocks = file.blocks[:keep]; keep > 0 {
		file.blocks[keep-1].length = length
		ns.changes.note(file.blocks[keep-1].id)
	}
	ns.mark(file)
}

func (ns *Namespace) seal(who trust.Caller, op Seal) error {
	file, keep, err := ns.sealing(who, op)
	if err == nil {
		ns.sealBlocks(file, keep, op.Length)
	}
	return err
}

// AddBlock begins a block on the given pipeline.
type AddBlock struct {
	Previous Seal      `cbor:"1,keyasint"`
	Pipeline []peer.ID `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) addBlock(at state.Moment, who trust.Caller, op AddBlock) (Block, error) {
	file, keep, err := ns.sealing(who, op.Previous)
	if err != nil {
		return Block{}, err
	}
	if keep >= maxFileBlocks {
		return Block{}, fault.TooLarge.Errorf("a file may have at most %d blocks: use a larger block size", maxFileBlocks)
	}
	if !isPipeline(op.Pipeline) {
		return Block{}, fault.Invalid.Errorf("%v is not a pipeline", op.Pipeline)
	}
	ns.sealBlocks(file, keep, op.Previous.Length)
	id := ns.next(at)
	b := block{id: BlockID(id), stamp: Stamp(id), nodes: packNodes(op.Pipeline)}
	file.blocks = append(file.blocks, b)
	ns.blocks.ReplaceOrInsert(blockRef{b.id, file})
	return ns.describe(file, b), nil
}

func isPipeline(nodes []peer.ID) bool {
	return len(nodes) > 0 && len(slices.Compact(slices.Sorted(slices.Values(nodes)))) == len(nodes)
}

// Restamp goes on with a block on part of its pipeline. The new stamp makes the
// replicas that were left behind stale.
type Restamp struct {
	File     FileID    `cbor:"1,keyasint,omitempty"`
	Block    BlockID   `cbor:"2,keyasint,omitempty"`
	Pipeline []peer.ID `cbor:"3,keyasint,omitempty"`
	Holder   string    `cbor:"4,keyasint,omitempty"`
	// Stamp has been reserved. If it is 0 the NameNode chooses one.
	Stamp Stamp `cbor:"5,keyasint,omitempty"`
}

func (ns *Namespace) restamp(at state.Moment, who trust.Caller, op Restamp) (Block, error) {
	file, err := ns.leased(who, op.File)
	if err != nil {
		return Block{}, err
	}
	ref, ok := ns.blocks.Get(blockRef{id: op.Block})
	if !ok || ref.file != file || ref.block().length != 0 {
		return Block{}, fault.Conflict.Errorf("block %d of file %d is not being written", op.Block, op.File)
	}
	b := ref.block()
	old := b.nodes.unpack()
	if !isPipeline(op.Pipeline) || len(without(op.Pipeline, old...)) > 0 {
		return Block{}, fault.Invalid.Errorf("%v is not part of the pipeline %v", op.Pipeline, old)
	}
	for _, node := range without(old, op.Pipeline...) {
		ns.condemn(node, Replica{b.id, b.stamp})
	}
	b.stamp, b.nodes = Stamp(ns.next(at)), packNodes(op.Pipeline)
	ns.mark(file)
	return ns.describe(file, *b), nil
}

// Complete ends the lease and gives the file its name.
type Complete struct {
	Last Seal `cbor:"1,keyasint"`
	// Minimum is how many replicas every block must have.
	Minimum int `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) complete(at state.Moment, who trust.Caller, op Complete) error {
	file, keep, err := ns.sealing(who, op.Last)
	if err != nil {
		return err
	}
	for i, b := range file.blocks[:keep] {
		if have := len(b.nodes.unpack()); have < op.Minimum {
			return fault.Unavailable.Errorf("block %d of the file reached %d nodes and needs %d: see `bigc status`, then write it again", i, have, op.Minimum)
		}
	}
	l := ns.leases[file.id]
	dir := ns.inode(l.Dir)
	if dir == nil {
		return fault.NotFound.Errorf("%s: its directory was deleted while it was being written", l.Name)
	}
	if err := l.permit(who, dir); err != nil {
		return err
	}
	ns.sealBlocks(file, keep, op.Last.Length)
	delete(ns.leases, file.id)
	if old := dir.child(l.Name); old != nil { // a private file stays private
		a, was := file.attributes.Value(), old.attributes.Value()
		a.Group, a.Mode = was.Group, a.Mode&was.Mode
		ns.setAttributes(file, a)
	}
	ns.touch(at, file)
	ns.link(at, dir, l.Name, file)
	return nil
}

// Abandon ends the lease and throws the file away.
type Abandon struct {
	File   FileID `cbor:"1,keyasint,omitempty"`
	Holder string `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) abandon(who trust.Caller, op Abandon) error {
	file, err := ns.leased(who, op.File)
	if err != nil {
		return err
	}
	delete(ns.leases, file.id)
	ns.destroy(file)
	return nil
}
