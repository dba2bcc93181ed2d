// Package transfer speaks HDFS's data transfer protocol: the messages, packets
// and checksums that both ends share, block tokens, and the client's end of a
// read and of a write pipeline. It is bigc's only data path.
package transfer

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/proto"
)

const (
	// Port is where a DataNode serves stock clients, in clear.
	Port = 9866
	// Service names the same protocol on the peer transport.
	Service = "datanode.transfer"

	version    = 28
	maxMessage = 64 << 10
)

// Patience is how long to wait for the first of a chain of nodes. It grows with
// the chain, so that a silent node is noticed first by its neighbour, which can name it.
func Patience(nodes int) time.Duration { return time.Duration(3+2*nodes) * time.Second }

// Conn is one end of a transfer. One goroutine may read while another writes.
type Conn struct {
	socket net.Conn
	in     *bufio.Reader
	// out is what is about to be sent.
	out  proto.Fields
	stop func() bool
}

// NewConn speaks the protocol on socket until ctx ends or it is closed.
func NewConn(ctx context.Context, socket net.Conn) *Conn {
	socket = peer.Direct(socket)
	c := &Conn{socket: socket, in: bufio.NewReader(socket)}
	c.bind(ctx)
	return c
}

func (c *Conn) bind(ctx context.Context) {
	c.stop = context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

// Close hangs up. Any goroutine may call it.
func (c *Conn) Close() {
	c.stop()
	_ = c.socket.Close() // all that matters was acknowledged in the protocol
}

// ReadWithin bounds the reads that follow. Zero lifts the bound.
func (c *Conn) ReadWithin(d time.Duration) { _ = c.socket.SetReadDeadline(deadline(d)) }

// WriteWithin bounds the writes that follow. Zero lifts the bound.
func (c *Conn) WriteWithin(d time.Duration) { _ = c.socket.SetWriteDeadline(deadline(d)) }

func deadline(d time.Duration) time.Time {
	if d == 0 {
		return time.Time{}
	}
	return time.Now().Add(d)
}

// Drain discards input until the other end hangs up or the read bound passes.
// Hanging up on unread input could destroy a last message on its way.
func (c *Conn) Drain() { _, _ = io.Copy(io.Discard, c.in) }

// Op is an operation's code.
type Op byte

// The operations that bigc serves.
const (
	OpWrite  Op = 80
	OpRead   Op = 81
	OpDigest Op = 85 // BLOCK_CHECKSUM
	OpCopy   Op = 86 // TRANSFER_BLOCK
)

// Message is one of the protocol's length-delimited protobuf messages.
type Message interface {
	encode(proto.Fields) proto.Fields
	decode(data []byte) error
}

// Send writes one message, after all that is queued.
func (c *Conn) Send(m Message) error {
	c.Queue(m)
	return c.Flush()
}

// Queue has a message go out with the next that is sent.
func (c *Conn) Queue(m Message) { c.out = c.out.Delimited(m.encode) }

// Flush writes what is queued.
func (c *Conn) Flush() error {
	_, err := c.socket.Write(c.out)
	c.out = c.out[:0]
	return err
}

// Receive reads one message.
func (c *Conn) Receive(m Message) error {
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return err
	}
	if size > maxMessage {
		return fault.TooLarge.Errorf("a message of %d bytes is over the limit of %d", size, maxMessage)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(c.in, data); err != nil {
		return err
	}
	return m.decode(data)
}

// ReceiveOp reads the start of a request. Its message follows.
func (c *Conn) ReceiveOp() (Op, error) {
	var start [3]byte
	if _, err := io.ReadFull(c.in, start[:]); err != nil {
		return 0, err
	}
	if v := binary.BigEndian.Uint16(start[:]); v != version {
		return 0, fault.Unsupported.Errorf("data transfer version %d; this node speaks %d, without SASL", v, version)
	}
	return Op(start[2]), nil
}
