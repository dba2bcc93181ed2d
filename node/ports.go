package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/hashicorp/go-sockaddr"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/gossip"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/node/api"
)

// Place is where a node stands. The data directory remembers it, so what is left
// out stays as it was at the last start.
type Place struct {
	// Bind is the address to listen on. Without it, all of the host's are.
	Bind netip.Addr `json:"bind,omitzero"`
	// Advertise is the address by which others reach the node, if that is not Bind.
	Advertise  netip.Addr `json:"advertise,omitzero"`
	PortOffset int        `json:"port_offset,omitempty"`
	Rack       string     `json:"rack,omitempty"`
	Gateway    bool       `json:"gateway,omitempty"`
}

// DefaultRack holds the nodes that name none.
const DefaultRack = "default"

// Ports lists the TCP ports that a node serves, by their usual numbers.
var Ports = []struct {
	Number  int
	Purpose string
}{
	{api.Port, "the bigc API"},
	{peer.Port, "links between nodes"},
	{2181, "ZooKeeper"},
	{8020, "HDFS calls"},
	{9866, "HDFS blocks"},
	{9870, "WebHDFS"},
}

// locate settles the node's place, and returns what it will tell the cluster.
func (n *Node) locate() (self coordinator.Member, _ error) {
	was := n.dir.Place
	if !n.dir.member() {
		was = Place{}
	} else if n.Gateway && !was.Gateway {
		return self, fault.Conflict.Errorf("%s holds a full node, which cannot become a gateway: remove it with `bigc node remove`, and join anew", n.Dir)
	}
	if !n.Bind.IsValid() || n.Bind == was.Bind {
		n.Bind, n.Advertise = was.Bind, cmp.Or(n.Advertise, was.Advertise)
	}
	n.PortOffset, n.Rack, n.Gateway = cmp.Or(n.PortOffset, was.PortOffset), cmp.Or(n.Rack, was.Rack, DefaultRack), n.Gateway || was.Gateway
	if !trust.Plain(n.Rack, "_./:-") {
		return self, fault.Invalid.Errorf("%.70q is not a rack's name: use up to 64 letters, digits and _ . / : -", n.Rack)
	}
	if n.PortOffset < -1000 || n.PortOffset > 45000 {
		return self, fault.Invalid.Errorf("--port-offset must be between -1000 and 45000")
	}
	ip := cmp.Or(n.Advertise, n.Bind).Unmap()
	if !ip.IsValid() || ip.IsUnspecified() {
		private, _ := sockaddr.GetPrivateIP()
		if ip, _ = netip.ParseAddr(private); !ip.IsValid() {
			return self, fault.Invalid.Errorf("this host has no private address: name the one that other nodes can reach with --bind")
		}
	}
	return coordinator.Member{
		Node:  peer.Node{IP: ip, PortOffset: n.PortOffset, Rack: n.Rack, Gateway: n.Gateway},
		Level: coordinator.Level, Version: Version,
	}, nil
}

func (n *Node) gossipAddr(self peer.Node) netip.Addr {
	if self.IP.Is4() {
		return cmp.Or(n.Bind, netip.IPv4Unspecified())
	}
	return cmp.Or(n.Bind, netip.IPv6Unspecified())
}

// listen takes every port before anything is written, so a taken one costs nothing.
func (n *Node) listen(self peer.Node) error {
	n.ports = map[int]net.Listener{}
	for _, port := range Ports {
		l, err := listenOn(netip.AddrPortFrom(n.Bind, self.Addr(port.Number).Port()), port.Purpose)
		if err != nil {
			return err
		}
		n.ports[port.Number] = l
		// Commands and stock clients on this host look to 127.0.0.1 first.
		if n.Bind.IsValid() && !n.Bind.IsLoopback() && !n.Bind.IsUnspecified() && port.Number != peer.Port {
			local, err := listenOn(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), self.Addr(port.Number).Port()), port.Purpose)
			if err != nil {
				return err
			}
			n.ports[port.Number] = merge(l, local)
		}
	}
	// Serf opens its own, and reports a failure only as text.
	probe, err := listenOn(netip.AddrPortFrom(n.Bind, self.Addr(gossip.Port).Port()), "gossip")
	if err != nil {
		return err
	}
	return probe.Close()
}

func listenOn(addr netip.AddrPort, purpose string) (net.Listener, error) {
	l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	switch {
	case err == nil:
		return l, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fault.Conflict.Errorf("port %d (%s) is taken: stop what uses it, or move this node with --bind or --port-offset", addr.Port(), purpose)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fault.Invalid.Errorf("this host has no address %s: name one that it has with --bind", addr.Addr())
	}
	return nil, fmt.Errorf("serve %s: %w", purpose, err)
}

func (n *Node) closePorts() {
	for _, l := range n.ports {
		l.Close()
	}
}

// merged accepts from two listeners as one.
type merged struct {
	net.Listener
	other    net.Listener
	accepted chan accepted
	closed   chan struct{}
	once     sync.Once
}

type accepted struct {
	conn net.Conn
	err  error
}

func merge(a, b net.Listener) net.Listener {
	m := &merged{Listener: a, other: b, accepted: make(chan accepted), closed: make(chan struct{})}
	for _, l := range []net.Listener{a, b} {
		go func() {
			for {
				conn, err := l.Accept()
				select {
				case m.accepted <- accepted{conn, err}:
				case <-m.closed:
					if err == nil {
						conn.Close()
					}
					return
				}
			}
		}()
	}
	return m
}

func (m *merged) Accept() (net.Conn, error) {
	select {
	case a := <-m.accepted:
		return a.conn, a.err
	case <-m.closed:
		return nil, net.ErrClosed
	}
}

func (m *merged) Close() error {
	m.once.Do(func() { close(m.closed) })
	return errors.Join(m.Listener.Close(), m.other.Close())
}
