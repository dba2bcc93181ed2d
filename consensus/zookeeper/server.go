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
	"math"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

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
	// complaints keeps a flood of bad connections from filling the log.
	complaints *rate.Limiter
	arrears    atomic.Int64 // of all shares
	probes     singleflight.Group

	mu     sync.Mutex // taken before a connection's
	shares map[source]*share
	open   int
	// The limits leave descriptors for other users, and for the node's own files.
	perSource, overall int
	conns              map[*conn]struct{} // those that have a session
	past               traffic            // of those that have ended
}

// origin is who and where a client is, as the node that accepted it found.
type origin struct {
	Caller trust.Caller   `cbor:"1,keyasint"`
	Addr   netip.AddrPort `cbor:"2,keyasint"`
}

// source is one user of one host.
type source struct {
	user string
	addr netip.Addr
}

func (from origin) source() source {
	if addr := from.Addr.Addr(); !addr.IsLoopback() { // anyone can dial from any of those
		return source{from.Caller.User, addr}
	}
	return source{user: from.Caller.User}
}

// NewServer returns a server, which at once takes the connections that other
// nodes relay. identify refuses strangers.
func NewServer(tree *coordinator.Tree, transport *peer.Transport, identify func(context.Context, net.Conn) (trust.Caller, error)) *Server {
	var descriptors syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) // fails only on a bad argument
	eighth := int(min(descriptors.Cur, math.MaxInt32) / 8)
	s := &Server{
		tree: tree, transport: transport, identify: identify, complaints: rate.NewLimiter(1, 20),
		shares: map[source]*share{}, perSource: min(maxConnections, 6*eighth), overall: 7 * eighth, conns: map[*conn]struct{}{},
	}
	transport.Handle(relayService, s.serveRelayed)
	relayProbe.Serve(transport, func(context.Context, peer.ID, struct{}) (none struct{}, _ error) { return none, nil })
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
	addr := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	from := origin{caller, netip.AddrPortFrom(addr.Addr().Unmap().WithZone(""), addr.Port())}
	if s.tree.HasReplica() {
		s.counted(from, 1, func(share *share) { s.serve(ctx, conn, from, share, false) })
	} else {
		s.counted(from, 2, func(*share) { s.relay(ctx, conn, from) })
	}
}

var errCrowded = errors.New("too many connections: look for a leak in the client, or raise the node's limit on open files")

// counted runs serve, which takes so many sockets, unless there are too many already.
func (s *Server) counted(from origin, sockets int, serve func(*share)) {
	key := from.source()
	var own *share
	add := func(n int) (fits bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open += n
		if own = s.shares[key]; own == nil {
			own = newShare(&s.arrears)
			s.shares[key] = own
		}
		held := int(own.sockets.Add(int64(n)))
		if held == 0 {
			delete(s.shares, key)
		}
		return held <= s.perSource && s.open <= s.overall
	}
	defer add(-sockets)
	if !add(sockets) {
		s.complain("refused a ZooKeeper client", from, errCrowded)
		return
	}
	serve(own)
}

func (s *Server) complain(what string, from origin, why error) {
	if s.complaints.Allow() {
		slog.Warn(what, "user", from.Caller.User, "addr", from.Addr, "err", why)
	}
}
