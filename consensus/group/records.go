package group

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// A checkpoint file is a header and then sorted runs of records, one for each checkpoint.
// A later run overrules an earlier one. The file is only ever read whole, so it needs no
// index, and a checkpoint costs what changed, however scattered that is.
//
// The header is one sector, which a disk writes whole or not at all: a magic number, where
// each run ends (8 bytes each, then zeros), and a CRC32C. A run counts once it is listed there.
const (
	fileMagic  = "bgc1"
	headerSize = 512
	maxRuns    = (headerSize - len(fileMagic) - crc32.Size) / 8
	// Runs are merged well before there is no room to list them, as a merge may find the disk full.
	mergeAtRuns = maxRuns / 2
	// Overruled records that take less than this are not worth a merge.
	leastMerge = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// recordFile is an open checkpoint file.
type recordFile struct {
	*os.File
	bounds []int64 // where the first run starts, and where each ends
}

func createRecords(path string) (*recordFile, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	return &recordFile{f, []int64{headerSize}}, err
}

func openRecords(path string, flag int) (*recordFile, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	f := &recordFile{file, []int64{headerSize}}
	if err := f.readHeader(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *recordFile) end() int64 { return f.bounds[len(f.bounds)-1] }

func (f *recordFile) header() []byte {
	b := make([]byte, headerSize-crc32.Size, headerSize)
	copy(b, fileMagic)
	for i, end := range f.bounds[1:] {
		binary.BigEndian.PutUint64(b[len(fileMagic)+8*i:], uint64(end))
	}
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func (f *recordFile) readHeader() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	stored := make([]byte, headerSize)
	if _, err := f.ReadAt(stored[:min(headerSize, info.Size())], 0); err != nil {
		return err
	}
	for i := range maxRuns {
		if end := int64(binary.BigEndian.Uint64(stored[len(fileMagic)+8*i:])); end > f.end() && end <= info.Size() {
			f.bounds = append(f.bounds, end)
		}
	}
	if !slices.Equal(stored, f.header()) {
		return damaged(f.Name(), "its header is bad, or it has been cut short")
	}
	return nil
}

// addRun makes durable the records that fill gives to put in key order, all or none.
func (f *recordFile) addRun(fill func(put func(state.Key, []byte) error) error) error {
	if len(f.bounds) > maxRuns {
		return fault.NoSpace.Errorf("%s could not be compacted for a long time: make room on its disk", f.Name())
	}
	w := runWriter{file: f.File, at: f.end()}
	if err := fill(w.put); err != nil {
		return err
	}
	if err := errors.Join(w.flush(), f.Sync()); err != nil {
		return err
	}
	f.bounds = append(f.bounds, w.at)
	_, err := f.WriteAt(f.header(), 0)
	return errors.Join(err, f.Sync())
}

// writeRecords adds records and their head to a checkpoint file, which it makes if need be.
func writeRecords(path string, h head, records map[state.Key][]byte) error {
	f, err := openRecords(path, os.O_RDWR)
	if errors.Is(err, os.ErrNotExist) {
		f, err = createRecords(path)
	}
	if err != nil {
		return err
	}
	records[headKey] = state.Encode(h)
	keys := slices.AppendSeq(make([]state.Key, 0, len(records)), maps.Keys(records))
	slices.SortFunc(keys, compareKeys)
	return errors.Join(f.addRun(func(put func(state.Key, []byte) error) error {
		for _, key := range keys {
			if err := put(key, records[key]); err != nil {
				return err
			}
		}
		return nil
	}), f.Close())
}

// compact merges a checkpoint file's runs into one, if it has doubled since the last
// time or has many. After a failure the file still holds what it did.
func compact(path string) error {
	f, err := openRecords(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	if runs := len(f.bounds) - 1; runs == 0 || runs < mergeAtRuns && f.end() < 2*f.bounds[1]+leastMerge {
		return nil
	}
	merged, err := createRecords(path + ".new")
	if err != nil {
		return err
	}
	defer os.Remove(merged.Name())
	if err := errors.Join(merged.addRun(f.each), merged.Close()); err != nil {
		return err
	}
	return os.Rename(merged.Name(), path)
}

// readCheckpoint checks every record, and passes all but the head to load in order.
func readCheckpoint(path string, load func(state.Key, []byte) error) (h head, err error) {
	f, err := openRecords(path, os.O_RDONLY)
	if err != nil {
		return h, err
	}
	defer f.Close()
	found := false
	err = f.each(func(key state.Key, value []byte) error {
		if key == headKey {
			found = true
			return state.Decode(value, &h)
		}
		return load(key, value)
	})
	if err == nil && !found {
		err = damaged(path, "its first record is missing")
	}
	return h, err
}

func damaged(path string, why any) error {
	return fault.Corrupt.Errorf("%s is damaged (%v): if the other voters are well, move this data directory aside "+
		"and join as a new node; otherwise restore a backup", path, why)
}
