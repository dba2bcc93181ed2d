package group

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"bigc/consensus/state"
)

// A run is blocks of records in key order.
//
//	block   the records' size (4 bytes); a CRC32C of them, begun with the block's offset (4); the records
//	record  table (1 byte); id; the value's size plus one, or 0 for a deletion (uvarints); the value
const (
	blockHeaderSize = 8
	fullBlock       = 128 << 10
	// A long run is synced as it goes, or its one sync would hold up those of the log.
	syncEvery = 8 << 20
)

func compareKeys(a, b state.Key) int {
	if a.Table != b.Table {
		return cmp.Compare(a.Table, b.Table)
	}
	return cmp.Compare(a.ID, b.ID)
}

func blockSum(at int64, records []byte) uint32 { return crc32.Update(uint32(at), castagnoli, records) }

type runWriter struct {
	file     *os.File
	at       int64
	block    []byte
	unsynced int
}

// put adds a record. A nil value is a deletion.
func (w *runWriter) put(key state.Key, value []byte) error {
	if len(w.block) == 0 {
		w.block = append(w.block, make([]byte, blockHeaderSize)...)
	}
	size := uint64(0)
	if value != nil {
		size = uint64(len(value)) + 1
	}
	w.block = append(binary.AppendUvarint(binary.AppendUvarint(append(w.block, key.Table), key.ID), size), value...)
	if len(w.block) < fullBlock {
		return nil
	}
	return w.flush()
}

func (w *runWriter) flush() error {
	if len(w.block) == 0 {
		return nil
	}
	records := w.block[blockHeaderSize:]
	binary.BigEndian.PutUint32(w.block, uint32(len(records)))
	binary.BigEndian.PutUint32(w.block[4:], blockSum(w.at, records))
	n, err := w.file.WriteAt(w.block, w.at)
	w.at, w.unsynced, w.block = w.at+int64(n), w.unsynced+n, w.block[:0]
	if err != nil || w.unsynced < syncEvery {
		return err
	}
	w.unsynced = 0
	return w.file.Sync()
}

// runReader stands on one record of a run.
type runReader struct {
	file    *os.File
	at, end int64 // the next block, and the run's end
	block   []byte
	rest    []byte // of the block

	key   state.Key
	value []byte
}

// next moves to the next record, or returns io.EOF.
func (r *runReader) next() error {
	if len(r.rest) == 0 {
		if err := r.readBlock(); err != nil {
			return err
		}
	}
	in := batchReader{rest: r.rest[1:]}
	id, size := in.uvarint(), in.uvarint()
	if in.err != nil || size > uint64(len(in.rest))+1 {
		return damaged(r.file.Name(), "a block ends within a record")
	}
	r.key, r.value, r.rest = state.Key{Table: r.rest[0], ID: id}, nil, in.rest
	if size > 0 {
		r.value, r.rest = in.rest[:size-1:size-1], in.rest[size-1:]
	}
	return nil
}

func (r *runReader) readBlock() error {
	if r.at == r.end {
		return io.EOF
	}
	var header [blockHeaderSize]byte
	if _, err := r.file.ReadAt(header[:], r.at); err != nil {
		return damaged(r.file.Name(), err)
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size == 0 || size > r.end-r.at-blockHeaderSize {
		return damaged(r.file.Name(), "a block has a bad size")
	}
	r.block = slices.Grow(r.block[:0], int(size))[:size]
	if _, err := r.file.ReadAt(r.block, r.at+blockHeaderSize); err != nil {
		return damaged(r.file.Name(), err)
	}
	if blockSum(r.at, r.block) != binary.BigEndian.Uint32(header[4:]) {
		return damaged(r.file.Name(), "a block fails its checksum")
	}
	r.at, r.rest = r.at+blockHeaderSize+size, r.block
	return nil
}

// before orders readers by their keys, and puts the later run first.
func (r *runReader) before(other *runReader) bool {
	order := compareKeys(r.key, other.key)
	return order < 0 || order == 0 && r.end > other.end
}

// merger holds the readers that have records left, in order. The first mostly stays
// first, as new ids are the highest, so a sorted list does better than a heap.
type merger []*runReader

// advance moves the first reader on, and then to its place.
func (m *merger) advance() error {
	readers := *m
	if err := readers[0].next(); errors.Is(err, io.EOF) {
		*m = readers[1:]
		return nil
	} else if err != nil {
		return err
	}
	for i := 1; i < len(readers) && readers[i].before(readers[i-1]); i++ {
		readers[i], readers[i-1] = readers[i-1], readers[i]
	}
	return nil
}

// each visits the records that the runs add up to, in key order. A value lasts only for its visit.
func (f *recordFile) each(visit func(state.Key, []byte) error) error {
	var m merger
	for i, end := range f.bounds[1:] {
		m = slices.Insert(m, 0, &runReader{file: f.File, at: f.bounds[i], end: end})
		if err := m.advance(); err != nil {
			return err
		}
	}
	for len(m) > 0 {
		key := m[0].key
		if value := m[0].value; value != nil {
			if err := visit(key, value); err != nil {
				return err
			}
		}
		for len(m) > 0 && m[0].key == key {
			if err := m.advance(); err != nil {
				return err
			}
		}
	}
	return nil
}
