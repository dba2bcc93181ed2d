// Package datanode serves one node's replicas over the transfer protocol, and carries
// out the NameNode's orders.
//
// It verifies every byte that it takes in or gives out, and acknowledges the end
// of a block only when it is on disk. It deletes nothing on its own account.
package datanode

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// DataNode is the role.
type DataNode struct {
	Config
	store *blockstore.Store
	links *transfer.Links
	guard *group.Guard
	// boot tells this run of the process from earlier ones.
	boot uint64
	// healing paces the copying and verifying that the NameNode orders.
	healing *rate.Limiter

	suspects suspects

	deleting   sync.Mutex
	lastDelete DeleteOrder
}

// Config is what a DataNode needs.
type Config struct {
	// Dir is the node's own directory.
	Dir string
	// Disks take the replicas. None means those of the last start, and at first Dir/blocks.
	Disks []string
	// Cluster is written on the disks, with the node's id.
	Cluster string
	// ScrubEvery is how often every replica is read through. Zero means DefaultScrubEvery.
	ScrubEvery time.Duration
	Transport  *peer.Transport
	Key        transfer.Key
	Log        *slog.Logger
	// Space measures the disk, in bytes. Nil asks the kernel.
	Space func(dir string) (free, total uint64, err error)
}

const healingRate = 128 << 20 // bytes a second

// Open loads the replicas' names and starts to serve peers.
func Open(c Config) (*DataNode, error) {
	owner := blockstore.Owner{Cluster: c.Cluster, Node: c.Transport.Self().ID.String()}
	s, err := blockstore.Open(blockstore.Config{Dir: c.Dir, Disks: c.Disks, Owner: owner, Log: c.Log, Space: c.Space})
	if err != nil {
		return nil, err
	}
	guard, err := group.OpenGuard(filepath.Join(c.Dir, "fence"))
	if err != nil {
		return nil, err
	}
	d := &DataNode{
		Config: c, store: s, links: transfer.NewLinks(c.Transport.Dial), guard: guard,
		boot: rand.Uint64()>>1 | 1, healing: rate.NewLimiter(healingRate, healingRate/8),
		suspects: suspects{added: make(chan struct{}, 1)},
	}
	c.Transport.Handle(transfer.Service, func(ctx context.Context, _ peer.ID, conn net.Conn) { d.Serve(ctx, conn) })
	Watch.Serve(c.Transport, d.watch)
	Inventory.Serve(c.Transport, d.inventory)
	Measure.Serve(c.Transport, func(context.Context, peer.ID, struct{}) (Usage, error) { return d.Usage(), nil })
	Verify.Serve(c.Transport, d.verify)
	Copy.Serve(c.Transport, d.copy)
	Delete.Serve(c.Transport, d.delete)
	Visible.Serve(c.Transport, d.visible)
	fence.Serve(c.Transport, d.fence)
	settle.Serve(c.Transport, d.settle)
	join.Serve(c.Transport, d.join)
	put.Serve(c.Transport, d.put)
	get.Serve(c.Transport, d.get)
	return d, nil
}

// Run scrubs and compacts until ctx ends.
func (d *DataNode) Run(ctx context.Context) {
	var scrubber sync.WaitGroup
	defer scrubber.Wait()
	scrubber.Go(func() { d.scrub(ctx) })
	d.store.Run(ctx)
}

// Serve answers transfer requests on socket until one fails or ctx ends.
func (d *DataNode) Serve(ctx context.Context, socket net.Conn) {
	conn := transfer.NewConn(ctx, socket)
	defer conn.Close()
	for {
		if err := d.serveRequest(ctx, conn); err != nil {
			if !errors.Is(err, io.EOF) {
				d.Log.Debug("transfer ended", "client", socket.RemoteAddr(), "error", err)
			}
			return
		}
	}
}

func (d *DataNode) serveRequest(ctx context.Context, conn *transfer.Conn) error {
	conn.ReadWithin(transfer.IdleTimeout)
	conn.WriteWithin(0)
	op, err := conn.ReceiveOp()
	switch {
	case err != nil:
		return refuse(conn, err)
	case op == transfer.OpRead:
		return d.serveRead(conn)
	case op == transfer.OpWrite:
		return d.serveWrite(ctx, conn)
	case op == transfer.OpDigest:
		return d.serveDigest(conn)
	case op == transfer.OpCopy:
		return d.serveCopy(ctx, conn)
	}
	return refuse(conn, fault.Unsupported.Errorf("operation %d is not supported", op))
}

// refuse answers a request with err, and returns it. A failure of the connection
// itself gets no answer, which the client would take for that of its next request.
func refuse(conn *transfer.Conn, err error) error {
	resp := transfer.Response{Status: transfer.StatusOf(err), Message: err.Error()}
	if b, ok := errors.AsType[*transfer.Break](err); ok {
		resp.BadLink, resp.Message = b.Node.Link(), b.Err.Error()
	} else if _, ok := errors.AsType[*net.OpError](err); ok || errors.Is(err, io.EOF) {
		return err
	}
	conn.WriteWithin(time.Second)
	if conn.Send(&resp) == nil {
		conn.ReadWithin(time.Second)
		conn.Drain()
	}
	return err
}

func replicaOf(block, stamp uint64) namespace.Replica {
	return namespace.Replica{Block: namespace.BlockID(block), Stamp: namespace.Stamp(stamp)}
}
