package namespace

import (
	"bigc/consensus/peer"
	"bigc/consensus/state"
)

const (
	tableSequence uint8 = iota + 1 // one record; it must load first
	tableInodes                    // by FileID
	tableGarbage                   // by BlockID
	tableCallers                   // by Once.Client
)

type sequenceRecord struct {
	Last     uint64 `cbor:"1,keyasint,omitempty"`
	Reserved Stamp  `cbor:"2,keyasint,omitempty"`
}

// extras end the record of an inode that has any. A new field goes here.
type extras struct {
	Lease   *lease                `cbor:"1,keyasint,omitempty"`
	Quota   *quota                `cbor:"2,keyasint,omitempty"`
	XAttrs  []XAttr               `cbor:"3,keyasint,omitempty"`
	Corrupt map[BlockID][]peer.ID `cbor:"4,keyasint,omitempty"`
}

type garbageRecord struct {
	Stamps map[peer.ID]Stamp `cbor:"1,keyasint,omitempty"`
}

// Drain implements state.Machine.
func (ns *Namespace) Drain(limit int, put func(state.Key, []byte)) bool {
	var buffer writer
	return ns.dirty.Drain(limit, put, func(key state.Key) []byte {
		switch key.Table {
		case tableInodes:
			if n := ns.inode(FileID(key.ID)); n.exists() {
				buffer = n.encode(buffer[:0])
				return buffer
			}
			return nil
		case tableGarbage:
			return ns.encodeGarbage(BlockID(key.ID))
		case tableCallers:
			return ns.callers.encode(key.ID)
		}
		return state.Encode(sequenceRecord{ns.last, ns.reserved})
	})
}

func (n inode) encode(w writer) writer {
	ns := n.ns
	var parent FileID
	if n.above != 0 {
		parent = n.parent().id
	}
	w = w.text(ns.attributes.at(n.attributes).encoded).uint(uint64(parent)).text(n.name()).int(n.modified).int(n.accessed).count(n.blockCount())
	e := extras{Lease: n.lease(), XAttrs: ns.xattrs[n.slot]}
	for i := range n.blockCount() {
		b := n.block(i)
		w = w.uint(uint64(b.id)).uint(uint64(b.stamp)).uint(uint64(b.length)).nodes(b.nodes())
		if corrupt := ns.corrupt[b.id]; corrupt != nil {
			if e.Corrupt == nil {
				e.Corrupt = map[BlockID][]peer.ID{}
			}
			e.Corrupt[b.id] = corrupt
		}
	}
	if n.isDir() && n.dir().quota != noQuotas {
		e.Quota = &n.dir().quota
	}
	if e.Lease != nil || e.Quota != nil || e.XAttrs != nil || e.Corrupt != nil {
		w = append(w, state.Encode(e)...)
	}
	return w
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
