package namespace

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// fill stores one-block files with 16-byte names, perDir to a directory.
func (s *scene) fill(files, perDir int) {
	s.do(alice, mkdir("/tmp/data"))
	for i := range files {
		op := Create{Path: fmt.Sprintf("/tmp/data/%d/part-%07d.txt", i/perDir, i), Parents: true, Visible: true, Pipeline: []peer.ID{1, 2, 3}}
		info, err := s.create(s.at, alice, op)
		if err == nil {
			err = s.complete(s.at, alice, Complete{Last: Seal{File: info.ID, Block: info.Blocks[0].ID, Stamp: firstStamp, Length: 4096}})
		}
		if err != nil {
			s.t.Fatal(err)
		}
		if (i+1)%100_000 == 0 {
			s.dirty = state.Dirty{} // as a checkpoint would
		}
	}
}

// BenchmarkFiles reports what a file costs in memory, on disk, and to load.
func BenchmarkFiles(b *testing.B) {
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapInuse)
	}
	for _, files := range []int{1e6, 1e7} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			for b.Loop() {
				empty, s := heap(), newScene(b)
				s.fill(files, 1000)
				b.ReportMetric((heap()-empty)/float64(files), "B/file")
				var records writer
				for slot := range s.inodesByID.from(position{}) {
					records = records.uint(uint64(s.inodes.at(slot).id)).text(string(s.Namespace.at(slot).encode(nil)))
				}
				b.ReportMetric(float64(len(records))/float64(files), "record-B/file")
				began := time.Now()
				err := s.Load(state.Key{Table: tableSequence}, state.Encode(sequenceRecord{Last: s.last}))
				for r := (reader{rest: records}); len(r.rest) > 0 && err == nil; {
					err = s.Load(state.Key{Table: tableInodes, ID: r.uint()}, r.bytes())
				}
				if err != nil || s.Loaded() != nil {
					b.Fatal("the records did not load: ", err)
				}
				b.ReportMetric(time.Since(began).Seconds(), "load-s")
			}
		})
	}
}

// BenchmarkHugeDirectory reports the longest that other calls must wait for each use
// of a directory with a million files.
func BenchmarkHugeDirectory(b *testing.B) {
	for b.Loop() {
		s := newScene(b)
		s.fill(1e6, 1e6)
		longest := func(unit string, step func() (more bool)) {
			var worst time.Duration
			for more := true; more; {
				began := time.Now()
				more = step()
				worst = max(worst, time.Since(began))
			}
			b.ReportMetric(worst.Seconds()*1000, unit)
		}
		req := List{Path: "/tmp/data/0", Blocks: true}
		longest("list-ms", func() bool {
			page, _ := s.List(alice, req)
			req.After = page.Entries[len(page.Entries)-1].Name
			return page.More
		})
		longest("summary-ms", func() bool {
			_, err := s.Summary(alice, "/tmp/data")
			return err != nil
		})
		next := remove("/tmp/data")
		longest("delete-ms", func() bool {
			s.do(alice, next)
			next = Command{Reap: &Reap{}}
			return s.Reapable()
		})
	}
}

// BenchmarkCommands times a mkdir, a rename and a delete, from encoding to answer.
func BenchmarkCommands(b *testing.B) {
	s := newScene(b)
	s.fill(1e5, 1000)
	b.ReportAllocs()
	call := uint32(0)
	for b.Loop() {
		for _, c := range []Command{mkdir("/tmp/data/7/new"), move("/tmp/data/7/new", "/tmp/data/8/new"), remove("/tmp/data/8/new")} {
			call++
			c.Once = &Once{1, call}
			state.Encode(s.do(alice, c))
		}
	}
}

// BenchmarkManyDirectories times the checks of a plain user's summary and delete, which
// other calls must wait for, on a million subdirectories.
func BenchmarkManyDirectories(b *testing.B) {
	s := newScene(b)
	for i := range uint32(1e6) {
		if err := s.mkdir(s.at, alice, Mkdir{Path: fmt.Sprintf("/tmp/data/%08x", i*2654435761)}); err != nil {
			b.Fatal(err)
		}
	}
	b.Run("summary", func(b *testing.B) {
		for b.Loop() {
			if _, err := s.Summary(bob, "/tmp/data"); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("delete", func(b *testing.B) {
		for b.Loop() {
			if _, err := s.deletable(alice, Delete{"/tmp/data", true}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
