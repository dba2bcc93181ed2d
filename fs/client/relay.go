package client

import (
	"io"
	"sync"
	"time"
)

// relayDelay is how long Relay holds data back in the hope of more.
const relayDelay = 50 * time.Millisecond

// Relay is ReadFrom for a source that may pause, such as a log: what it has given is
// flushed within relayDelay.
func (w *Writer) Relay(source io.Reader) (int64, error) {
	r := &relay{writer: w}
	defer r.stop()
	return io.CopyBuffer(r, source, make([]byte, 256<<10))
}

type relay struct {
	mu     sync.Mutex
	writer *Writer // nil once the relay has stopped
	due    bool
}

func (r *relay) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.due {
		r.due = true
		time.AfterFunc(relayDelay, r.flush)
	}
	return r.writer.Write(p)
}

func (r *relay) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due = false; r.writer != nil {
		_ = r.writer.Flush() // the next Write, or Close, repeats the error
	}
}

func (r *relay) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writer = nil
}
