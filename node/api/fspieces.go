package api

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"bigc/consensus/fault"
)

// An append cannot be taken back, so its body is in pieces that are each verified before
// use. A piece starts with its length and the CRC32C of all the data up to its end.
const (
	pieceHead = 8
	maxPiece  = len(copyBuffer{}) - pieceHead
)

// pieces reads a run of pieces, or their data.
type pieces struct {
	// next reads one into buf, and returns what is to be passed on.
	next   func(*pieces) ([]byte, error)
	source io.Reader
	buf    copyBuffer
	crc    uint32
	rest   []byte
	err    error
}

// inPieces makes a piece of each read, so that nothing waits for a source that pauses.
func inPieces(data io.Reader) io.Reader { return &pieces{next: (*pieces).wrap, source: data} }

// Verified returns the data in the body of an append, as far as it is undamaged.
func Verified(body io.Reader) io.Reader { return &pieces{next: (*pieces).unwrap, source: body} }

func (p *pieces) Read(into []byte) (int, error) {
	if len(p.rest) == 0 && p.err == nil {
		p.rest, p.err = p.next(p)
	}
	if len(p.rest) == 0 {
		return 0, p.err
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

func (p *pieces) wrap() ([]byte, error) {
	n, err := p.source.Read(p.buf[pieceHead:])
	if n == 0 {
		return nil, err
	}
	p.crc = crc32.Update(p.crc, castagnoli(), p.buf[pieceHead:][:n])
	binary.BigEndian.PutUint32(p.buf[:], uint32(n))
	binary.BigEndian.PutUint32(p.buf[4:], p.crc)
	return p.buf[:pieceHead+n], err
}

var errDamagedPiece = fault.Corrupt.Errorf("the data was damaged on its way, and the file has none of it from there on: check the file's size, and append the rest")

func (p *pieces) unwrap() ([]byte, error) {
	if _, err := io.ReadFull(p.source, p.buf[:pieceHead]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(p.buf[:])
	if size == 0 || size > uint32(maxPiece) {
		return nil, errDamagedPiece
	}
	data := p.buf[pieceHead:][:size]
	if _, err := io.ReadFull(p.source, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errDamagedPiece
	} else if err != nil {
		return nil, err
	}
	if p.crc = crc32.Update(p.crc, castagnoli(), data); p.crc != binary.BigEndian.Uint32(p.buf[4:]) {
		return nil, errDamagedPiece
	}
	return data, nil
}
