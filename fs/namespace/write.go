package namespace

import (
	"cmp"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Seal says that every node of a pipeline has synced the whole block. AddBlock
// and Complete carry one too. Repeating it is harmless.
type Seal struct {
	File FileID `cbor:"1,keyasint,omitempty"`
	// Block is the last that the writer has filled, or 0 if it has filled none.
	Block  BlockID `cbor:"2,keyasint,omitempty"`
	Stamp  Stamp   `cbor:"3,keyasint,omitempty"`
	Length int64   `cbor:"4,keyasint,omitempty"`
	Holder string  `cbor:"5,keyasint,omitempty"`
}

// ending is a Seal that has been checked.
type ending struct {
	file inode
	// keep is how many blocks stay. One more may follow, which its writer has not used.
	keep int
	// length is that of the last which stays, and size the file's.
	length, size int64
}

func (ns *Namespace) ending(who trust.Caller, op Seal) (ending, error) {
	file, err := ns.leased(who, op.File, op.Holder)
	if err != nil {
		return ending{}, err
	}
	e := ending{file: file, keep: file.blockCount(), size: file.size()}
	if last := file.lastBlock(); last.exists() && last.length == 0 && (last.id != op.Block || op.Length == 0) {
		if e.keep--; last.id == op.Block {
			return e, nil
		}
	}
	if op.Block == 0 && e.keep == file.lease().Kept {
		return e, nil
	}
	if e.keep > 0 {
		b := file.block(e.keep - 1)
		more := op.Length - int64(b.length)
		// What is Known is no floor: an Fsync names no block, and may have meant the one before.
		fits := b.open() && op.Length >= max(1, file.lease().Had) && op.Length <= file.attrs().BlockSize
		if b.id == op.Block && b.stamp == op.Stamp && (more == 0 || fits) {
			e.length, e.size = op.Length, e.size+more
			return e, nil
		}
	}
	return ending{}, fault.Conflict.Errorf("block %d with stamp %d and %d bytes does not end file %d", op.Block, op.Stamp, op.Length, op.File)
}

func (e ending) apply() {
	if e.keep < e.file.blockCount() {
		e.file.dropBlock()
	} else if e.file.lease().Writing {
		e.file.sealBlock(e.length)
	}
}

// sealBlock ends the writing of the last block. Replicas that missed any of it are stale.
func (n inode) sealBlock(length int64) {
	ns, l, b := n.ns, n.lease(), n.lastBlock()
	if b.stamp == l.Since && length == l.Had {
		b.setNodes(append(b.nodes(), l.Left...))
	} else {
		// They may have any stamp that was reserved before the last.
		stale := Replica{b.id, max(b.stamp-1, l.Since)}
		for _, node := range append(l.Left, ns.corrupt[b.id]...) {
			ns.condemn(node, stale)
		}
		delete(ns.corrupt, b.id)
	}
	b.length, l.openBlock = uint32(length), openBlock{}
	ns.changes.note(b.id)
}

func (ns *Namespace) seal(who trust.Caller, op Seal) error {
	e, err := ns.ending(who, op)
	if err == nil {
		e.file.edit(e.apply)
	}
	return err
}

// begun returns the block that follows the writer's last, unless op would have another.
func (e ending) begun(op AddBlock) *Block {
	if b := e.file.lastBlock(); e.keep < e.file.blockCount() && b.id != op.Previous.Block {
		nodes := b.nodes()
		if len(without(nodes, op.Failed...)) == len(nodes) && (b.id != op.Outdated || e.file.lease().Flushed) {
			return e.file.describeLast()
		}
	}
	return nil
}

// Begun returns the block that AddBlock would answer with and not have to begin, or a zero one.
func (ns *Namespace) Begun(who trust.Caller, op AddBlock) (Block, error) {
	e, err := ns.ending(who, op.Previous)
	if err != nil {
		return Block{}, err
	}
	return *cmp.Or(e.begun(op), &Block{}), nil
}

// Replication checks a writer's account of its file, and returns the file's replication.
func (ns *Namespace) Replication(who trust.Caller, last Seal) (int, error) {
	e, err := ns.ending(who, last)
	if err != nil {
		return 0, err
	}
	return e.file.attrs().Replication, nil
}

// Short returns the blocks that a writer has filled on fewer than minimum nodes.
func (ns *Namespace) Short(who trust.Caller, last Seal, minimum int) (short []BlockID) {
	if e, err := ns.ending(who, last); err == nil {
		for i := e.file.lease().Kept; i < e.keep; i++ {
			if b := e.file.block(i); len(b.nodes()) < minimum {
				short = append(short, b.id)
			}
		}
	}
	return short
}

// AddBlock begins a block on the given pipeline. If one has been begun after Previous,
// this is a repeat, and that one is the answer unless it has a node that Failed.
type AddBlock struct {
	Previous Seal      `cbor:"1,keyasint"`
	Pipeline []peer.ID `cbor:"2,keyasint,omitempty"`
	Failed   []peer.ID `cbor:"3,keyasint,omitempty"`
	// Outdated is a first block of which a node has gone down since the file was made.
	// It is replaced too, unless the writer has flushed it.
	Outdated BlockID `cbor:"4,keyasint,omitempty"`
}

func (ns *Namespace) addBlock(at state.Moment, who trust.Caller, op AddBlock) (Block, error) {
	e, err := ns.ending(who, op.Previous)
	if err != nil {
		return Block{}, err
	}
	file := e.file
	if begun := e.begun(op); begun != nil {
		return *begun, nil
	}
	if e.keep >= maxFileBlocks {
		return Block{}, errTooManyBlocks
	}
	if !isPipeline(op.Pipeline) {
		return Block{}, fault.Invalid.Errorf("%v is not a pipeline", op.Pipeline)
	}
	if err := file.affordExtent(e.size + file.attrs().BlockSize); err != nil {
		return Block{}, err
	}
	file.edit(func() {
		e.apply()
		file.beginBlock(at, op.Pipeline)
	})
	return *file.describeLast(), nil
}

var errTooManyBlocks = fault.TooLarge.Errorf("a file may have at most %d blocks: use a larger block size", maxFileBlocks)

// affordExtent decides whether an open file may grow to extent bytes. A draft is
// charged only once it is complete, and is stopped here if it is too large already.
func (n inode) affordExtent(extent int64) error {
	a, d := n.attrs(), n.lease().Draft
	if d == nil {
		return n.parent().afford(usage{space: (extent - n.extent()) * int64(a.Replication)}, inode{})
	}
	p, err := n.ns.placeOf(d)
	if err != nil {
		return err
	}
	return p.dir.afford(usage{space: (extent-a.BlockSize)*int64(a.Replication) - p.entry.usage().space}, inode{})
}

func (n inode) beginBlock(at state.Moment, pipeline []peer.ID) {
	n.newBlock(blockCell{id: BlockID(n.ns.next(at)), stamp: firstStamp}, pipeline)
	n.lease().openBlock = openBlock{Writing: true, Since: firstStamp}
}

// AbandonBlock gives up a last block that has no data. Repeating it is harmless.
type AbandonBlock struct {
	File   FileID  `cbor:"1,keyasint,omitempty"`
	Holder string  `cbor:"2,keyasint,omitempty"`
	Block  BlockID `cbor:"3,keyasint,omitempty"`
}

func (ns *Namespace) abandonBlock(who trust.Caller, op AbandonBlock) error {
	file, err := ns.leased(who, op.File, op.Holder)
	b := ns.block(op.Block)
	switch {
	case err != nil || !b.exists():
		return err
	case b.file != file.slot || b.length > 0:
		return fault.Conflict.Errorf("block %d is not an empty end of file %d", op.Block, op.File)
	}
	file.edit(file.dropBlock)
	return nil
}

// Fsync confirms the lease, notes that the last block has flushed bytes, and raises
// what is Known of it to Length.
type Fsync struct {
	File   FileID `cbor:"1,keyasint,omitempty"`
	Holder string `cbor:"2,keyasint,omitempty"`
	Length int64  `cbor:"3,keyasint,omitempty"`
}

func (ns *Namespace) fsync(who trust.Caller, op Fsync) error {
	file, err := ns.leased(who, op.File, op.Holder)
	if err != nil {
		return err
	}
	if op.Length > file.attrs().BlockSize {
		return fault.Invalid.Errorf("%d bytes do not fit in a block of file %d", op.Length, op.File)
	}
	if b, l := file.lastBlock(), file.lease(); l.Writing {
		file.edit(func() { b.length, l.Flushed = uint32(max(op.Length, int64(b.length))), true })
	}
	return nil
}
