// Package peer carries all traffic between nodes: streams and calls, over mutual
// TLS on one port. A node is dialled by its ID and must prove that ID, so a stale
// address or a node of another cluster is only ever a failed connection.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// Port is where nodes reach each other.
const Port = 7471

const (
	handshakeTimeout = 5 * time.Second
	// These two bound the wait for the other kernel's acknowledgement, which comes however
	// busy its node is. So they can be short, and still tell "cut off" from "slow".
	reachTimeout  = 1200 * time.Millisecond // enough for one lost SYN
	promptTimeout = 3 * time.Second
	// standingService is all that a removed node is served: one byte that says so.
	standingService = "standing"
)

// Transport is one node's end of all its links.
type Transport struct {
	self  Node
	creds *trust.Credentials
	book  *Book
	gate  *trust.Gate // nil on a transport that has no client ports

	// life ends when Serve does, and wg counts all that it must wait for.
	life context.Context
	end  context.CancelFunc
	wg   sync.WaitGroup

	mu       sync.RWMutex
	services map[string]func(context.Context, ID, net.Conn)
	methods  map[string]handler
	around   Interceptor
	lines    map[ID]*line
}

// New returns a transport. It can dial at once, and answers once Serve runs.
func New(self Node, creds *trust.Credentials, book *Book) *Transport {
	t := &Transport{
		self: self, creds: creds, book: book,
		services: map[string]func(context.Context, ID, net.Conn){},
		methods:  map[string]handler{},
		lines:    map[ID]*line{},
	}
	t.life, t.end = context.WithCancel(context.Background())
	t.Handle(callService, t.answer)
	t.Handle(standingService, func(context.Context, ID, net.Conn) {})
	return t
}

// Self returns this node, with its flags as the book has them.
func (t *Transport) Self() Node {
	if n, ok := t.book.Node(t.self.ID); ok {
		return n
	}
	return t.self
}

// Book returns this node's view of the members.
func (t *Transport) Book() *Book { return t.book }

// Handle names a service. The connection is closed when serve returns, when the
// transport stops, and when the peer is removed from the cluster.
func (t *Transport) Handle(service string, serve func(ctx context.Context, from ID, conn net.Conn)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.services[service] = serve
}

// Serve answers peers until ctx ends, then closes every link and waits for it.
func (t *Transport) Serve(ctx context.Context, l net.Listener) error {
	defer t.wg.Wait()
	defer func() {
		t.mu.Lock() // so that no line is opened after the wait has begun
		defer t.mu.Unlock()
		t.end()
	}()
	config := t.creds.ServerTLS()
	// The service is the connection's ALPN protocol, which costs no round trip.
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c := t.creds.ServerTLS()
		t.mu.RLock()
		defer t.mu.RUnlock()
		c.NextProtos = slices.Collect(maps.Keys(t.services))
		return c, nil
	}
	return Accept(ctx, l, func(ctx context.Context, conn net.Conn) {
		raw := &corked{Conn: Direct(conn)}
		t.greet(ctx, stream{tls.Server(raw, config), raw})
	})
}

func (t *Transport) greet(ctx context.Context, conn stream) {
	handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(handshake); err != nil {
		// A port probe sends nothing, and is not worth a line.
		if t.gate != nil && handshake.Err() == nil && !errors.Is(err, io.EOF) {
			t.gate.Intruded(trust.SocketOf(conn))
		}
		return
	}
	from, err := ParseID(trust.NodeOf(conn.ConnectionState()))
	t.mu.RLock()
	serve := t.services[conn.ConnectionState().NegotiatedProtocol]
	t.mu.RUnlock()
	if err != nil || serve == nil {
		return
	}
	if t.book.Removed(from) {
		if conn.ConnectionState().NegotiatedProtocol == standingService {
			_, _ = conn.Write([]byte{1})
		}
		return
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	t.wg.Go(func() {
		if t.book.Await(ctx, func() bool { return t.book.Removed(from) }) {
			conn.Close()
		}
	})
	serve(ctx, from, conn)
}

// Dial opens a stream to a service on another node, or on this one.
func (t *Transport) Dial(ctx context.Context, to ID, service string) (net.Conn, error) {
	return t.dialMember(ctx, to, service, 0)
}

// DialAt is Dial for a node that need not be in the book.
func (t *Transport) DialAt(ctx context.Context, node Node, service string) (net.Conn, error) {
	return t.dial(ctx, node, service, 0)
}

// Answers reports whether a node is running at its address, with its ID.
func (t *Transport) Answers(ctx context.Context, node Node) bool {
	conn, err := t.DialAt(ctx, node, standingService)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// RemovedAt reports whether a member says that this node has been removed.
func (t *Transport) RemovedAt(ctx context.Context, node Node) bool {
	conn, err := t.DialAt(ctx, node, standingService)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	n, _ := conn.Read(make([]byte, 1))
	return n > 0
}

// DialPrompt is Dial for a service that always reads at once. Bytes left
// unacknowledged for a few seconds then mean a broken path, and the connection
// fails instead of sitting in TCP's back-off long after a partition has healed.
func (t *Transport) DialPrompt(ctx context.Context, to ID, service string) (net.Conn, error) {
	return t.dialMember(ctx, to, service, promptTimeout)
}

func (t *Transport) dialMember(ctx context.Context, to ID, service string, unacknowledged time.Duration) (net.Conn, error) {
	node, ok := t.book.Node(to)
	if !ok {
		return nil, fault.Unreachable.Errorf("node %s has no known address", to)
	}
	return t.dial(ctx, node, service, unacknowledged)
}

func (t *Transport) dial(ctx context.Context, node Node, service string, unacknowledged time.Duration) (net.Conn, error) {
	d := &net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return limitUnacknowledged(raw, reachTimeout)
	}}
	if t.self.IP.IsLoopback() {
		// Otherwise all nodes on one machine would seem to call from 127.0.0.1.
		d.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(t.self.IP, 0))
	}
	config := t.creds.ClientTLS(node.ID.String())
	config.NextProtos = []string{service}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := d.DialContext(ctx, "tcp", node.Addr(Port).String())
	if err != nil {
		return nil, unreachable(node, err)
	}
	raw := &corked{Conn: Direct(conn)}
	s := stream{tls.Client(raw, config), raw}
	if err := s.HandshakeContext(ctx); err != nil {
		s.Close()
		return nil, unreachable(node, err)
	}
	s.limit(unacknowledged)
	return s, nil
}

func unreachable(node Node, why error) error {
	return fault.Unreachable.Errorf("reach node %s: %v", node.IP, why)
}

// Accept runs serve on each connection until ctx ends. It then closes l and the
// connections, and waits for every serve to return.
func Accept(ctx context.Context, l net.Listener, serve func(context.Context, net.Conn)) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { l.Close() })
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			wg.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				serve(ctx, conn)
			})
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of descriptors, most likely; some will be freed
			Pause(ctx, 100*time.Millisecond)
		}
	}
}

// Pause waits for d, and reports whether ctx is still live.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
