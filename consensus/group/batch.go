package group

import (
	"encoding/binary"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

// A log entry is one batch: a header, then commands to the end.
//
//	header   format (1 byte), then proposer, boot, sequence and Unix nanoseconds (8 bytes each)
//	command  length, term (uvarints); if term is not 0, origin; if origin is not 0, boot, sequence, floor; the bytes
const (
	batchFormat      = 1
	batchHeaderSize  = 33
	maxCommandHeader = 6 * binary.MaxVarintLen64
)

// stamp names a batch or a write uniquely, so that a repeat can be recognised.
type stamp struct {
	Origin peer.ID `cbor:"1,keyasint"`
	Boot   uint64  `cbor:"2,keyasint"`
	Seq    uint64  `cbor:"3,keyasint"`
	// Floor, in a write's stamp, says that the origin waits for no write below it.
	Floor uint64 `cbor:"4,keyasint"`
}

// command is a machine's command with the conditions under which it applies.
type command struct {
	data  []byte
	term  uint64 // if not 0, it applies only in an entry of this term
	stamp stamp  // if it has an origin, it applies once and its result is kept
}

func putBatchHeader(batch []byte, s stamp, now time.Time) {
	batch[0] = batchFormat
	for i, field := range []uint64{uint64(s.Origin), s.Boot, s.Seq, uint64(now.UnixNano())} {
		binary.BigEndian.PutUint64(batch[1+8*i:], field)
	}
}

func appendCommand(batch []byte, c command) []byte {
	batch = binary.AppendUvarint(batch, uint64(len(c.data)))
	if batch = binary.AppendUvarint(batch, c.term); c.term != 0 {
		if batch = binary.AppendUvarint(batch, uint64(c.stamp.Origin)); c.stamp.Origin != 0 {
			for _, field := range []uint64{c.stamp.Boot, c.stamp.Seq, c.stamp.Floor} {
				batch = binary.AppendUvarint(batch, field)
			}
		}
	}
	return append(batch, c.data...)
}

// batchReader steps through the commands of an entry.
type batchReader struct {
	stamp stamp
	time  time.Time
	rest  []byte
	err   error
}

func readBatch(data []byte) batchReader {
	if len(data) < batchHeaderSize || data[0] != batchFormat {
		return batchReader{err: fault.Unsupported.Errorf("the log holds an entry in a format that this bigc does not know: upgrade it")}
	}
	field := func(i int) uint64 { return binary.BigEndian.Uint64(data[1+8*i:]) }
	return batchReader{
		stamp: stamp{Origin: peer.ID(field(0)), Boot: field(1), Seq: field(2)},
		time:  time.Unix(0, int64(field(3))),
		rest:  data[batchHeaderSize:],
	}
}

var errShortBatch = fault.Corrupt.Errorf("a log entry ends within a command")

// next is false at the end of the batch, and on an error.
func (r *batchReader) next() (c command, ok bool) {
	if len(r.rest) == 0 || r.err != nil {
		return c, false
	}
	size := r.uvarint()
	if c.term = r.uvarint(); c.term != 0 {
		if c.stamp.Origin = peer.ID(r.uvarint()); c.stamp.Origin != 0 {
			c.stamp.Boot, c.stamp.Seq, c.stamp.Floor = r.uvarint(), r.uvarint(), r.uvarint()
		}
	}
	if r.err != nil || size > uint64(len(r.rest)) {
		r.err = errShortBatch
		return c, false
	}
	c.data, r.rest = r.rest[:size:size], r.rest[size:]
	return c, true
}

func (r *batchReader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.err = errShortBatch
		return 0
	}
	r.rest = r.rest[n:]
	return v
}
