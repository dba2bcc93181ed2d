// Package frame marks off the messages of a stream or the records of a file.
// A frame is a length, a CRC-32C and a CBOR value, so a torn tail is never
// mistaken for data.
package frame

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

const (
	headerSize = 8
	maxSize    = 8 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Append adds the frame of v to buf.
func Append(buf []byte, v any) []byte {
	body := state.Encode(v)
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(body)))
	buf = binary.BigEndian.AppendUint32(buf, crc32.Checksum(body, castagnoli))
	return append(buf, body...)
}

// Reader reads frames one after another.
type Reader struct {
	r    *bufio.Reader
	body []byte
	read int64
}

// NewReader returns a reader of the frames in r.
func NewReader(r io.Reader) *Reader { return &Reader{r: bufio.NewReader(r)} }

// Next decodes a frame into v. It returns io.EOF only between frames.
func (r *Reader) Next(v any) error {
	var header [headerSize]byte
	if _, err := io.ReadFull(r.r, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxSize {
		return fault.Corrupt.Errorf("frame of %d bytes is past the limit of %d", size, maxSize)
	}
	r.body = slices.Grow(r.body[:0], int(size))[:size]
	if _, err := io.ReadFull(r.r, r.body); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	if crc32.Checksum(r.body, castagnoli) != binary.BigEndian.Uint32(header[4:]) {
		return fault.Corrupt.Errorf("frame fails its checksum")
	}
	if err := state.Decode(r.body, v); err != nil {
		return err
	}
	r.read += headerSize + int64(size)
	return nil
}

// Offset returns how many bytes the frames so far took up.
func (r *Reader) Offset() int64 { return r.read }
