package zookeeper

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"bigc/consensus/znode"
)

const (
	// outboxFull is the backlog at which a connection's requests are no longer read.
	outboxFull = 1 << 20
	// maxEvents is how many bytes of events may wait. Writers cannot be held back for
	// one watcher, and an event cannot be left out, so past it the connection ends.
	maxEvents = 64 << 20
	// shareFrom is the size from which a znode's data is sent without a copy.
	shareFrom = 4 << 10
	// keptBuffer is the largest buffer that a connection keeps for its next use.
	keptBuffer = 64 << 10
)

// outbox holds the frames that wait for a client. Adding one never blocks, since
// the goroutine that applies the log does it for all clients. The backlog is still
// bounded: by outboxFull, plus the replies of the pipeline, plus maxEvents, and
// together with its source's other connections by their share.
type outbox struct {
	mu      sync.Mutex
	filled  sync.Cond
	drained sync.Cond
	buf     []byte
	shared  []splice
	waiting int          // bytes in buf and shared
	events  int          // the part of those that is events
	owed    int          // the part that counts as the share's arrears
	frames  int64        // ever added
	zxid    znode.Zxid   // the highest in any
	backlog atomic.Int64 // bytes added and not yet written
	closed  bool

	share   *share
	hangUp  func() // must not block
	overran atomic.Bool

	start, spliced int // of the frame that is being added: its offset, and its shared bytes
}

// splice is data that belongs at an offset of the buffer.
type splice struct {
	at   int
	data []byte
}

func newOutbox(share *share, hangUp func()) *outbox {
	o := &outbox{share: share, hangUp: hangUp}
	o.filled.L, o.drained.L = &o.mu, &o.mu
	return o
}

// begin starts a frame. The caller appends the body and passes it to end.
func (o *outbox) begin(xid int32, zxid znode.Zxid, code errorCode) []byte {
	o.mu.Lock()
	o.start, o.spliced, o.zxid = len(o.buf), 0, max(o.zxid, zxid)
	return appendInt(appendLong(appendInt(appendInt(o.buf, 0), xid), zxid), code)
}

// appendShared is appendBuffer for data that never changes.
func (o *outbox) appendShared(b, data []byte) []byte {
	if len(data) < shareFrom {
		return appendBuffer(b, data)
	}
	b = appendInt(b, len(data))
	o.shared, o.spliced = append(o.shared, splice{len(b), data}), o.spliced+len(data)
	return b
}

// size returns that of the frame in b so far.
func (o *outbox) size(b []byte) int { return len(b) - o.start + o.spliced }

func (o *outbox) end(b []byte) {
	defer o.mu.Unlock()
	size := o.size(b)
	if !o.closed && !o.admit(size) {
		o.overran.Store(true)
		o.closeLocked()
		o.hangUp()
	}
	if o.closed {
		o.shared = slices.DeleteFunc(o.shared, func(s splice) bool { return s.at > o.start })
		return
	}
	binary.BigEndian.PutUint32(b[o.start:], uint32(size-4))
	o.buf = b
	o.frames++
	o.backlog.Add(int64(size))
	o.filled.Signal()
}

// admit reports whether one more frame may wait.
func (o *outbox) admit(size int) bool {
	if o.waiting += size; o.waiting <= allowance {
		return true
	}
	if !o.share.owe(size) || o.events > maxEvents {
		o.share.owe(-size)
		return false
	}
	o.owed += size
	return true
}

// endEvent is end for an event.
func (o *outbox) endEvent(b []byte) {
	o.events += o.size(b)
	o.end(b)
}

func (o *outbox) totals() (frames int64, zxid znode.Zxid) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.frames, o.zxid
}

// awaitRoom blocks while the client is behind with reading.
func (o *outbox) awaitRoom() {
	if o.backlog.Load() < outboxFull {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.backlog.Load() >= outboxFull && !o.closed {
		o.drained.Wait()
	}
}

// close discards all later frames. send returns once it has written the earlier ones.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closeLocked()
}

func (o *outbox) closeLocked() {
	o.closed = true
	o.filled.Signal()
	o.drained.Signal()
}

// send writes frames as they come, until close or a failure, which closes the outbox.
func (o *outbox) send(w io.Writer) {
	var spare []byte
	owed := 0 // for the frames that are being written
	defer func() {
		o.close()
		o.share.owe(-owed - o.owed) // nothing is taken after close
	}()
	for last := false; !last; {
		o.mu.Lock()
		o.drained.Signal()
		for len(o.buf) == 0 && !o.closed {
			o.filled.Wait()
		}
		buf, shared := o.buf, o.shared
		owed, last = o.owed, o.closed
		o.buf, o.shared, o.waiting, o.events, o.owed = spare[:0], nil, 0, 0, 0
		o.mu.Unlock()

		from := 0
		for _, s := range shared {
			if !o.write(w, buf[from:s.at]) || !o.write(w, s.data) {
				return
			}
			from = s.at
		}
		if !o.write(w, buf[from:]) {
			return
		}
		if owed > 0 {
			o.share.owe(-owed)
			owed = 0
		}
		if spare = buf; cap(spare) > keptBuffer || cap(spare) > shareFrom && o.share.crowded() {
			spare = nil
		}
	}
}

func (o *outbox) write(w io.Writer, b []byte) bool {
	n, err := w.Write(b)
	o.backlog.Add(-int64(n))
	return err == nil
}

// patientWriter gives up on a client that stops reading.
type patientWriter struct {
	conn     net.Conn
	patience time.Duration
	progress func()
}

func (w patientWriter) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		var n int
		_ = w.conn.SetWriteDeadline(time.Now().Add(w.patience))
		n, err = w.conn.Write(b[written:min(len(b), written+outboxFull)])
		if written += n; err == nil {
			w.progress()
		}
	}
	return written, err
}
