package trust

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"bigc/consensus/fault"
)

// Sizes and offsets of the kernel's inet_diag_req_v2 and inet_diag_msg.
const (
	diagRequestSize = 56
	diagReplySize   = 72
	diagUID         = 64
	diagInode       = 68
	diagTOS         = 5 // the attribute that has a socket's type of service
	tcpEstablished  = 1
)

// socketUID makes an exact sock_diag lookup, which needs no privilege.
func socketUID(s Socket) (uint32, error) {
	reply, err := askKernel(diagRequest(s))
	if err != nil {
		return 0, fault.Unauthenticated.Errorf("ask the kernel who owns a connection (sock_diag): %v", err)
	}
	return parseDiagReply(reply, s)
}

func askKernel(request []byte) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	reply := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // the kernel answers within the send
	return reply[:max(n, 0)], err
}

func diagRequest(s Socket) []byte {
	b := make([]byte, unix.NLMSG_HDRLEN+diagRequestSize)
	binary.NativeEndian.PutUint32(b, uint32(len(b)))
	binary.NativeEndian.PutUint16(b[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(b[6:], unix.NLM_F_REQUEST)
	req := b[unix.NLMSG_HDRLEN:]
	req[0], req[1] = unix.AF_INET6, unix.IPPROTO_TCP
	if s.Client.Addr().Is4() {
		req[0] = unix.AF_INET // also finds Java's IPv4-mapped sockets
	}
	req[2] = 1 << (diagTOS - 1)
	binary.NativeEndian.PutUint32(req[4:], 1<<tcpEstablished)
	binary.BigEndian.PutUint16(req[8:], s.Client.Port())
	binary.BigEndian.PutUint16(req[10:], s.Server.Port())
	copy(req[12:], s.Client.Addr().AsSlice())
	copy(req[28:], s.Server.Addr().AsSlice())
	binary.NativeEndian.PutUint64(req[48:], ^uint64(0)) // no cookie
	return b
}

// parseDiagReply believes only an open socket with the very addresses asked for.
// A closed one reads as root's, and after a reset the kernel may answer with a
// listener that has since taken the port.
func parseDiagReply(reply []byte, s Socket) (uint32, error) {
	if len(reply) < unix.NLMSG_HDRLEN+diagReplySize || binary.NativeEndian.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0, fmt.Errorf("%s: %w", s.Client, errNoSocket)
	}
	msg := reply[unix.NLMSG_HDRLEN:]
	end := func(addr, port int) netip.AddrPort {
		ip := netip.AddrFrom16([16]byte(msg[addr:])).Unmap()
		if msg[0] == unix.AF_INET {
			ip = netip.AddrFrom4([4]byte(msg[addr:]))
		}
		return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(msg[port:]))
	}
	if msg[1] != tcpEstablished || binary.NativeEndian.Uint32(msg[diagInode:]) == 0 || (Socket{end(8, 4), end(24, 6)}) != s {
		return 0, fmt.Errorf("%s: %w", s.Client, errNoSocket)
	}
	if isErrand(msg[diagReplySize:]) {
		return 0, fault.Unauthenticated.Errorf("bigc made this connection on a user's behalf, and lends its identity to no one")
	}
	return binary.NativeEndian.Uint32(msg[diagUID:]), nil
}

// errandTOS marks the sockets that Dial makes. The kernel shows it to every node on
// the host from before the connection exists, and setting it takes no privilege. It is
// one of the code points that are set aside for local use.
const errandTOS = 3 << 2

func markErrand(_, _ string, conn syscall.RawConn) error {
	var set error
	err := conn.Control(func(fd uintptr) { set = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_TOS, errandTOS) })
	return errors.Join(err, set)
}

func isErrand(attributes []byte) bool {
	const header, congestionBits = 4, 3
	for len(attributes) > header {
		if binary.NativeEndian.Uint16(attributes[2:]) == diagTOS {
			return attributes[header]&^congestionBits == errandTOS
		}
		size := max(int(binary.NativeEndian.Uint16(attributes)), header)
		attributes = attributes[min((size+header-1)/header*header, len(attributes)):]
	}
	return false
}
