package joblog

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"bigc/sched/task"
)

var small = Limits{Job: 2 * segmentSize, Total: 3 * segmentSize, Segments: 5, Lead: segmentSize, Patience: time.Minute}

func open(t *testing.T, root string, room func() error) *Store {
	t.Helper()
	s, err := Open(root, small, room)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func roomy() error { return nil }

// write runs one attempt that writes data so many times.
func write(s *Store, job task.JobID, data []byte, times int) (end int64) {
	w := s.Writer(&task.Spec{Job: job, Attempt: 1}, nil)
	for range times {
		w.Write(Stdout, data)
	}
	return w.Close()
}

func readAll(t *testing.T, root string, job task.JobID) (data []byte, missed, end int64) {
	t.Helper()
	for {
		page, err := Read(root, job, end)
		if err != nil {
			t.Fatal(err)
		}
		if len(page.Records) == 0 {
			return data, missed, end
		}
		for _, r := range page.Records {
			data = append(data, r.Data...)
		}
		missed, end = missed+page.Missed, page.Next
	}
}

var megabyte = bytes.Repeat([]byte("x"), 1<<20)

func TestALongLogKeepsItsTail(t *testing.T) {
	root := t.TempDir()
	want := write(open(t, root, roomy), 1, megabyte, 22)
	data, missed, end := readAll(t, root, 1)
	if end != want || len(data) != 6<<20 || missed>>20 != 16 {
		t.Fatalf("read %d bytes up to %d of %d, and missed %d", len(data), end, want, missed)
	}
}

func TestOldJobsMakeWay(t *testing.T) {
	root := t.TempDir()
	for job := range task.JobID(9) {
		write(open(t, root, roomy), job, []byte("hi"), 1) // the count survives a restart
	}
	if jobs, _ := numbered(root); len(jobs) != small.Segments || jobs[0] != 4 {
		t.Fatalf("logs of jobs %v are kept, want 4 to 8", jobs)
	}
}

func TestQuietTaskLeavesNothing(t *testing.T) {
	root := t.TempDir()
	s := open(t, root, roomy)
	if end := write(s, 1, nil, 0); end != 0 || len(s.logs) != 0 {
		t.Fatalf("end %d and %d logs", end, len(s.logs))
	}
}

func TestTornTailAndFullDiskAreGaps(t *testing.T) {
	root := t.TempDir()
	end := write(open(t, root, roomy), 1, []byte("one "), 1)
	if err := os.Truncate(segmentPath(jobDir(root, 1), 0), end-1); err != nil {
		t.Fatal(err)
	}
	full := errors.New("full")
	s := open(t, root, func() error { return full })
	w := s.Writer(&task.Spec{Job: 1, LogEnd: end}, nil)
	w.Write(Stdout, []byte("two "))
	full = nil
	w.Write(Stdout, []byte("three"))
	want := w.Close()
	if data, missed, end := readAll(t, root, 1); string(data) != "one three" || missed == 0 || end != want {
		t.Fatalf("read %q up to %d of %d, and missed %d", data, end, want, missed)
	}
}

func TestHeldLogWaitsForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		s := open(t, root, roomy)
		write(s, 1, megabyte, 1)
		s.Hold(1, 0)
		go write(s, 1, megabyte, 40)
		var page Page
		for got := 0; got < 20<<20; s.Hold(1, page.Next) {
			synctest.Wait()
			var err error
			if page, err = Read(root, 1, page.Next); err != nil || page.Missed != 0 || len(page.Records) == 0 {
				t.Fatalf("after %d bytes: %d records, %d missed, %v", got, len(page.Records), page.Missed, err)
			}
			got += len(page.Records[len(page.Records)-1].Data)
		}
		time.Sleep(2 * small.Patience) // the reader has gone, and the task must not wait for ever
		if _, _, end := readAll(t, root, 1); end>>20 != 41 {
			t.Fatalf("the log ends at %d", end)
		}
	})
}
