package namespace

import (
	"unique"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
)

const (
	tableSequence uint8 = iota + 1 // one record; it must load first
	tableInodes                    // by FileID
	tableGarbage                   // by BlockID
)

type sequenceRecord struct {
	Last uint64 `cbor:"1,keyasint,omitempty"`
}

type inodeRecord struct {
	Parent     FileID     `cbor:"1,keyasint,omitempty"`
	Name       string     `cbor:"2,keyasint,omitempty"`
	Dir        bool       `cbor:"3,keyasint,omitempty"`
	Modified   int64      `cbor:"4,keyasint,omitempty"`
	Attributes attributes `cbor:"5,keyasint"`
	Blocks     []Block    `cbor:"6,keyasint,omitempty"`
	Lease      *lease     `cbor:"7,keyasint,omitempty"`
}

type garbageRecord struct {
	Stamps map[peer.ID]Stamp `cbor:"1,keyasint,omitempty"`
}

// edge waits for Loaded, as a rename can put an inode under a newer directory.
type edge struct {
	child  *inode
	parent FileID
}

// Drain implements state.Machine.
func (ns *Namespace) Drain(limit int, put func(state.Key, []byte)) bool {
	return ns.dirty.Drain(limit, put, func(key state.Key) []byte {
		switch key.Table {
		case tableInodes:
			return ns.encodeInode(FileID(key.ID))
		case tableGarbage:
			return ns.encodeGarbage(BlockID(key.ID))
		}
		return state.Encode(sequenceRecord{Last: ns.last})
	})
}

func (ns *Namespace) encodeInode(id FileID) []byte {
	n := ns.inode(id)
	if n == nil {
		return nil
	}
	r := inodeRecord{Name: n.name, Dir: n.isDir(), Modified: n.modified, Attributes: n.attributes.Value(), Lease: ns.leases[id]}
	if n.parent != nil {
		r.Parent = n.parent.id
	}
	for _, b := range n.blocks {
		r.Blocks = append(r.Blocks, Block{ID: b.id, Stamp: b.stamp, Length: b.length, Nodes: b.nodes.unpack(), Corrupt: ns.corrupt[b.id]})
	}
	return state.Encode(r)
}

func (ns *Namespace) encodeGarbage(id BlockID) []byte {
	stamps := map[peer.ID]Stamp{}
	for node, pending := range ns.garbage {
		if stamp, ok := pending[id]; ok {
			stamps[node] = stamp
		}
	}
	if len(stamps) == 0 {
		return nil
	}
	return state.Encode(garbageRecord{stamps})
}

// Load implements state.Machine.
func (ns *Namespace) Load(key state.Key, value []byte) error {
	switch key.Table {
	case tableSequence:
		var r sequenceRecord
		err := state.Decode(value, &r)
		ns.clear() // records replace the directories that Reset assumed
		ns.last = r.Last
		return err
	case tableInodes:
		return ns.loadInode(FileID(key.ID), value)
	case tableGarbage:
		var r garbageRecord
		err := state.Decode(value, &r)
		for node, stamp := range r.Stamps {
			ns.addGarbage(node, Replica{BlockID(key.ID), stamp})
		}
		return err
	}
	return fault.Unsupported.Errorf("the file system has records of a newer version (table %d): upgrade bigc", key.Table)
}

func (ns *Namespace) loadInode(id FileID, value []byte) error {
	var r inodeRecord
	if err := state.Decode(value, &r); err != nil {
		return err
	}
	n := &inode{id: id, attributes: unique.Make(r.Attributes), blocks: make([]block, len(r.Blocks))}
	if r.Dir {
		n = newDirectory(id, r.Attributes)
	}
	n.name, n.modified = r.Name, r.Modified
	for i := range n.blocks {
		b := r.Blocks[i]
		n.blocks[i] = block{b.ID, b.Stamp, b.Length, packNodes(b.Nodes)}
		ns.blocks.ReplaceOrInsert(blockRef{b.ID, n})
		if len(b.Corrupt) > 0 {
			ns.corrupt[b.ID] = b.Corrupt
		}
	}
	ns.inodes.ReplaceOrInsert(n)
	if r.Lease != nil {
		ns.leases[id] = r.Lease
	} else if id != rootID {
		ns.parents = append(ns.parents, edge{n, r.Parent})
	}
	return nil
}

// Loaded implements state.Machine.
func (ns *Namespace) Loaded() error {
	if ns.root = ns.inode(rootID); ns.root == nil || !ns.root.isDir() {
		return fault.Corrupt.Errorf("the file system has no root directory")
	}
	for _, e := range ns.parents {
		dir := ns.inode(e.parent)
		if dir == nil || !dir.isDir() {
			return fault.Corrupt.Errorf("inode %d lies in %d, which is no directory", e.child.id, e.parent)
		}
		dir.adopt(e.child.name, e.child)
	}
	ns.parents = nil
	return nil
}
