package transfer

import (
	"encoding/binary"
	"hash/crc32"

	"bigc/consensus/fault"
	"bigc/fs/proto"
)

// Checksum says how a block is checked: with one CRC for each Chunk bytes.
type Checksum struct {
	Type  ChecksumType
	Chunk int64
}

// ChecksumType is a ChecksumTypeProto.
type ChecksumType uint64

// The types of checksum. A block is never stored without one.
const (
	NoChecksum ChecksumType = iota
	CRC32
	CRC32C
)

// DefaultChecksum is what HDFS uses, so that files have the same checksum in both.
var DefaultChecksum = Checksum{CRC32C, 512}

const (
	sumSize  = 4
	minChunk = 64
	maxChunk = 64 << 10
)

// Validate refuses a checksum that the other methods cannot work with.
func (c Checksum) Validate() error {
	if c.Type != CRC32 && c.Type != CRC32C || c.Chunk < minChunk || c.Chunk > maxChunk || c.Chunk&(c.Chunk-1) != 0 {
		return fault.Unsupported.Errorf("checksum type %d over %d bytes: use CRC32C or CRC32, over a power of two from %d to %d",
			c.Type, c.Chunk, minChunk, maxChunk)
	}
	return nil
}

// Size returns how many bytes of checksums cover n bytes of data.
func (c Checksum) Size(n int64) int64 { return (n + c.Chunk - 1) / c.Chunk * sumSize }

// Floor rounds an offset down to a chunk border.
func (c Checksum) Floor(offset int64) int64 { return offset &^ (c.Chunk - 1) }

// Ceil rounds an offset up to a chunk border.
func (c Checksum) Ceil(offset int64) int64 { return c.Floor(offset + c.Chunk - 1) }

func (t ChecksumType) table() *crc32.Table {
	if t == CRC32 {
		return crc32.IEEETable
	}
	return crc32.MakeTable(crc32.Castagnoli)
}

// Sum fills in the checksums of p's data.
func (c Checksum) Sum(p *Packet) { p.Sums = c.appendSums(p.Sums[:0], 0, c.Chunk, p.Data) }

// Continue returns the checksums of the chunks that data touches when it is added to so
// many bytes. crc is that of their last, partial chunk, or else 0.
func (c Checksum) Continue(crc uint32, length int64, data []byte) []byte {
	return c.appendSums(nil, crc, c.Chunk-length%c.Chunk, data)
}

func (c Checksum) appendSums(sums []byte, crc uint32, room int64, data []byte) []byte {
	for table := c.Type.table(); len(data) > 0; crc, room = 0, c.Chunk {
		n := min(len(data), int(room))
		sums, data = binary.BigEndian.AppendUint32(sums, crc32.Update(crc, table, data[:n])), data[n:]
	}
	return sums
}

// Trim drops what a verified packet has beyond end, which is not before its start.
func (c Checksum) Trim(p *Packet, end int64) {
	if end < p.End() {
		p.Data = p.Data[:end-p.Offset]
		whole := c.Floor(end - p.Offset)
		p.Sums = c.appendSums(p.Sums[:c.Size(whole)], 0, c.Chunk, p.Data[whole:])
	}
}

// Verify checks p's data against its checksums.
func (c Checksum) Verify(p *Packet) error {
	if int64(len(p.Sums)) != c.Size(int64(len(p.Data))) {
		return fault.Invalid.Errorf("a packet of %d bytes has %d bytes of checksums", len(p.Data), len(p.Sums))
	}
	table := c.Type.table()
	for data, sums := p.Data, p.Sums; len(data) > 0; sums = sums[sumSize:] {
		n := min(len(data), int(c.Chunk))
		if crc32.Checksum(data[:n], table) != binary.BigEndian.Uint32(sums) {
			return fault.Corrupt.Errorf("checksum mismatch at byte %d of the block", p.End()-int64(len(data)))
		}
		data = data[n:]
	}
	return nil
}

func (c Checksum) encode(f proto.Fields) proto.Fields {
	return f.Varint(1, uint64(c.Type)).Varint(2, uint64(c.Chunk))
}

func (c *Checksum) decode(data []byte) error {
	return proto.Into{1: (*uint64)(&c.Type), 2: &c.Chunk}.Decode(data)
}
