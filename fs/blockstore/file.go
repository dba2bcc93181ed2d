package blockstore

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"syscall"

	"bigc/consensus/fault"
	"bigc/fs/transfer"
)

// file is a replica on its own. Data and checksums share it, so that one sync
// covers both:
//
//	header:   "bigcblk", version 1, checksum type and chunk size, two marks, a CRC
//	segments: a lead of 256 KiB, then the data of up to 32,768 chunks
//
// A lead has its segment's checksums from its second sector on, and the first has the
// header too. The rest is a hole, which keeps the data aligned for the page cache.
//
// Only whole chunks have their checksums in a segment. That of a last, partial chunk
// changes as it grows, so it is kept in a mark. Then nothing but the header is ever
// overwritten, and that lies in one sector, which a disk writes whole or not at all.
type file struct {
	os       *os.File
	checksum transfer.Checksum
	// mark is the end of the replica, and synced an end known to be on disk.
	mark
	synced mark
}

// mark is a length, and the checksum of the partial chunk that ends there, if any.
type mark struct {
	length int64
	crc    uint32
}

const (
	magic         = "bigcblk\x01"
	headerSize    = 44
	sectorSize    = 512
	leadSize      = 256 << 10
	segmentChunks = 32 << 10
	maxLength     = 1 << 40
)

