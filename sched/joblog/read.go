// Package joblog keeps what tasks write to stdout and stderr, on the node that
// ran them. Each job has one log there, shared by its tasks, so that a task
// costs no file and following an array costs one reader for each node.
//
// A log is a directory of segments, each named for the offset of its first
// record. Old segments are deleted to keep within bounds. Offsets never change,
// so a reader always knows how much it missed.
package joblog

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"bigc/consensus/fault"
	"bigc/sched/frame"
	"bigc/sched/task"
)

// Stream says which of a task's outputs a record is from.
type Stream uint8

// The numbers are stored.
const (
	End    Stream = 0 // no data: the attempt will write no more
	Stdout Stream = 1
	Stderr Stream = 2
)

// Record is a piece of one attempt's output.
type Record struct {
	Attempt task.AttemptID `cbor:"1,keyasint"`
	Index   int            `cbor:"2,keyasint,omitempty"`
	Stream  Stream         `cbor:"3,keyasint,omitempty"`
	Data    []byte         `cbor:"4,keyasint,omitempty"`
}

// Page is a run of records.
type Page struct {
	Missed  int64    `cbor:"1,keyasint,omitempty"` // bytes of the log before them that are no longer kept
	Records []Record `cbor:"2,keyasint,omitempty"`
	Next    int64    `cbor:"3,keyasint,omitempty"` // the offset to read from next
}

const pageSize = 1 << 20

// Read returns the next records of a job's log under root, if there are any yet.
// Another process may be writing it.
func Read(root string, job task.JobID, offset int64) (Page, error) {
	dir := jobDir(root, job)
	starts, err := numbered(dir)
	if err != nil {
		return Page{}, err
	}
	first, exact := slices.BinarySearch(starts, offset)
	if !exact {
		first = max(first-1, 0)
	}
	// Listing came first, so a segment that has a successor is already whole.
	for _, start := range starts[first:] {
		from := max(offset, start)
		records, size, err := readSegment(segmentPath(dir, start), from-start)
		if err != nil || len(records) > 0 {
			return Page{Missed: from - offset, Records: records, Next: from + size}, err
		}
	}
	return Page{Next: offset}, nil
}

func readSegment(path string, offset int64) (records []Record, size int64, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	frames := frame.NewReader(io.NewSectionReader(file, offset, 2*segmentSize))
	for frames.Offset() < pageSize {
		var r Record
		err := frames.Next(&r)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fault.Corrupt) {
			break // the end, a record half written, or one torn by a crash
		} else if err != nil {
			return nil, 0, err
		}
		records = append(records, r)
	}
	if len(records) > 0 {
		// After a power cut the log goes on from what is on disk. A reader that had
		// got further would skip the output of the tasks that come next.
		_ = file.Sync() // a failing disk is no reason to withhold what was read
	}
	return records, frames.Offset(), nil
}

func jobDir(root string, job task.JobID) string {
	return filepath.Join(root, strconv.FormatUint(uint64(job), 10))
}

func segmentPath(dir string, start int64) string {
	return filepath.Join(dir, strconv.FormatInt(start, 10))
}

// numbered returns the names in dir that are numbers, in order.
func numbered(dir string) (numbers []int64, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if n, err := strconv.ParseInt(e.Name(), 10, 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
