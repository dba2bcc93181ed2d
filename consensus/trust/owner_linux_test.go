package trust

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os/user"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"bigc/consensus/fault"
)

func wantSelf(t *testing.T, server net.Conn) {
	t.Helper()
	self, err := user.Current()
	check(t, err)
	if caller, err := Owner(SocketOf(server)); err != nil || caller.User != self.Username || !caller.Super {
		t.Errorf("got %+v, %v; want %s", caller, err, self.Username)
	}
}

func TestTheKernelNamesTheOwnerOfAnOpenConnection(t *testing.T) {
	_, server := connected(t)
	wantSelf(t, server)
}

// Java connects to an IPv4 address through an IPv6 socket.
func TestAnIPv4MappedClientIsFound(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0)
	if errors.Is(err, unix.EAFNOSUPPORT) {
		t.Skip("this kernel has no IPv6")
	}
	check(t, err)
	defer unix.Close(fd)
	addr := l.Addr().(*net.TCPAddr).AddrPort()
	check(t, unix.Connect(fd, &unix.SockaddrInet6{Addr: addr.Addr().As16(), Port: int(addr.Port())}))
	server, err := l.Accept()
	check(t, err)
	defer server.Close()
	wantSelf(t, server)
}

// The kernel reports a closed socket as root's, while its request can still be read.
func TestAClientThatHasClosedIsNobody(t *testing.T) {
	client, server := connected(t)
	_, err := io.WriteString(client, "request")
	check(t, errors.Join(err, client.Close()))
	if caller, err := Owner(SocketOf(server)); !errors.Is(err, fault.Unauthenticated) {
		t.Errorf("got %+v, %v", caller, err)
	}
}

// After a reset the kernel answers with a listener that has taken the client's port.
func TestAListenerOnAResetClientsPortIsNotTheClient(t *testing.T) {
	client, server := connected(t)
	check(t, errors.Join(client.(*net.TCPConn).SetLinger(0), client.Close()))
	l, err := net.Listen("tcp", client.LocalAddr().String())
	if err == nil { // otherwise another process was quicker, which tests the same
		defer l.Close()
	}
	if caller, err := Owner(SocketOf(server)); !errors.Is(err, fault.Unauthenticated) {
		t.Errorf("got %+v, %v", caller, err)
	}
}

func TestClientsThatShareAPortNumberAreToldApart(t *testing.T) {
	client, server := connected(t)
	other := SocketOf(server)
	other.Client = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), client.LocalAddr().(*net.TCPAddr).AddrPort().Port())
	if caller, err := Owner(other); err == nil {
		t.Errorf("got %+v for a connection that does not exist", caller)
	}
}

func TestAConnectionMadeForAUserHasNoIdentity(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	client, err := Dial(t.Context(), l.Addr().String())
	check(t, err)
	defer client.Close()
	server, err := l.Accept()
	check(t, err)
	defer server.Close()
	gate := NewGate(hosts{}, Policy{Trusted: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	if caller, err := gate.Who(t.Context(), SocketOf(server)); err == nil || !strings.Contains(err.Error(), "lends its identity") {
		t.Errorf("got %+v, %v", caller, err)
	}
}

// hosts stands in for the other members. It has no network.
type hosts map[netip.Addr]Caller

func (h hosts) At(ip netip.Addr) bool {
	_, ok := h[ip]
	return ok
}

func (h hosts) Owner(_ context.Context, s Socket) (Caller, error) {
	switch caller := h[s.Client.Addr()]; caller.User {
	case "down":
		return Caller{}, fault.Unreachable
	case "refuses":
		return Caller{}, fault.Unauthenticated
	default:
		return caller, nil
	}
}

func TestTheGateAsksMembersBelievesTrustedHostsAndRefusesTheRest(t *testing.T) {
	ip := netip.MustParseAddr
	gate := NewGate(hosts{ip("192.0.2.2"): {User: "alice"}, ip("192.0.2.3"): {User: "refuses"}, ip("192.0.2.5"): {User: "down"}, ip("192.0.2.98"): {User: "down"}},
		Policy{Trusted: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/28"), netip.MustParsePrefix("127.0.0.0/8")}})
	for from, want := range map[string]string{
		"192.0.2.2":  "alice",
		"192.0.2.3":  "",
		"192.0.2.5":  Nobody,
		"192.0.2.98": "",
		"192.0.2.4":  Nobody,
		"192.0.2.99": "",
		"192.0.2.1":  "", // this host, whose kernel knows no such socket
		"127.0.0.1":  "",
	} {
		caller, err := gate.Who(t.Context(), Socket{netip.AddrPortFrom(ip(from), 9), netip.AddrPortFrom(ip("192.0.2.1"), 9)})
		if caller.User != want || caller.Super || errors.Is(err, fault.Unauthenticated) != (want == "") {
			t.Errorf("from %s: got %+v, %v; want %q", from, caller, err, want)
		}
	}
}

func FuzzDiagReply(f *testing.F) {
	s := Socket{netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.1:2")}
	f.Add(append(diagRequest(s), make([]byte, 32)...))
	f.Fuzz(func(t *testing.T, reply []byte) {
		if _, err := parseDiagReply(reply, s); err == nil && reply[unix.NLMSG_HDRLEN+1] != tcpEstablished {
			t.Error("believed a socket that is not open")
		}
	})
}
