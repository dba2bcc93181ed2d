package namespace

import (
	"encoding/binary"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

// Inodes are stored, and descriptions sent, by the million. So they are varints and
// counted bytes, which CBOR then carries as one string.

type writer []byte

func (w writer) uint(v uint64) writer { return binary.AppendUvarint(w, v) }
func (w writer) int(v int64) writer   { return w.uint(uint64(v)) }
func (w writer) count(n int) writer   { return w.uint(uint64(n)) }
func (w writer) text(s string) writer { return append(w.count(len(s)), s...) }

func (w writer) flags(set ...bool) writer {
	var bits byte
	for i, on := range set {
		if on {
			bits |= 1 << i
		}
	}
	return append(w, bits)
}

func (w writer) nodes(nodes []peer.ID) writer {
	w = w.count(len(nodes))
	for _, id := range nodes {
		w = binary.BigEndian.AppendUint64(w, uint64(id))
	}
	return w
}

// reader returns zeros after a failure, so that its caller need check only at the end.
type reader struct {
	rest []byte
	bad  bool
	// copied is all of the input, of which each text is a part.
	copied string
}

func newReader(data []byte) *reader { return &reader{rest: data, copied: string(data)} }

func (r *reader) uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if r.bad = r.bad || n <= 0; r.bad {
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) int() int64 { return int64(r.uint()) }

// count reads how many items follow, each of at least size bytes.
func (r *reader) count(size int) int {
	n := r.uint()
	if r.bad = r.bad || n > uint64(len(r.rest)/size); r.bad {
		return 0
	}
	return int(n)
}

func (r *reader) bytes() (view []byte) {
	n := r.count(1)
	view, r.rest = r.rest[:n], r.rest[n:]
	return view
}

func (r *reader) text() string {
	n := len(r.bytes())
	end := len(r.copied) - len(r.rest)
	return r.copied[end-n : end]
}

func (r *reader) flags(set ...*bool) {
	bits := r.uint()
	for i, on := range set {
		*on = bits>>i&1 != 0
	}
}

func (r *reader) nodes(into []peer.ID) []peer.ID {
	for range r.count(8) {
		into, r.rest = append(into, peer.ID(binary.BigEndian.Uint64(r.rest))), r.rest[8:]
	}
	return into
}

func (r *reader) err() error {
	if r.bad {
		return fault.Corrupt.Errorf("a description of a file is cut short or malformed")
	}
	return nil
}

func (w writer) block(b *Block) writer {
	return w.uint(uint64(b.ID)).uint(uint64(b.Stamp)).int(b.Length).int(b.Known).int(b.Offset).int(b.Limit).
		count(b.Replication).nodes(b.Nodes).nodes(b.Corrupt)
}

func (r *reader) block() Block {
	return Block{
		ID: BlockID(r.uint()), Stamp: Stamp(r.uint()), Length: r.int(), Known: r.int(), Offset: r.int(), Limit: r.int(),
		Replication: int(r.uint()), Nodes: r.nodes(nil), Corrupt: r.nodes(nil),
	}
}

func (w writer) info(i *Info) writer {
	w = w.uint(uint64(i.ID)).text(i.Name).int(i.Size).int(i.BlockSize).count(i.Replication).text(i.Owner).text(i.Group).
		uint(uint64(i.Mode)).int(i.Modified.UnixMilli()).int(i.Accessed.UnixMilli()).count(i.Children).
		flags(i.Dir, i.Open, i.Readable, i.Last != nil).count(len(i.Blocks))
	for b := range i.Blocks {
		w = w.block(&i.Blocks[b])
	}
	if i.Last != nil {
		w = w.block(i.Last)
	}
	return w
}

func (r *reader) info() Info {
	i := Info{
		ID: FileID(r.uint()), Name: r.text(), Size: r.int(), BlockSize: r.int(), Replication: int(r.uint()), Owner: r.text(), Group: r.text(),
		Mode: Mode(r.uint()), Modified: fromMillis(r.int()), Accessed: fromMillis(r.int()), Children: int(r.uint()),
	}
	var hasLast bool
	r.flags(&i.Dir, &i.Open, &i.Readable, &hasLast)
	for range r.count(8) {
		i.Blocks = append(i.Blocks, r.block())
	}
	if hasLast {
		i.Last = new(r.block())
	}
	return i
}

func fromMillis(millis int64) time.Time { return time.UnixMilli(millis).UTC() }

// MarshalBinary implements encoding.BinaryMarshaler.
func (i Info) MarshalBinary() ([]byte, error) { return make(writer, 0, 128).info(&i), nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (i *Info) UnmarshalBinary(data []byte) error {
	r := newReader(data)
	*i = r.info()
	return r.err()
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (p Page) MarshalBinary() ([]byte, error) {
	w := make(writer, 0, 64+64*len(p.Entries)).text(p.Dir).count(p.Remaining).count(len(p.Entries))
	for i := range p.Entries {
		w = w.info(&p.Entries[i])
	}
	return w, nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (p *Page) UnmarshalBinary(data []byte) error {
	r := newReader(data)
	*p = Page{Dir: r.text(), Remaining: int(r.uint()), Entries: make([]Info, r.count(13))}
	for i := range p.Entries {
		p.Entries[i] = r.info()
	}
	p.More = p.Remaining > 0
	return r.err()
}
