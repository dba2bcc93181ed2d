// Package zookeeper serves the znode tree to ZooKeeper's clients.
//
// A node that holds a replica serves a connection itself. Any other node relays
// it, byte for byte, to a voter. On one connection, replies leave in the order of
// the requests; a read sees the writes before it and none after it; and an event
// comes after the reply that set its watch and before any that shows its change.
package zookeeper

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
)

// Port is where clients expect ZooKeeper.
const Port = 2181

// maxConnections is how many connections one user of one host may hold to a node.
const maxConnections = 16384

// Server is one node's ZooKeeper port.
type Server struct {
	tree      *coordinator.Tree
	transport *peer.Transport
	identify  func(context.Context, net.Conn) (trust.Caller, error)

	received, sent, outstanding atomic.Int64
	latency                     latency

	mu          sync.Mutex
	connections map[source]int
}

// origin is who and where a client is, as the node that accepted it found.
type origin struct {
	Caller trust.Caller `cbor:"1,keyasint"`
	Addr   netip.Addr   `cbor:"2,keyasint"`
}

type source struct {
	user string
	addr netip.Addr
}

// NewServer returns a server, which at once takes the connections that other
// nodes relay. identify refuses strangers.
func NewServer(tree *coordinator.Tree, transport *peer.Transport, identify func(context.Context, net.Conn) (trust.Caller, error)) *Server {
	s := &Server{tree: tree, transport: transport, identify: identify, connections: map[source]int{}}
	transport.Handle(relayService, s.serveRelayed)
	return s
}

// Serve answers the clients of a TCP listener until ctx ends. Then it closes the
// listener and their connections.
func (s *Server) Serve(ctx context.Context, l net.Listener) {
	var wg sync.WaitGroup
	defer wg.Wait()
	context.AfterFunc(ctx, func() { l.Close() })
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, which passes as connections close
			slog.Warn("cannot accept a ZooKeeper client", "err", err)
			time.Sleep(time.Second)
			continue
		}
		wg.Go(func() {
			defer conn.Close()
			s.accept(ctx, conn)
		})
	}
}

func (s *Server) accept(ctx context.Context, conn net.Conn) {
	caller, err := s.identify(ctx, conn)
	if err != nil {
		return
	}
	from := origin{caller, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")}
	s.counted(from, func() {
		if s.tree.HasReplica() {
			s.serve(ctx, conn, from, false)
		} else {
			s.relay(ctx, conn, from)
		}
	})
}

// counted runs serve, unless the client has too many connections already.
func (s *Server) counted(from origin, serve func()) {
	key := source{from.Caller.User, from.Addr}
	add := func(n int) int {
		s.mu.Lock()
		defer s.mu.Unlock()
		if n += s.connections[key]; n == 0 {
			delete(s.connections, key)
		} else {
			s.connections[key] = n
		}
		return n
	}
	defer add(-1)
	if add(1) > maxConnections {
		slog.Warn("refused a ZooKeeper client: too many connections; look for a leak in it", "user", key.user, "addr", key.addr)
		return
	}
	serve()
}
