package joblog

import (
	"sync/atomic"
	"time"

	"bigc/sched/task"
)

// Writer adds one attempt's output to its job's log.
type Writer struct {
	store   *Store
	log     *log
	attempt task.AttemptID
	index   int
	hurry   <-chan struct{}
	wrote   atomic.Bool
}

// Writer starts an attempt's output. Once hurry is closed it waits for no reader.
func (s *Store) Writer(spec *task.Spec, hurry <-chan struct{}) *Writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.log(spec.Job)
	l.writers++
	if l.end < spec.LogEnd {
		l.endSegment()
		l.end = spec.LogEnd
	}
	return &Writer{store: s, log: l, attempt: spec.Attempt, index: spec.Index, hurry: hurry}
}

// Write adds a piece of a stream. The streams may be written concurrently.
func (w *Writer) Write(stream Stream, data []byte) {
	w.awaitReader()
	w.wrote.Store(true)
	w.store.append(w.log, Record{Attempt: w.attempt, Index: w.index, Stream: stream, Data: data})
}

func (w *Writer) awaitReader() {
	for {
		w.store.mu.Lock()
		lead, patience, read := w.log.end-w.log.readTo, time.Until(w.log.heldUntil), w.log.read
		w.store.mu.Unlock()
		if lead <= w.store.limits.Lead || patience <= 0 {
			return
		}
		select {
		case <-read:
		case <-time.After(patience):
		case <-w.hurry:
			return
		}
	}
}

// Close returns where the attempt's output ends, or 0 if it had none.
func (w *Writer) Close() (end int64) {
	if w.wrote.Load() {
		end = w.store.append(w.log, Record{Attempt: w.attempt, Index: w.index, Stream: End})
	}
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if w.log.writers--; w.log.writers == 0 {
		w.log.closeFile()
		w.store.dropIfEmpty(w.log)
	}
	return end
}
