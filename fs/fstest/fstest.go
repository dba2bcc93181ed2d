// Package fstest runs a file system in one process, on real logs, disks and TLS,
// with DataNodes that can be made to fail.
package fstest

import (
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/state"
	"bigc/fs/client"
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
