package joblog

import (
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"bigc/sched/frame"
	"bigc/sched/task"
)

const segmentSize = 4 << 20

// Limits bounds the logs of one node.
type Limits struct {
	Job, Total int64 // bytes
	Segments   int
	// Lead is how far a job may write ahead of a reader that holds it back, for
	// Patience after that reader's last read.
	Lead     int64
	Patience time.Duration
}

// Usual is the limits that nodes run with.
var Usual = Limits{Job: 256 << 20, Total: 1 << 30, Segments: 4096, Lead: 32 << 20, Patience: 10 * time.Minute}

// Store is the one writer of the logs under a directory.
type Store struct {
	root   string
	limits Limits
	room   func() error
	grown  chan struct{}

	mu       sync.Mutex
	logs     map[task.JobID]*log
	segments []*segment // the oldest first
	total    int64
}

type log struct {
	job     task.JobID
	end     int64
	size    int64 // of the segments that are left
	writers int
	last    *segment // being appended to; nil if the next record starts a new one
	file    *os.File // of last, while it has writers

	readTo    int64
	heldUntil time.Time
	read      chan struct{} // closes when readTo moves
}

type segment struct {
	log         *log
	start, size int64
}

// Open takes over the logs under root. room says whether the disk can take more.
func Open(root string, limits Limits, room func() error) (*Store, error) {
	s := &Store{root: root, limits: limits, room: room, grown: make(chan struct{}, 1), logs: map[task.JobID]*log{}}
	jobs, err := numbered(root)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		dir := jobDir(root, task.JobID(job))
		starts, err := numbered(dir)
		if err != nil {
			return nil, err
		}
		for _, start := range starts {
			info, err := os.Stat(segmentPath(dir, start))
			if err != nil {
				return nil, err
			}
			l := s.log(task.JobID(job))
			seg := &segment{log: l, start: start}
			s.segments, l.end = append(s.segments, seg), start+info.Size()
			s.grow(seg, info.Size())
		}
	}
	return s, nil
}

// Grown receives after any log has grown.
func (s *Store) Grown() <-chan struct{} { return s.grown }

// Hold notes that a job's reader has come to offset, and must miss nothing after
// it. The job's tasks wait for that reader, as they would at a full pipe.
func (s *Store) Hold(job task.JobID, offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.logs[job]; l != nil {
		l.readTo, l.heldUntil = offset, time.Now().Add(s.limits.Patience)
		close(l.read)
		l.read = make(chan struct{})
	}
}

func (s *Store) log(job task.JobID) *log {
	if s.logs[job] == nil {
		s.logs[job] = &log{job: job, read: make(chan struct{})}
	}
	return s.logs[job]
}

// append adds a record and returns the log's new end. One that cannot be written
// still takes up its offsets, so that readers see the gap.
func (s *Store) append(l *log, r Record) int64 {
	data := frame.Append(nil, r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.last != nil && l.last.size >= segmentSize {
		l.endSegment()
	}
	if err := s.write(l, data); err != nil {
		if l.last != nil {
			slog.Warn("dropping a job's output", "job", l.job, "err", err)
		}
		l.endSegment()
	}
	l.end += int64(len(data))
	s.trim(l)
	select {
	case s.grown <- struct{}{}:
	default:
	}
	return l.end
}

func (s *Store) write(l *log, data []byte) (err error) {
	dir := jobDir(s.root, l.job)
	if l.last == nil {
		if err := s.room(); err != nil {
			return err
		}
		_ = os.Mkdir(dir, 0o700) // the open says what matters
		l.last = &segment{log: l, start: l.end}
		s.segments = append(s.segments, l.last)
	}
	if l.file == nil {
		if l.file, err = os.OpenFile(segmentPath(dir, l.last.start), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
	}
	s.grow(l.last, int64(len(data)))
	_, err = l.file.Write(data)
	return err
}

func (s *Store) grow(seg *segment, n int64) {
	seg.size, seg.log.size, s.total = seg.size+n, seg.log.size+n, s.total+n
}

// trim deletes the oldest segments while l, or the whole store, is past a limit.
func (s *Store) trim(l *log) {
	for {
		crowded := s.total > s.limits.Total || len(s.segments) > s.limits.Segments
		if !crowded && l.size <= s.limits.Job {
			return
		}
		at := slices.IndexFunc(s.segments, func(seg *segment) bool { return (crowded || seg.log == l) && !seg.needed() })
		if at < 0 {
			return
		}
		seg := s.segments[at]
		s.segments = slices.Delete(s.segments, at, at+1)
		s.grow(seg, -seg.size)
		if seg == seg.log.last {
			seg.log.endSegment()
		}
		_ = os.Remove(segmentPath(jobDir(s.root, seg.log.job), seg.start))
		s.dropIfEmpty(seg.log)
	}
}

func (seg *segment) needed() bool {
	l := seg.log
	return seg == l.last && l.writers > 0 || seg.start+seg.size > l.readTo && time.Now().Before(l.heldUntil)
}

func (s *Store) dropIfEmpty(l *log) {
	if l.writers == 0 && l.size == 0 {
		delete(s.logs, l.job)
		if l.end > 0 {
			_ = os.Remove(jobDir(s.root, l.job))
		}
	}
}

func (l *log) endSegment() {
	l.closeFile()
	l.last = nil
}

func (l *log) closeFile() {
	if l.file != nil {
		_ = l.file.Close()
		l.file = nil
	}
}
