// Package datanode stores replicas on one node's disk, serves them over the
// transfer protocol, and carries out the NameNode's orders.
//
// It verifies every byte that it takes in or gives out, and acknowledges the end
// of a block only when it is on disk. It deletes nothing on its own account.
package datanode

import (
	"context"
	"errors"
	"fmt"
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
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// DataNode is the role.
type DataNode struct {
	store *store
	key   transfer.Key
	links *transfer.Links
	guard *group.Guard
	log   *slog.Logger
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
	// Dir holds the replicas. It is made if missing.
	Dir       string
	Transport *peer.Transport
	Key       transfer.Key
	Log       *slog.Logger
	// Space measures the disk, in bytes. Nil asks the kernel.
	Space func(dir string) (free, total uint64, err error)
}

const healingRate = 128 << 20 // bytes a second

// Open loads the replicas' names and starts to serve peers.
func Open(c Config) (*DataNode, error) {
	if c.Space == nil {
		c.Space = DiskSpace
	}
	s, err := openStore(c.Dir, c.Space)
	if err != nil {
		return nil, fmt.Errorf("open the block store: %w", err)
	}
	guard, err := group.OpenGuard(filepath.Join(c.Dir, "fence"))
	if err != nil {
		return nil, err
	}
	d := &DataNode{
		store: s, key: c.Key, links: transfer.NewLinks(c.Transport.Dial), guard: guard, log: c.Log,
		boot: rand.Uint64() | 1, healing: rate.NewLimiter(healingRate, healingRate/8),
		suspects: suspects{added: make(chan struct{}, 1)},
	}
	c.Transport.Handle(transfer.Service, func(ctx context.Context, _ peer.ID, conn net.Conn) { d.Serve(ctx, conn) })
	Watch.Serve(c.Transport, d.watch)
	Inventory.Serve(c.Transport, d.inventory)
	Measure.Serve(c.Transport, func(context.Context, peer.ID, struct{}) (Usage, error) { return d.Usage(), nil })
	Verify.Serve(c.Transport, d.verify)
	Copy.Serve(c.Transport, d.copy)
	Delete.Serve(c.Transport, d.delete)
	return d, nil
}

// Serve answers transfer requests on socket until one fails or ctx ends.
func (d *DataNode) Serve(ctx context.Context, socket net.Conn) {
	conn := transfer.NewConn(ctx, socket)
	defer conn.Close()
	for {
		if err := d.serveRequest(ctx, conn); err != nil {
			if !errors.Is(err, io.EOF) {
				d.log.Debug("transfer ended", "client", socket.RemoteAddr(), "error", err)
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
