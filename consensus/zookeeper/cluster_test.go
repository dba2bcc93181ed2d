package zookeeper

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// cluster is nodes in one process. The first three vote, and node 0 leads at first.
type cluster struct {
	*grouptest.Cluster
	t       *testing.T
	groups  []*group.Group
	trees   []*coordinator.Tree
	servers []*Server
	addrs   []string
}

// Clients dial from home as a superuser, from lodging as a plain user, and from abroad
// as strangers.
const home, lodging, abroad = "127.0.0.7", "127.0.0.8", "127.0.0.9"

func startCluster(t *testing.T, n int) *cluster {
	t.Parallel()
	c := &cluster{Cluster: grouptest.New(t, n), t: t}
	c.groups = c.Group("coordinator", func(i int) state.Machine {
		c.trees = append(c.trees, coordinator.NewTree())
		return c.trees[i]
	})
	identify := func(_ context.Context, conn net.Conn) (trust.Caller, error) {
		switch conn.RemoteAddr().(*net.TCPAddr).IP.String() {
		case lodging:
			return trust.Caller{User: "ann"}, nil
		case abroad:
			return trust.Caller{}, fault.Unauthenticated
		}
		return trust.System, nil
	}
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	for i, tree := range c.trees {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		c.addrs = append(c.addrs, l.Addr().String())
		tree.Attach(c.groups[i], c.Nodes[i].Transport)
		server := NewServer(tree, c.Nodes[i].Transport, identify)
		c.servers = append(c.servers, server)
		wg.Go(func() { tree.Run(t.Context()) })
		wg.Go(func() { server.Serve(t.Context(), l) })
	}
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dialFrom(source, addr string) (net.Conn, error) {
	return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}).Dial("tcp", addr)
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

// stock connects go-zookeeper to node i.
func (c *cluster) stock(i int) *zk.Conn {
	dial := func(_, addr string, _ time.Duration) (net.Conn, error) { return dialFrom(home, addr) }
	conn, _, err := zk.Connect(c.addrs[i:i+1], znode.MaxTimeout, zk.WithLogger(quiet{}), zk.WithDialer(dial))
	must(c.t, err)
	c.t.Cleanup(conn.Close)
	return conn
}
