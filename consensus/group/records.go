package group

import (
	"errors"
	"maps"
	"os"
	"slices"
	"syscall"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// A checkpoint file holds sorted runs of records, one for each checkpoint, and a later
// run overrules an earlier one. So a checkpoint costs what changed, however scattered.
const (
	mergeAtRuns = 32
	// Overruled records that take less than this are not worth a merge.
	leastMerge = 32 << 20
	// A merge or a snapshot leaves this much of the disk to the logs, which cannot wait.
	logRoom     = 32 << 20
	mergeSuffix = ".new"
)

// writeRecords adds records and their head to a checkpoint file, which it makes if need be.
func writeRecords(path string, h head, records map[state.Key][]byte) error {
	f, err := openRecords(path)
	if f.close(); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	records[headKey] = state.Encode(h)
	keys := slices.AppendSeq(make([]state.Key, 0, len(records)), maps.Keys(records))
	slices.SortFunc(keys, compareKeys)
	return f.addRun(func(put func(state.Key, []byte) error) error {
		for _, key := range keys {
			if err := put(key, records[key]); err != nil {
				return err
			}
		}
		return nil
	})
}

// compact merges a checkpoint file's runs into one, if it has doubled since the last
// time or has many. It takes no more than room bytes for that. After a failure the
// file still holds what it did.
func compact(path string, room int64) error {
	f, err := openRecords(path)
	defer f.close()
	if err != nil {
		return err
	}
	size := 0
	for _, r := range f.runs {
		size += r.Size
	}
	if len(f.runs) < mergeAtRuns && size < 2*f.runs[0].Size+leastMerge {
		return nil
	}
	if err := f.warm(); err != nil {
		return err
	}
	// If overruled records counted, a file that once missed its merge would only grow.
	if onDisk(size) > room {
		if size, err = f.liveSize(); err != nil {
			return err
		}
	}
	if onDisk(size) > room {
		return syscall.ENOSPC
	}
	merged := &recordFile{path: path + mergeSuffix}
	defer os.Remove(merged.path)
	if err := merged.addRun(f.each); err != nil {
		return err
	}
	return os.Rename(merged.path, path)
}

// onDisk is about what a run of this size takes in bbolt's pages.
func onDisk(size int) int64 { return int64(size + size/16) }

// roomIn returns how much of its disk a checkpoint's copy in dir may take.
func roomIn(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := os.NewSyscallError("statfs", syscall.Statfs(dir, &disk))
	return int64(disk.Bavail*uint64(disk.Bsize)) - logRoom, err
}

// readCheckpoint checks every record, and passes all but the head to load in order.
func readCheckpoint(path string, load func(state.Key, []byte) error) (h head, err error) {
	f, err := openRecords(path)
	defer f.close()
	if err != nil {
		return h, err
	}
	if err := f.warm(); err != nil {
		return h, err
	}
	if err := f.checkPages(); err != nil {
		return h, err
	}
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
