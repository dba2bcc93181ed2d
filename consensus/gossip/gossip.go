// Package gossip tells a node where the others are and which of them seem alive,
// through serf. It only suggests: membership and every verdict are in the
// coordinator's log.
package gossip

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"bigc/consensus/peer"
	"bigc/consensus/trust"
)

// Port is where nodes gossip, over both UDP and TCP.
const Port = 7472

const incarnationTag = "incarnation"

// Gossip is one node's place in the pool.
type Gossip struct {
	serf   *serf.Serf
	events chan serf.Event
}

// Start begins to gossip as self, listening on bind. All traffic is encrypted with
// key, which keeps strangers and other clusters out; intruded is told of each.
func Start(self peer.Node, bind netip.Addr, key [32]byte, incarnation uint16, intruded func(trust.Socket)) (*Gossip, error) {
	g := &Gossip{events: make(chan serf.Event, 256)}
	logger := log.New(journal{self.Addr(Port), intruded}, "", 0)

	pool := memberlist.DefaultLANConfig()
	pool.BindAddr, pool.BindPort = bind.String(), int(self.Addr(Port).Port())
	pool.AdvertiseAddr, pool.AdvertisePort = self.IP.String(), pool.BindPort
	pool.SecretKey, pool.Logger = key[:], logger
	pool.EnableCompression = false // it costs more than the small messages do
	pool.TCPTimeout = 2 * time.Second
	// A crash is noticed in about three seconds. A false alarm costs little.
	pool.ProbeInterval, pool.ProbeTimeout, pool.SuspicionMult = 700*time.Millisecond, 300*time.Millisecond, 3
	pool.DeadNodeReclaimTime = time.Millisecond // a node may return at a new address

	config := serf.DefaultConfig()
	config.NodeName, config.MemberlistConfig, config.EventCh = self.ID.String(), pool, g.events
	config.Tags = map[string]string{incarnationTag: strconv.Itoa(int(incarnation))}
	config.Logger, config.LogOutput = logger, nil
	config.DisableCoordinates = true
	config.BroadcastTimeout, config.LeavePropagateDelay = time.Second, 0
	// Serf would shut down a node that moved before its old self was seen to fail.
	config.EnableNameConflictResolution = false

	var err error
	if g.serf, err = serf.Create(config); err != nil {
		return nil, fmt.Errorf("start gossip on %s: %w", self.Addr(Port), err)
	}
	return g, nil
}

// journal takes serf's log, which is the only place where it reports a wrong key.
type journal struct {
	self     netip.AddrPort
	intruded func(trust.Socket)
}

func (j journal) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	slog.Debug(text)
	if why, from, _ := strings.Cut(text, " from="); strings.Contains(why, "crypt") {
		if client, err := netip.ParseAddrPort(from); err == nil {
			j.intruded(trust.Socket{Client: client, Server: j.self})
		}
	}
	return len(line), nil
}

// Run calls changed whenever Alive may have, until ctx ends. It then tells the
// others that this node is leaving, so that they need not find out.
func (g *Gossip) Run(ctx context.Context, changed func()) {
	left := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_ = g.serf.Leave() // if it is not heard, the silence will be
		_ = g.serf.Shutdown()
		close(left)
	})
	// Serf blocks while its events are not drained, with its member lock held, and
	// changed takes that lock. So another goroutine does the draining.
	stale := make(chan struct{}, 1)
	go func() {
		defer close(stale)
		for {
			select {
			case <-g.events:
			case <-left:
				return
			}
			select {
			case stale <- struct{}{}:
			default:
			}
		}
	}()
	for range stale {
		changed()
	}
}

// Alive returns the ID and address of each node that seems alive, this one included.
func (g *Gossip) Alive() map[peer.ID]peer.Node {
	alive := map[peer.ID]peer.Node{}
	for _, m := range g.serf.Members() {
		if node := nodeOf(m); node.Alive {
			alive[node.ID] = node
		}
	}
	return alive
}

// After returns the live nodes that know of a later restore than this one.
func (g *Gossip) After(incarnation uint16) (nodes []peer.Node) {
	for _, m := range g.serf.Members() {
		if theirs, _ := strconv.Atoi(m.Tags[incarnationTag]); theirs > int(incarnation) && nodeOf(m).Alive {
			nodes = append(nodes, nodeOf(m))
		}
	}
	return nodes
}

func nodeOf(m serf.Member) peer.Node {
	id, err := peer.ParseID(m.Name)
	ip, ok := netip.AddrFromSlice(m.Addr)
	// A node is "leaving" too while an old farewell of its own still circulates.
	alive := err == nil && ok && (m.Status == serf.StatusAlive || m.Status == serf.StatusLeaving)
	return peer.Node{ID: id, IP: ip.Unmap(), PortOffset: int(m.Port) - Port, Alive: alive}
}

// Greet swaps views with a node, if it is there. That is how a node enters the pool,
// and how two halves of a pool find each other again.
func (g *Gossip) Greet(node peer.Node) {
	_, _ = g.serf.Join([]string{node.Addr(Port).String()}, true)
}
