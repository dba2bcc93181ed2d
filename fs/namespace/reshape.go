package namespace

import (
	"cmp"

	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Truncate shortens a file. If that cuts a block, the answer is the file, which stays
// open until its recovery has cut the replicas too.
type Truncate struct {
	Path   string `cbor:"1,keyasint,omitempty"`
	Length int64  `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) truncate(at state.Moment, who trust.Caller, op Truncate) (cut FileID, err error) {
	file, err := ns.findFile(who, op.Path, write)
	if err != nil {
		return 0, err
	}
	if l := file.lease(); l != nil && l.Truncating && file.size() == op.Length {
		return file.id, nil
	}
	if err := file.needClosed(); err != nil || op.Length == file.size() {
		return 0, err
	}
	if op.Length < 0 || op.Length > file.size() {
		return 0, fault.Invalid.Errorf("%s has %d bytes, and cannot be truncated to %d", op.Path, file.size(), op.Length)
	}
	// The new stamp would make a replica stale that may yet return with its disk.
	if there := file.blocksIn(op.Length, op.Length+1); there[0].Offset < op.Length && len(there[0].Nodes) == 0 {
		return 0, fault.NoDataNodes.Errorf("%s: no node has the block that would be cut: bring back the disk that held it, or truncate to %d bytes", op.Path, there[0].Offset)
	}
	file.edit(func() {
		for file.size() > op.Length {
			b := file.lastBlock()
			keep := int64(b.length) - (file.size() - op.Length)
			if keep <= 0 {
				file.dropBlock()
				continue
			}
			b.length, cut = uint32(keep), file.id
			ns.leases[file.slot] = &lease{
				Recovering: true, Kept: file.blockCount() - 1,
				Writing: true, Truncating: true, Since: b.stamp, Had: keep,
			}
		}
	})
	file.touch(at)
	return cut, nil
}

// Concat moves the blocks of Sources to the end of Target, and deletes them. All must
// be closed files in one directory.
type Concat struct {
	Target  string   `cbor:"1,keyasint,omitempty"`
	Sources []string `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) concat(at state.Moment, who trust.Caller, op Concat) error {
	target, err := ns.findFile(who, op.Target, write)
	switch {
	case err != nil:
		return err
	case len(op.Sources) == 0 || target.lease() != nil:
		return fault.Invalid.Errorf("%s: concat needs a closed file and at least one source", op.Target)
	case len(op.Sources) > maxFileBlocks:
		return errTooManyBlocks
	}
	var sources []inode
	var more usage
	seen, blocks := map[slot]bool{target.slot: true}, target.blockCount()
	for _, path := range op.Sources {
		n, err := ns.findFile(who, path, read)
		if err != nil {
			return err
		}
		if err := cmp.Or(n.permitUnlink(who), n.joinable(target, seen[n.slot])); err != nil {
			return err
		}
		sources, seen[n.slot], blocks = append(sources, n), true, blocks+n.blockCount()
		more.space += n.size() * int64(target.attrs().Replication-n.attrs().Replication)
	}
	if blocks > maxFileBlocks {
		return errTooManyBlocks
	}
	if err := target.parent().afford(more, inode{}); err != nil {
		return err
	}
	for _, n := range sources {
		n.unlink(at)
		target.edit(func() { target.takeBlocks(n) })
		n.destroy()
	}
	target.touch(at)
	return nil
}

func (n inode) joinable(target inode, again bool) error {
	var why string
	switch {
	case again:
		why = "it is named twice"
	case n.above != target.above:
		why = "it is in another directory"
	case n.lease() != nil || n.blockCount() == 0:
		why = "it is empty or open"
	case n.attrs().BlockSize > target.attrs().BlockSize:
		why = "its block size is larger"
	default:
		return nil
	}
	return fault.Invalid.Errorf("%s cannot be joined to %s: %s", n.path(), target.path(), why)
}

func (n inode) takeBlocks(source inode) {
	blocks := make([]block, source.blockCount())
	for i := range blocks {
		blocks[len(blocks)-1-i] = source.pop()
	}
	for _, b := range blocks {
		n.push(b)
		n.ns.changes.note(b.id)
	}
}

// SetReplication changes how many replicas a file's blocks should have.
type SetReplication struct {
	Path        string `cbor:"1,keyasint,omitempty"`
	Replication int    `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) setReplication(who trust.Caller, op SetReplication) error {
	file, err := ns.findFile(who, op.Path, write)
	if err := cmp.Or(checkReplication(op.Replication), err); err != nil {
		return err
	}
	a := *file.attrs()
	if err := file.parent().afford(usage{space: file.extent() * int64(op.Replication-a.Replication)}, inode{}); err != nil {
		return err
	}
	a.Replication = op.Replication
	file.edit(func() { file.setAttrs(a) })
	for i := range file.blockCount() {
		ns.changes.note(file.block(i).id)
	}
	return nil
}
