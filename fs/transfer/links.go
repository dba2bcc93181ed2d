package transfer

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"bigc/consensus/peer"
)

// Links starts reads and writes. It keeps their connections for a while
// afterwards, as a TLS handshake costs more than all the rest of a small file.
type Links struct {
	dial  Dialer
	self  peer.ID
	local Local

	mu   sync.Mutex
	idle map[peer.ID][]*link
}

// Dialer opens a stream to a node, as peer.Transport.Dial does.
type Dialer func(ctx context.Context, to peer.ID, service string) (net.Conn, error)

const (
	// IdleTimeout is how long a DataNode waits for a request.
	IdleTimeout = 2 * keepFor

	keepFor = 5 * time.Second
	maxIdle = 32 // for each node
)

// NewLinks returns Links that connect through dial.
func NewLinks(dial Dialer) *Links { return &Links{dial: dial, idle: map[peer.ID][]*link{}} }

// Local is the DataNode in this process, which is reached without TLS, and read from
// without a socket.
type Local interface {
	Dial(context.Context) (net.Conn, error)
	Read(ReadRequest) (Replica, Checksum, error)
}

// UseLocal names the node that is local. It must be called before l is used.
func (l *Links) UseLocal(self peer.ID, local Local) {
	remote := l.dial
	l.self, l.local = self, local
	l.dial = func(ctx context.Context, to peer.ID, service string) (net.Conn, error) {
		if to == self {
			return local.Dial(ctx)
		}
		return remote(ctx, to, service)
	}
}

type link struct {
	*Conn
	owner  *Links
	to     peer.ID
	expiry *time.Timer
}

// request sends a request to a node, and reads its answer.
func (l *Links) request(ctx context.Context, to peer.ID, patience time.Duration, op Op, m Message) (*link, Response, error) {
	for {
		c, reused, err := l.connect(ctx, to)
		if err != nil {
			return nil, Response{}, err
		}
		c.ReadWithin(patience)
		c.WriteWithin(patience)
		var resp Response
		err = peer.Reach(c.socket, func() error {
			c.out = append(c.out, 0, version, byte(op))
			if err := c.Send(m); err != nil {
				return err
			}
			return c.Receive(&resp)
		})
		if err == nil && resp.Status == Success {
			return c, resp, nil
		}
		c.Close()
		if err == nil {
			return nil, resp, resp.Status.err(resp.Message)
		}
		// A kept connection may date from before the node restarted.
		if !reused || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, syscall.ETIMEDOUT) {
			return nil, resp, err
		}
	}
}

func (l *Links) connect(ctx context.Context, to peer.ID) (c *link, reused bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	if c := l.take(to); c != nil {
		c.bind(ctx)
		return c, true, nil
	}
	patient, cancel := context.WithTimeout(ctx, Patience(1))
	defer cancel()
	socket, err := l.dial(patient, to, Service)
	if err != nil {
		return nil, false, err
	}
	return &link{Conn: NewConn(ctx, socket), owner: l, to: to}, false, nil
}

func (l *Links) take(to peer.ID) *link {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range slices.Backward(l.idle[to]) {
		if c.expiry.Stop() {
			l.forget(c)
			return c
		}
	}
	return nil
}

func (l *Links) forget(c *link) {
	l.idle[c.to] = slices.DeleteFunc(l.idle[c.to], func(other *link) bool { return other == c })
}

// keep offers a connection that is between operations for reuse.
func (c *link) keep() {
	l := c.owner
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.stop() || len(l.idle[c.to]) == maxIdle {
		c.Close()
		return
	}
	l.idle[c.to] = append(l.idle[c.to], c)
	c.expiry = time.AfterFunc(keepFor, func() {
		c.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.forget(c)
	})
}
