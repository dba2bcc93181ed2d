package group

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"bigc/consensus/state"
)

// A run is blocks of records in key order. A record is its table (1 byte), its id and its
// value's size plus one, or 0 for a deletion (uvarints), and the value.
const fullBlock = 128 << 10

func compareKeys(a, b state.Key) int {
	if a.Table != b.Table {
		return cmp.Compare(a.Table, b.Table)
	}
	return cmp.Compare(a.ID, b.ID)
}

// addRun makes durable the records that fill gives to put in key order. They count once the
// last transaction has listed the run, and blocks that a crash left unlisted are overwritten.
func (f *recordFile) addRun(fill func(put func(state.Key, []byte) error) error) error {
	first := uint64(1)
	if len(f.runs) > 0 {
		first = f.runs[len(f.runs)-1].End
	}
	w := runWriter{file: f, First: first, End: first, sealed: map[uint64][]byte{}}
	if err := fill(w.put); err != nil {
		return err
	}
	w.seal()
	f.runs = append(f.runs, w.run)
	w.sealed[0] = state.Encode(f.runs)
	return f.writeBlocks(w.sealed)
}

type runWriter struct {
	run
	file    *recordFile
	block   []byte
	sealed  map[uint64][]byte
	written int // of the run's size
}

func appendRecordHeader(block []byte, key state.Key, value []byte) []byte {
	size := uint64(0)
	if value != nil {
		size = uint64(len(value)) + 1
	}
	return binary.AppendUvarint(binary.AppendUvarint(append(block, key.Table), key.ID), size)
}

// put adds a record. A nil value is a deletion.
func (w *runWriter) put(key state.Key, value []byte) error {
	if w.block == nil {
		w.block = make([]byte, 0, fullBlock+fullBlock/16)
	}
	w.block = append(appendRecordHeader(w.block, key, value), value...)
	if len(w.block) >= fullBlock {
		w.seal()
	}
	if w.Size-w.written < sitting {
		return nil
	}
	defer clear(w.sealed)
	w.written = w.Size
	return w.file.writeBlocks(w.sealed)
}

func (w *runWriter) seal() {
	if len(w.block) > 0 {
		w.sealed[w.End] = w.block
		w.End, w.Size, w.block = w.End+1, w.Size+len(w.block), nil
	}
}

// runReader stands on one record of a run.
type runReader struct {
	run   // what is left of it
	file  *recordFile
	block []byte
	rest  []byte // of the block

	key   state.Key
	value []byte
}

// next moves to the next record, or returns io.EOF.
func (r *runReader) next() (err error) {
	if len(r.rest) == 0 {
		if r.First == r.End {
			return io.EOF
		}
		if r.block, err = r.file.readBlock(r.First, r.block); err != nil {
			return err
		}
		r.First, r.rest = r.First+1, r.block
	}
	in := batchReader{rest: r.rest[1:]}
	id, size := in.uvarint(), in.uvarint()
	if in.err != nil || size > uint64(len(in.rest))+1 {
		return damaged(r.file.path, "a block ends within a record")
	}
	r.key, r.value, r.rest = state.Key{Table: r.rest[0], ID: id}, nil, in.rest
	if size > 0 {
		r.value, r.rest = in.rest[:size-1:size-1], in.rest[size-1:]
	}
	return nil
}

// before orders readers by their keys, and puts the later run first.
func (r *runReader) before(other *runReader) bool {
	order := compareKeys(r.key, other.key)
	return order < 0 || order == 0 && r.End > other.End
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
	for _, r := range f.runs {
		m = slices.Insert(m, 0, &runReader{run: r, file: f})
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

// liveSize returns the size of the run that a merge would make.
func (f *recordFile) liveSize() (size int, err error) {
	var header []byte
	err = f.each(func(key state.Key, value []byte) error {
		header = appendRecordHeader(header[:0], key, value)
		size += len(header) + len(value)
		return nil
	})
	return size, err
}
