package hadooprpc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"bigc/consensus/peer"
	"bigc/consensus/trust"
)

const (
	// MaxRequest is the size of the largest call.
	MaxRequest = 4 << 20
	// maxCalls of one connection run at once. Later ones wait in the socket.
	maxCalls = 256
	// maxIdle workers of one connection stay for the next calls.
	maxIdle = 32
	// maxUnsent is how much may wait for a client before its calls stop being answered.
	maxUnsent = 1 << 20
	// lingerTime lets a last error reach the client: closing on unread input would reset it.
	lingerTime = 2 * time.Second
)

var exchanges = sync.Pool{New: func() any { return newExchange() }}

// connection is served by workers that take turns to read. Each runs the call that it
// has read, so a call is never handed over, and a lone one is answered on one goroutine.
type connection struct {
	*Server
	conn    net.Conn
	direct  net.Conn
	session Session
	hangUp  context.CancelFunc

	reading sync.Mutex
	in      *bufio.Reader
	ended   bool

	workers    sync.WaitGroup
	busy, idle atomic.Int32

	writing       sync.Mutex
	drained       sync.Cond
	unsent, spare []byte
	flushing      bool
}

func newConnection(s *Server, conn net.Conn, hangUp context.CancelFunc) *connection {
	c := &connection{Server: s, conn: conn, hangUp: hangUp, direct: peer.Direct(conn)}
	c.in = bufio.NewReader(c.direct)
	c.session.From = trust.SocketOf(conn).Client.Addr()
	c.drained.L = &c.writing
	return c
}

func (c *connection) serve(ctx context.Context) {
	c.idle.Add(1)
	c.work(ctx)
	c.workers.Wait()
}

func (c *connection) work(ctx context.Context) {
	for {
		x := c.take(ctx)
		if x == nil {
			return
		}
		c.run(ctx, x)
		exchanges.Put(x)
		// Counted as idle first, so that take never sees room for one worker too many.
		surplus := c.idle.Add(1) > maxIdle
		c.busy.Add(-1)
		if surplus && c.retire() {
			return
		}
	}
}

// retire takes a worker off the idle ones, unless the others have become busy since.
func (c *connection) retire() bool {
	idle := c.idle.Load()
	return idle > maxIdle && c.idle.CompareAndSwap(idle, idle-1)
}

// take returns the next call, having seen to it that someone reads the one after.
func (c *connection) take(ctx context.Context) *exchange {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.ended {
		return nil
	}
	x, err := c.readCall(MaxRequest)
	if err != nil {
		c.ended = true
		c.fail(x, err)
		return nil
	}
	if busy := c.busy.Add(1); c.idle.Add(-1) == 0 && busy < maxCalls {
		c.idle.Add(1)
		c.workers.Go(func() { c.work(ctx) })
	}
	return x
}

func (c *connection) readCall(limit uint32) (*exchange, error) {
	for {
		x, err := c.readFrame(limit)
		if err != nil {
			return nil, err
		}
		if x.ID != pingCall {
			return x, x.open()
		}
		exchanges.Put(x)
	}
}

func (c *connection) readFrame(limit uint32) (*exchange, error) {
	size, err := readSize(c.in, limit)
	if err != nil {
		return nil, err
	}
	x := exchanges.Get().(*exchange)
	return x, x.read(c.in, size)
}

func (c *connection) run(ctx context.Context, x *exchange) {
	x.Session = &c.session
	protocol, known := c.Protocols[string(x.protocol)]
	method := protocol[string(x.method)]
	switch {
	case !known:
		c.send(x, &exception{codeNoSuchProtocol, "org.apache.hadoop.ipc.RpcNoSuchProtocolException",
			fmt.Sprintf("bigc does not serve the protocol %.200q on this port", x.protocol)})
	case method == nil:
		c.send(x, &exception{codeNoSuchMethod, "org.apache.hadoop.ipc.RpcNoSuchMethodException",
			fmt.Sprintf("bigc does not serve the call %.100q of %s", x.method, x.protocol)})
	default:
		reply, err := method(ctx, &x.Call, x.reply[:0])
		if err != nil {
			class, message := c.Exception(err)
			c.send(x, &exception{codeApplication, class, message})
			return
		}
		x.reply = reply
		c.send(x, nil)
	}
}

// send queues x's reply, or the exception. Whoever finds no write under way writes
// all that is queued, so calls that end together share a system call.
func (c *connection) send(x *exchange, e *exception) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for len(c.unsent) > maxUnsent {
		c.drained.Wait()
	}
	if e != nil {
		c.unsent = x.refuse(e, c.unsent)
	} else {
		c.unsent = x.answer(x.reply, c.unsent)
	}
	if c.flushing {
		return
	}
	c.flushing = true
	if c.busy.Load() > 1 { // one commit wakes many calls: let them add their replies
		c.writing.Unlock()
		runtime.Gosched()
		c.writing.Lock()
	}
	for len(c.unsent) > 0 {
		out := c.unsent
		c.unsent = c.spare[:0]
		c.drained.Broadcast()
		c.writing.Unlock()
		if _, err := c.direct.Write(out); err != nil {
			c.conn.Close() // which the reader notices
		}
		c.writing.Lock()
		if c.spare = out; cap(out) > maxUnsent {
			c.spare = nil
		}
	}
	c.flushing = false
}

// fail ends the connection, and tells the client why if the fault is its own.
// x is the call that was being read, if any.
func (c *connection) fail(x *exchange, err error) {
	defer c.conn.Close()
	defer c.hangUp()
	e, ok := errors.AsType[*exception](err)
	if !ok {
		return
	}
	if x == nil {
		x = &exchange{ID: noCall}
	}
	_ = c.conn.SetDeadline(time.Now().Add(lingerTime)) // it fails only on a closed connection
	c.send(x, e)
	_, _ = io.CopyN(io.Discard, c.in, 2*MaxRequest) // until the client has read it and hangs up
}
