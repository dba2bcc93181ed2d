// Package grouptest runs several nodes' groups in one process, with real TLS,
// logs and elections, for tests of the roles.
package grouptest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Cluster is a set of nodes that know each other. It stops when the test ends.
type Cluster struct {
	Nodes []*Node
	// These go to the groups that are started afterwards.
	CheckpointBytes int
	Unwatched       bool

	t       testing.TB
	mu      sync.Mutex
	members []peer.Node
	removed []peer.ID
	stops   map[*group.Group]func()
	boots   uint64
}

// Node is one of them. Node i is in rack "ri" and has the ID i+1.
type Node struct {
	Transport   *peer.Transport
	Credentials *trust.Credentials
	Dir         string
}

// New starts n nodes with no groups yet. The first three are marked as voters.
func New(t testing.TB, n int) *Cluster {
	t.Helper()
	c := &Cluster{t: t, stops: map[*group.Group]func(){}}
	authority, err := trust.NewAuthority()
	c.check(err)
	subnet := [4]byte{127, byte(1 + rand.N(254)), byte(rand.N(256))}
	for i := range n {
		subnet[3] = byte(i + 1)
		l, err := net.Listen("tcp", netip.AddrPortFrom(netip.AddrFrom4(subnet), 0).String())
		c.check(err)
		self := peer.Node{
			ID: peer.ID(i + 1), IP: netip.AddrFrom4(subnet), PortOffset: l.Addr().(*net.TCPAddr).Port - peer.Port,
			Rack: fmt.Sprint("r", i), Voter: i < 3, Alive: true,
		}
		node := &Node{Credentials: Credentials(t, authority, self.ID), Dir: t.TempDir()}
		node.Transport = peer.New(self, node.Credentials, peer.NewBook())
		c.Nodes, c.members = append(c.Nodes, node), append(c.members, self)
		c.background(func(ctx context.Context) error { return node.Transport.Serve(ctx, l) })
	}
	c.Update(0, func(*peer.Node) {})
	return c
}

// Credentials issues a node its credentials.
func Credentials(t testing.TB, authority trust.Authority, id peer.ID) *trust.Credentials {
	t.Helper()
	c := Cluster{t: t}
	key, err := trust.NewKey()
	c.check(err)
	public, err := key.Public()
	c.check(err)
	grant, err := authority.Issue(id.String(), public, time.Now())
	c.check(err)
	creds, err := trust.NewCredentials(key, grant)
	c.check(err)
	return creds
}

// Update edits node i in every node's book.
func (c *Cluster) Update(i int, edit func(*peer.Node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.members[i])
	for _, n := range c.Nodes {
		n.Transport.Book().Set(c.members, c.removed)
	}
}

// Remove lists node i as removed in every node's book.
func (c *Cluster) Remove(i int) {
	c.Update(i, func(n *peer.Node) { c.removed, n.Alive = append(c.removed, n.ID), false })
}

// Group starts a group on every node, and returns once the first three vote in it.
// Node 0 founds it with its machine's state, and leads at first.
func (c *Cluster) Group(name string, machine func(i int) state.Machine) []*group.Group {
	c.t.Helper()
	var groups []*group.Group
	var want group.Members
	for i, n := range c.Nodes {
		m := machine(i)
		if i == 0 {
			c.check(group.Found(filepath.Join(n.Dir, name), 1, m))
		}
		if i < 3 {
			want.Voters = append(want.Voters, peer.ID(i+1))
		}
		groups = append(groups, c.Start(i, name, m))
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	c.check(groups[0].Configure(ctx, want))
	for _, g := range groups[:len(want.Voters)] {
		Eventually(c.t, "all voters know the members", func() bool { return len(g.Status().Voters) == len(want.Voters) })
	}
	return groups
}

// Start opens and runs a group on node i, from whatever its directory holds.
func (c *Cluster) Start(i int, name string, m state.Machine) *group.Group {
	c.t.Helper()
	c.boots++
	g, err := group.Open(group.Config{
		Name: name, Dir: filepath.Join(c.Nodes[i].Dir, name), Transport: c.Nodes[i].Transport,
		Machine: m, Boot: c.boots, CheckpointBytes: c.CheckpointBytes, Unwatched: c.Unwatched,
	})
	c.check(err)
	c.stops[g] = c.background(g.Run)
	return g
}

// Stop ends a group on one node without a handover, as a crash would.
func (c *Cluster) Stop(g *group.Group) { c.stops[g]() }

func (c *Cluster) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := run(ctx); err != nil {
			c.t.Error(err)
		}
	})
	stop = func() {
		cancel()
		wg.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Eventually waits for a condition, and fails the test if a minute is not enough.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(time.Minute), time.Millisecond; !ok(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(pause)
	}
}
