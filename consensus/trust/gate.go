package trust

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"bigc/consensus/fault"
)

// Socket is the client's end of a TCP connection.
type Socket struct {
	Client netip.AddrPort `cbor:"1,keyasint"`
	Server netip.AddrPort `cbor:"2,keyasint"`
}

// Members is what the gate needs to know of the other hosts in the cluster.
type Members interface {
	// At reports whether a member has this address.
	At(ip netip.Addr) bool
	// Owner asks the member at the socket's client address to call Owner.
	Owner(ctx context.Context, s Socket) (Caller, error)
}

// Gate decides who is behind a connection that brings no token.
type Gate struct {
	members Members
	policy  Policy
	noise   *rate.Limiter // a stranger must not be able to fill the log
}

// Policy is what an operator may allow beyond the defaults.
type Policy struct {
	// Trusted are networks whose hosts are believed about the user's name.
	Trusted []netip.Prefix
	// Proxies lists, for each service account, the users that it may act for.
	Proxies map[string][]string
}

// NewGate returns a gate that admits users of this host and of other members.
func NewGate(members Members, policy Policy) *Gate {
	return &Gate{members: members, policy: policy, noise: rate.NewLimiter(rate.Every(time.Second), 20)}
}

// Identify names the user behind conn. Call it straight after accepting: once
// the client has closed its end, the kernel no longer says whose it was.
func (g *Gate) Identify(ctx context.Context, conn net.Conn) (Caller, error) {
	s := SocketOf(conn)
	caller, err := g.Who(ctx, s)
	if err != nil {
		g.Refused(s, err)
	}
	return caller, err
}

// Who is Identify for a port that has other ways in, and so logs for itself.
func (g *Gate) Who(ctx context.Context, s Socket) (Caller, error) {
	ip := s.Client.Addr()
	caller, err := Owner(s)
	switch {
	case !errors.Is(err, errNoSocket) || s.sameHost():
		return caller, err
	case g.members.At(ip):
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		if caller, err = g.members.Owner(ctx, s); err == nil {
			return caller, nil
		}
		// A member's refusal stands. While its node is down it is a host like any other.
		if errors.Is(err, fault.Unauthenticated) || !g.trusts(ip) {
			return Caller{}, fault.Unauthenticated.Errorf("the node on %s did not say who is calling (%v): "+
				"start it if it is down, or set BIGC_TOKEN to a token from `bigc token create --user NAME`", ip, err)
		}
		fallthrough
	case g.trusts(ip):
		return Caller{User: Nobody, Claimed: true}, nil
	}
	return Caller{}, stranger(ip)
}

// Admit checks only the host, for a port that demands a token of its own.
func (g *Gate) Admit(conn net.Conn) error {
	s := SocketOf(conn)
	if ip := s.Client.Addr(); !s.sameHost() && !g.members.At(ip) && !g.trusts(ip) {
		err := stranger(ip)
		g.Refused(s, err)
		return err
	}
	return nil
}

// As returns the caller under the name that its client gave, if it may go by it.
func (g *Gate) As(caller Caller, name string) (Caller, error) {
	if name == "" || name == caller.User {
		return caller, nil
	}
	if err := CheckName(name); err != nil {
		return Caller{}, err
	}
	named := Named(name)
	named.Claimed = caller.Claimed // another node may know the name as privileged
	switch {
	case caller.Super:
		return named, nil
	case named.Super:
		return Caller{}, fault.Denied.Errorf("%s is a superuser, and that takes proof: call as that user from a member, or set BIGC_TOKEN", name)
	case caller.Claimed || slices.Contains(g.policy.Proxies[caller.User], name):
		return named, nil
	}
	return Caller{}, fault.Denied.Errorf("%s may not act as %s: to allow it, start the nodes with --proxy %[1]s=%[2]s", caller.User, name)
}

// Refused logs a refusal, since a stock client shows only a closed connection.
func (g *Gate) Refused(s Socket, why error) {
	// A port probe that has already hung up is not worth a line.
	if !errors.Is(why, errNoSocket) && g.noise.Allow() {
		slog.Warn("refused a client", "from", s.Client.Addr(), "port", s.Server.Port(), "why", why)
	}
}

// Intruded logs a connection that failed to prove membership on a port for nodes
// only. From a member's address that is a broken link, which has other symptoms.
func (g *Gate) Intruded(s Socket) {
	if ip := s.Client.Addr(); !g.members.At(ip) && !ip.IsLoopback() {
		g.Refused(s, fault.Unauthenticated.Errorf("%s is not in this cluster, and this port is for its nodes only: "+
			"join the host with the line from `bigc token create --join`, or point the client at its own protocol's port", ip))
	}
}

func (g *Gate) trusts(ip netip.Addr) bool {
	return slices.ContainsFunc(g.policy.Trusted, func(p netip.Prefix) bool { return p.Contains(ip) })
}

func stranger(ip netip.Addr) error {
	return fault.Unauthenticated.Errorf("%s is not in this cluster: set BIGC_TOKEN to a token from "+
		"`bigc token create --user NAME`, join the host with `bigc serve --gateway`, or start the nodes with --trust %s",
		ip, netip.PrefixFrom(ip, ip.BitLen()))
}

// SocketOf returns the client's end of an accepted TCP connection.
func SocketOf(conn net.Conn) Socket {
	plain := func(a net.Addr) netip.AddrPort {
		tcp, _ := a.(*net.TCPAddr)
		ap := tcp.AddrPort()
		return netip.AddrPortFrom(ap.Addr().Unmap().WithZone(""), ap.Port())
	}
	return Socket{Client: plain(conn.RemoteAddr()), Server: plain(conn.LocalAddr())}
}

func (s Socket) sameHost() bool {
	return s.Client.Addr().IsLoopback() || s.Client.Addr() == s.Server.Addr()
}

var errNoSocket = fmt.Errorf("%w: the kernel knows no such open connection", fault.Unauthenticated)

// Owner asks this host's kernel which user owns s.
func Owner(s Socket) (Caller, error) {
	uid, err := socketUID(s)
	if err != nil {
		return Caller{}, err
	}
	return callerOf(uid)
}

// Dial is the one way to connect to anything on a user's behalf. No node grants such a
// connection an identity, so a user cannot turn bigc's own against it.
func Dial(ctx context.Context, addr string) (net.Conn, error) {
	return (&net.Dialer{Control: markErrand}).DialContext(ctx, "tcp", addr)
}
