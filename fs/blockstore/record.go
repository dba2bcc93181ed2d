package blockstore

import (
	"math/bits"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// MaxSmall is the length up to which a replica that arrives in one packet is packed.
const MaxSmall = 128 << 10

// record describes a packed replica. It is stored twice: as a slot of the pack's
// table, and ahead of the replica's checksums and data.
type record struct {
	namespace.Replica
	offset, length uint32
	checksum       transfer.Checksum
}

const slotSize = 32

func (r record) size() int64 { return slotSize + r.checksum.Size(int64(r.length)) + int64(r.length) }

func (r record) encode() []byte {
	slot := order.AppendUint64(order.AppendUint64(make([]byte, 0, slotSize), uint64(r.Block)), uint64(r.Stamp))
	slot = order.AppendUint32(order.AppendUint32(slot, r.offset), r.length)
	return sealed(append(slot, byte(r.checksum.Type), byte(bits.TrailingZeros64(uint64(r.checksum.Chunk))), 0, 0))
}

// decodeRecord reports false for a slot that is free, erased or damaged.
func decodeRecord(slot []byte) (r record, ok bool) {
	r.Block, r.Stamp = namespace.BlockID(order.Uint64(slot)), namespace.Stamp(order.Uint64(slot[8:]))
	r.offset, r.length = order.Uint32(slot[16:]), order.Uint32(slot[20:])
	r.checksum = transfer.Checksum{Type: transfer.ChecksumType(slot[24]), Chunk: 1 << slot[25]}
	return r, r.length > 0 && r.length <= MaxSmall && r.offset >= tableSize && intact(slot[:slotSize]) && r.checksum.Validate() == nil
}

// packed is a packed replica in memory.
type packed struct {
	checksum   transfer.Checksum
	sums, data []byte
	buffer     *transfer.Packet
}

func (s *Store) readPacked(e entry) (*packed, error) {
	f, err := openFile(s.disks[e.disk].packPath(e.pack), false)
	if err != nil {
		return nil, unreadable(err)
	}
	defer f.Close()
	buffer := transfer.NewPacket()
	buffer.Resize(0, e.size)
	err = readAt(f, buffer.Data, int64(e.offset))
	r, ok := decodeRecord(buffer.Data)
	if err == nil && (!ok || r.Replica != e.Replica || r.size() != e.size) {
		err = fault.Corrupt.Errorf("the replica's record is damaged")
	}
	if err != nil {
		buffer.Release()
		return nil, err
	}
	split := e.size - int64(r.length)
	return &packed{r.checksum, buffer.Data[slotSize:split], buffer.Data[split:], buffer}, nil
}

func (r *packed) read(p *transfer.Packet, end int64) error {
	if end > int64(len(r.data)) {
		return tooShort(int64(len(r.data)), end)
	}
	end = min(int64(len(r.data)), r.checksum.Ceil(end))
	p.Sums = append(p.Sums[:0], r.sums[r.checksum.Size(p.Offset):r.checksum.Size(end)]...)
	p.Data = append(p.Data[:0], r.data[p.Offset:end]...)
	return r.checksum.Verify(p)
}

func (r *packed) close() { r.buffer.Release() }
