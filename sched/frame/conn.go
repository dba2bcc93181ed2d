package frame

import (
	"net"
	"sync"
)

// Conn carries messages both ways, in order. Send never blocks, so neither end
// can stall the other's event loop, and what gathers during one write leaves in
// the next as a batch. The protocol must bound what it has outstanding.
type Conn[In, Out any] struct {
	conn   net.Conn
	reader *Reader

	mu      sync.Mutex
	queued  []byte
	writing bool
	closed  bool
	writer  sync.WaitGroup
}

// NewConn takes over conn.
func NewConn[In, Out any](conn net.Conn) *Conn[In, Out] {
	return &Conn[In, Out]{conn: conn, reader: NewReader(conn)}
}

// Receive waits for the next message. Only one goroutine may call it.
func (c *Conn[In, Out]) Receive() (msg In, err error) {
	err = c.reader.Next(&msg)
	return msg, err
}

// Send queues a message. If it cannot be delivered, Receive fails.
func (c *Conn[In, Out]) Send(msg Out) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.queued = Append(c.queued, msg)
	if !c.writing {
		c.writing = true
		c.writer.Go(c.flush)
	}
}

func (c *Conn[In, Out]) flush() {
	for batch := c.take(); batch != nil; batch = c.take() {
		if _, err := c.conn.Write(batch); err != nil {
			_ = c.conn.Close()
		}
	}
}

func (c *Conn[In, Out]) take() (batch []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch, c.queued = c.queued, nil
	c.writing = batch != nil
	return batch
}

// Close drops what is queued, and makes Receive fail.
func (c *Conn[In, Out]) Close() {
	c.mu.Lock()
	c.closed, c.queued = true, nil
	c.mu.Unlock()
	_ = c.conn.Close()
	c.writer.Wait()
}
