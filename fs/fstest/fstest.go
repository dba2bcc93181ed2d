// Package fstest runs a file system in one process, on real logs, disks and TLS,
// with DataNodes that can be made to fail.
package fstest

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/fs/client"
	"bigc/fs/datanode"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Cluster is a running file system. Node 0 is its first NameNode.
type Cluster struct {
	*grouptest.Cluster
	Groups  []*group.Group
	Clients []*client.Client
	// Full makes a node's disk seem full.
	Full []atomic.Bool

	t         testing.TB
	dataNodes []*dataNode
}

// Key signs the cluster's block tokens.
var Key = transfer.Key{1}

// Options adjust a cluster.
type Options struct{ LeaseTerm time.Duration }

// New starts a file system of n nodes.
func New(t testing.TB, n int, o Options) *Cluster {
	t.Helper()
	c := &Cluster{Cluster: grouptest.New(t, n), Full: make([]atomic.Bool, n), t: t, dataNodes: make([]*dataNode, n)}
	spaces := make([]*namespace.Namespace, n)
	c.Groups = c.Group("namenode", func(i int) state.Machine {
		spaces[i] = namespace.New()
		return spaces[i]
	})
	var roles sync.WaitGroup
	t.Cleanup(roles.Wait)
	for i := range n {
		c.Restart(i)
	}
	for i, node := range c.Nodes {
		role := namenode.New(namenode.Config{Group: c.Groups[i], Namespace: spaces[i], Transport: node.Transport, Log: c.log(i), LeaseTerm: o.LeaseTerm})
		roles.Go(func() { role.Run(t.Context()) })
		c.Clients = append(c.Clients, client.New(node.Transport, c.Groups[i], Key))
	}
	return c
}

func (c *Cluster) log(i int) *slog.Logger { return slog.With("at", i) }

// Dir returns where node i keeps its replicas.
func (c *Cluster) Dir(i int) string { return filepath.Join(c.Nodes[i].Dir, "blocks") }

type dataNode struct {
	life    context.Context
	kill    context.CancelFunc
	frozen  atomic.Bool
	running sync.WaitGroup
}

// Restart replaces node i's DataNode with one that knows only what is on disk.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	if c.dataNodes[i] != nil {
		c.Kill(i)
		c.dataNodes[i].running.Wait()
		defer c.cutCalls(i)
	}
	space := func(string) (free, total uint64, err error) {
		if c.Full[i].Load() {
			return 1 << 20, 1 << 40, nil
		}
		return 1 << 39, 1 << 40, nil
	}
	role, err := datanode.Open(datanode.Config{Dir: c.Nodes[i].Dir, Transport: c.Nodes[i].Transport, Key: Key, Log: c.log(i), Space: space})
	if err != nil {
		c.t.Fatal(err)
	}
	d := &dataNode{}
	d.life, d.kill = context.WithCancel(c.t.Context())
	c.dataNodes[i] = d
	d.running.Go(func() { role.Run(d.life) })
	c.t.Cleanup(d.running.Wait)
	c.Nodes[i].Transport.Handle(transfer.Service, func(_ context.Context, _ peer.ID, conn net.Conn) {
		if d.life.Err() == nil {
			role.Serve(d.life, freezable{conn, d})
		}
	})
}

// cutCalls breaks the calls in progress to node i, as the end of its process would.
// A transport drops its line to a node whose address has changed.
func (c *Cluster) cutCalls(i int) {
	var ip netip.Addr
	c.Update(i, func(n *peer.Node) { ip, n.IP = n.IP, netip.Addr{} })
	for _, g := range c.Groups {
		_, _ = g.StatusAt(c.t.Context(), c.Nodes[i].Transport.Self().ID)
	}
	c.Update(i, func(n *peer.Node) { n.IP = ip })
}

// Kill breaks node i's transfers, present and future. Gossip does not notice.
func (c *Cluster) Kill(i int) { c.dataNodes[i].kill() }

// Freeze makes node i's transfers hang. Gossip does not notice.
func (c *Cluster) Freeze(i int) { c.dataNodes[i].frozen.Store(true) }

type freezable struct {
	net.Conn
	node *dataNode
}

func (f freezable) hold() {
	if f.node.frozen.Load() {
		<-f.node.life.Done()
	}
}

func (f freezable) Read(p []byte) (int, error) {
	defer f.hold()
	return f.Conn.Read(p)
}

func (f freezable) Write(p []byte) (int, error) {
	f.hold()
	return f.Conn.Write(p)
}
