package fstest

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/transfer"
)

// dataNode is one run of a DataNode, as if in a process of its own.
type dataNode struct {
	life   context.Context
	kill   context.CancelFunc
	frozen atomic.Bool
	// running is held for reading by all that uses the node's disk.
	running sync.RWMutex
	// delays has a function for each method whose next answer is to wait for it.
	delays sync.Map
}

// Restart replaces node i's DataNode with one that knows only what is on disk.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	if old := c.dataNodes[i]; old != nil {
		old.stop()
	}
	space := func(string) (free, total uint64, err error) {
		if c.Full[i].Load() {
			return 1 << 20, 1 << 40, nil
		}
		return 1 << 39, 1 << 40, nil
	}
	transport := c.Nodes[i].Transport
	role, err := datanode.Open(datanode.Config{Dir: c.Nodes[i].Dir, Transport: transport, Key: Key, Log: c.log(i), Space: space})
	if err != nil {
		c.t.Fatal(err)
	}
	d := &dataNode{}
	d.life, d.kill = context.WithCancel(c.t.Context())
	c.dataNodes[i] = d
	c.t.Cleanup(d.stop)
	d.running.RLock()
	go func() {
		defer d.running.RUnlock()
		role.Run(d.life)
	}()
	transport.Intercept(d.intercept)
	transport.Handle(transfer.Service, func(ctx context.Context, _ peer.ID, conn net.Conn) {
		_ = d.serve(ctx, func(ctx context.Context) error {
			role.Serve(ctx, freezable{conn, d})
			return nil
		})
	})
}

// Kill breaks the transfers and calls of node i's DataNode, present and future. Gossip does not notice.
func (c *Cluster) Kill(i int) { c.dataNodes[i].kill() }

// Freeze makes them hang. Gossip does not notice.
func (c *Cluster) Freeze(i int) { c.dataNodes[i].frozen.Store(true) }

// Delay holds back the answer to node i's next call of a method, once it has been
// carried out. arrived waits for that, and release lets the answer go.
func (c *Cluster) Delay(i int, method string) (arrived, release func()) {
	var held atomic.Bool
	released, release := context.WithCancel(c.t.Context())
	c.dataNodes[i].delays.Store(method, func() {
		held.Store(true)
		<-released.Done()
	})
	return func() { grouptest.Eventually(c.t, method+" is called", held.Load) }, release
}

func (d *dataNode) stop() {
	d.kill()
	d.running.Lock()
	defer d.running.Unlock()
}

// serve runs a handler for as long as the node lives.
func (d *dataNode) serve(ctx context.Context, handle func(context.Context) error) (err error) {
	d.running.RLock()
	defer d.running.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.life, cancel)()
	if d.life.Err() == nil {
		err = handle(ctx)
	}
	if d.life.Err() != nil {
		return fault.Unreachable.Errorf("the DataNode was killed")
	}
	return err
}

func (d *dataNode) intercept(ctx context.Context, method string, handle func(context.Context) error) error {
	if !strings.HasPrefix(method, "datanode.") {
		return handle(ctx)
	}
	err := d.serve(ctx, func(ctx context.Context) error {
		if d.frozen.Load() {
			<-ctx.Done()
			return ctx.Err()
		}
		return handle(ctx)
	})
	if wait, ok := d.delays.LoadAndDelete(method); ok {
		wait.(func())()
	}
	return err
}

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
