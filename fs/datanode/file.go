package datanode

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"syscall"

	"bigc/consensus/fault"
	"bigc/fs/transfer"
)

// file is a replica on disk. Data and checksums share it, so that one sync
// covers both:
//
//	header:   "bigcblk", version 1, checksum type (u32), chunk size (u32)
//	segments: room for the checksums of 256 KiB, then up to that much data
//
// The replica's length follows from the file's.
type file struct {
	os       *os.File
	checksum transfer.Checksum
	length   int64
}

const (
	magic       = "bigcblk\x01"
	headerSize  = int64(len(magic)) + 8
	segmentSize = 256 << 10
)

func createFile(path string, c transfer.Checksum) (*file, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte(magic), uint32(c.Type)), uint32(c.Chunk))
	if _, err := f.Write(header); err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(path))
	}
	return &file{os: f, checksum: c}, nil
}

// adoptFile reads the header of an open replica, and closes it on failure.
func adoptFile(f *os.File) (*file, error) {
	r := &file{os: f}
	if err := r.readHeader(); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (f *file) readHeader() error {
	header := make([]byte, headerSize)
	if err := f.readAt(header, 0); err != nil {
		return err
	}
	f.checksum.Type = transfer.ChecksumType(binary.BigEndian.Uint32(header[len(magic):]))
	f.checksum.Chunk = int64(binary.BigEndian.Uint32(header[len(magic)+4:]))
	if string(header[:len(magic)]) != magic || f.checksum.Validate() != nil {
		return fault.Corrupt.Errorf("the replica's header is damaged")
	}
	size, err := f.os.Seek(0, io.SeekEnd)
	sums := f.checksum.Size(segmentSize)
	body, stride := size-headerSize, sums+segmentSize
	f.length = body/stride*segmentSize + max(0, body%stride-sums)
	return err
}

// locate says where the chunk at offset and its checksum lie in the file, and
// how much data follows in its segment.
func (f *file) locate(offset int64) (sumsAt, dataAt, room int64) {
	sums := f.checksum.Size(segmentSize)
	start, within := headerSize+offset/segmentSize*(sums+segmentSize), offset%segmentSize
	return start + f.checksum.Size(within), start + sums + within, segmentSize - within
}

// write stores a verified packet. It may overlap what is there, as a writer
// resends both unacknowledged packets and a chunk that it flushed half full.
func (f *file) write(p *transfer.Packet) error {
	if p.End() <= f.length {
		return nil
	}
	if p.Offset > f.length || p.Offset%f.checksum.Chunk != 0 {
		return fault.Invalid.Errorf("a packet at byte %d does not continue a replica of %d bytes", p.Offset, f.length)
	}
	for offset, sums, data := p.Offset, p.Sums, p.Data; len(data) > 0; {
		sumsAt, dataAt, room := f.locate(offset)
		n := min(room, int64(len(data)))
		if _, err := f.os.WriteAt(sums[:f.checksum.Size(n)], sumsAt); err != nil {
			return err
		}
		if _, err := f.os.WriteAt(data[:n], dataAt); err != nil {
			return err
		}
		offset, sums, data = offset+n, sums[f.checksum.Size(n):], data[n:]
	}
	f.length = p.End()
	return nil
}

// scan passes on the verified packets that cover the bytes from start, a chunk
// border, to end.
func (f *file) scan(start, end int64, each func(*transfer.Packet) error) error {
	if end > f.length {
		return fault.Corrupt.Errorf("the replica has %d bytes, not %d", f.length, end)
	}
	end = min(f.length, (end+f.checksum.Chunk-1)/f.checksum.Chunk*f.checksum.Chunk)
	p := transfer.NewPacket()
	defer p.Release()
	for p.Offset = start; p.Offset < end; p.Offset, p.Seq = p.End(), p.Seq+1 {
		sumsAt, dataAt, room := f.locate(p.Offset)
		n := min(room, end-p.Offset)
		p.Resize(f.checksum.Size(n), n)
		if err := errors.Join(f.readAt(p.Sums, sumsAt), f.readAt(p.Data, dataAt)); err != nil {
			return err
		}
		if err := f.checksum.Verify(p); err != nil {
			return err
		}
		if err := each(p); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) readAt(buf []byte, at int64) error {
	_, err := f.os.ReadAt(buf, at)
	return unreadable(err)
}

// unreadable blames a failure on the replica, unless the host was merely short of
// something. File systems have many errors for a damaged disk.
func unreadable(err error) error {
	if err == nil || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
		return err
	}
	return fault.Corrupt.Errorf("read the replica: %v", err)
}

func (f *file) close() { _ = f.os.Close() } // what must last has been synced