var (
	order      = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// sealed appends a CRC to data, and intact checks one.
func sealed(data []byte) []byte { return order.AppendUint32(data, crc32.Checksum(data, castagnoli)) }

func intact(data []byte) bool {
	end := len(data) - 4
	return crc32.Checksum(data[:end], castagnoli) == order.Uint32(data[end:])
}

func createFile(path string, c transfer.Checksum) (*file, error) {
	handle, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	f := &file{os: handle, checksum: c}
	if err := f.writeHeader(); err != nil {
		return nil, errors.Join(err, handle.Close(), os.Remove(path))
	}
	return f, nil
}

func (f *file) writeHeader() error {
	header := append(make([]byte, 0, headerSize), magic...)
	header = order.AppendUint32(order.AppendUint32(header, uint32(f.checksum.Type)), uint32(f.checksum.Chunk))
	for _, m := range []mark{f.mark, f.synced} {
		header = order.AppendUint32(order.AppendUint64(header, uint64(m.length)), m.crc)
	}
	_, err := f.os.WriteAt(sealed(header), 0)
	return err
}

func (f *file) readHeader() error {
	header := make([]byte, headerSize)
	if err := readAt(f.os, header, 0); err != nil {
		return err
	}
	f.checksum = transfer.Checksum{Type: transfer.ChecksumType(order.Uint32(header[8:])), Chunk: int64(order.Uint32(header[12:]))}
	f.mark = mark{int64(order.Uint64(header[16:])), order.Uint32(header[24:])}
	f.synced = mark{int64(order.Uint64(header[28:])), order.Uint32(header[36:])}
	if string(header[:len(magic)]) != magic || !intact(header) || f.checksum.Validate() != nil ||
		f.synced.length < 0 || f.synced.length > f.length || f.length > maxLength {
		return fault.Corrupt.Errorf("the replica's header is damaged")
	}
	return nil
}

// locate says where the byte at offset and its chunk's checksum lie in the file, and
// how much data follows in its segment.
func (f *file) locate(offset int64) (sumsAt, dataAt, room int64) {
	size := f.segmentSize()
	start, within := offset/size*(leadSize+size), offset%size
	return start + sectorSize + f.checksum.Size(f.checksum.Floor(within)), start + leadSize + within, size - within
}

func (f *file) segmentSize() int64 { return segmentChunks * f.checksum.Chunk }

// size returns where the replica ends in the file.
func (f *file) size() int64 {
	if f.length == 0 {
		return headerSize
	}
	_, last, _ := f.locate(f.length - 1)
	return last + 1
}

// write appends data, given the checksums of the chunks that it touches.
func (f *file) write(sums, data []byte) error {
	end := f.mark
	for len(data) > 0 {
		sumsAt, dataAt, room := f.locate(end.length)
		n := min(room, int64(len(data)))
		whole := f.checksum.Size(f.checksum.Floor(end.length+n) - f.checksum.Floor(end.length))
		if _, err := f.os.WriteAt(sums[:whole], sumsAt); err != nil {
			return err
		}
		if _, err := f.os.WriteAt(data[:n], dataAt); err != nil {
			return err
		}
		end.length, sums, data = end.length+n, sums[whole:], data[n:]
	}
	if len(sums) == 0 {
		f.mark = mark{length: end.length}
		return nil
	}
	f.mark = mark{end.length, order.Uint32(sums)}
	return f.writeHeader()
}

// sync puts the replica on disk as far as its mark.
func (f *file) sync() error {
	if err := errors.Join(f.writeHeader(), syncData(f.os)); err != nil {
		return err
	}
	f.synced = f.mark
	return nil
}

// cut shortens a replica that is on disk. The header goes first, so that it never
// vouches for bytes that are gone.
func (f *file) cut(length int64) error {
	end := mark{length: length}
	if start := f.checksum.Floor(length); start < length {
		err := scan(f, start, length, func(p *transfer.Packet) error {
			f.checksum.Trim(p, length)
			end.crc = order.Uint32(p.Sums)
			return nil
		})
		if err != nil {
			return err
		}
	}
	f.mark, f.synced = end, end
	if err := f.sync(); err != nil {
		return err
	}
	return f.os.Truncate(f.size())
}

// salvage finds the end of a replica whose writing was cut short, and whose header
// has been read. Damage before the synced mark is no torn write, and is left to be found.
func (f *file) salvage() error {
	size, err := f.os.Seek(0, io.SeekEnd)
	if err != nil {
		return unreadable(err)
	}
	hoped, stride := f.mark, leadSize+f.segmentSize()
	f.mark = mark{length: f.checksum.Floor(size/stride*f.segmentSize() + max(0, size%stride-leadSize))}
	good := f.checksum.Floor(f.synced.length)
	advance := func(p *transfer.Packet) error {
		good = p.End()
		return nil
	}
	err = scan(f, good, f.length, advance)
	for errors.Is(err, fault.Corrupt) && scan(f, good, good+f.checksum.Chunk, advance) == nil { // the good part of that packet
	}
	if err != nil && !errors.Is(err, fault.Corrupt) {
		return err
	}
	if f.mark = hoped; f.checksum.Floor(hoped.length) != good || scan(f, good, hoped.length, advance) != nil {
		f.mark = mark{length: good}
	}
	if f.length <= f.synced.length {
		f.mark = f.synced
	}
	return nil
}

func (f *file) read(p *transfer.Packet, end int64) error {
	if end > f.length {
		return tooShort(f.length, end)
	}
	sumsAt, dataAt, room := f.locate(p.Offset)
	n := min(room, transfer.PacketSize, min(f.length, f.checksum.Ceil(end))-p.Offset)
	p.Resize(f.checksum.Size(f.checksum.Floor(n)), n)
	if err := errors.Join(readAt(f.os, p.Sums, sumsAt), readAt(f.os, p.Data, dataAt)); err != nil {
		return err
	}
	if n%f.checksum.Chunk != 0 {
		p.Sums = order.AppendUint32(p.Sums, f.crc)
	}
	return f.checksum.Verify(p)
}

func (f *file) close() { _ = f.os.Close() } // what must last has been synced

func tooShort(length, want int64) error {
	return fault.Corrupt.Errorf("the replica has %d bytes, not %d", length, want)
}

func readAt(f *os.File, buf []byte, at int64) error {
	_, err := f.ReadAt(buf, at)
	return unreadable(err)
}

// unreadable blames a failure on the replica, unless the host was merely short of
// something. File systems have many errors for a damaged disk.
func unreadable(err error) error {
	if err == nil || shortage(err) {
		return err
	}
	return fault.Corrupt.Errorf("read the replica: %v", err)
}

func shortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
