package peer

import (
	"cmp"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// recordSize is the most that TLS seals at once. Left alone, it writes each record by itself.
	recordSize = 16 << 10
	// burstSize is how much of a large write goes to the kernel in one call.
	burstSize = 256 << 10
)

// stream is a connection between two nodes.
type stream struct {
	*tls.Conn
	raw *corked
}

// Write leaves the stream unfit for further writes if it fails, as TLS's own does.
func (s stream) Write(p []byte) (written int, err error) {
	if len(p) <= recordSize {
		return s.Conn.Write(p)
	}
	for burst := range slices.Chunk(p, burstSize) {
		s.raw.cork()
		_, err := s.Conn.Write(burst)
		if err := s.raw.uncork(); err != nil {
			return written, err
		}
		if err != nil {
			return written, err
		}
		written += len(burst)
	}
	return written, nil
}

// Write sends a head and a body together, on a stream or on a plain socket.
func Write(conn net.Conn, head, body []byte) error {
	s, ok := conn.(stream)
	if !ok {
		_, err := (&net.Buffers{head, body}).WriteTo(conn)
		return err
	}
	s.raw.cork()
	_, err := s.Write(head)
	if err == nil {
		_, err = s.Write(body)
	}
	return cmp.Or(s.raw.uncork(), err)
}

// Close leaves out TLS's farewell, which can block for seconds on a frozen
// peer. Every service frames its own messages, so a cut stream is still noticed.
func (s stream) Close() error { return s.raw.Close() }

// limit can fail only on a connection that is closed, which its next use reports.
func (s stream) limit(unacknowledged time.Duration) {
	if raw, err := s.raw.Conn.(syscall.Conn).SyscallConn(); err == nil {
		_ = limitUnacknowledged(raw, unacknowledged)
	}
}

// Reach runs an exchange that the other side is waiting for, on a stream from Dial. If
// that host has been cut off, it fails as soon as a dial would.
func Reach(conn net.Conn, exchange func() error) error {
	if s, ok := conn.(stream); ok {
		s.limit(reachTimeout)
		defer s.limit(0)
	}
	return exchange()
}

// corked lies under TLS, and gathers what is written between cork and uncork.
type corked struct {
	net.Conn
	mu   sync.Mutex // TLS may also write while it reads
	held *[]byte
	lost error // why a burst, which TLS takes for sent, was not
}

var bursts = sync.Pool{New: func() any { return new(make([]byte, 0, burstSize+recordSize)) }}

func (c *corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost != nil {
		return 0, c.lost
	}
	if c.held == nil {
		return c.Conn.Write(p)
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

func (c *corked) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = bursts.Get().(*[]byte)
	}
}

func (c *corked) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.lost
	}
	if len(*c.held) > 0 {
		_, c.lost = c.Conn.Write(*c.held)
	}
	*c.held = (*c.held)[:0]
	bursts.Put(c.held)
	c.held = nil
	return c.lost
}
