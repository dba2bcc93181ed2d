package datanode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/time/rate"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

func (d *DataNode) copy(ctx context.Context, _ peer.ID, o BlockOrder) ([]*fault.Error, error) {
	if err := d.guard.Admit(o.Fence); err != nil {
		return nil, err
	}
	return d.copyAll(ctx, o.Blocks, d.healing), nil
}

// copyAll fetches all the blocks before it finishes any, so that small ones share a sync.
func (d *DataNode) copyAll(ctx context.Context, blocks []namespace.Block, pace *rate.Limiter) []*fault.Error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	drafts, failures := make([]*blockstore.Draft, len(blocks)), make([]*fault.Error, len(blocks))
	for i, b := range blocks {
		claim, err := d.store.Claim(ctx, b.Replica(), cancel)
		if err == nil {
			defer claim.Release()
			drafts[i], err = d.fetchAny(ctx, claim, b, pace)
		}
		if failures[i] = fault.Flatten(err); err == nil {
			defer drafts[i].Close()
		}
	}
	for i, draft := range drafts {
		if failures[i] == nil {
			failures[i] = fault.Flatten(draft.Finish(blocks[i].Length))
		}
	}
	return failures
}

func (d *DataNode) fetchAny(ctx context.Context, claim *blockstore.Claim, b namespace.Block, pace *rate.Limiter) (*blockstore.Draft, error) {
	// An append may keep the stamp, and overtake an order.
	if here, err := d.readThrough(ctx, b.Replica(), pace); err == nil && here.Length > b.Length {
		return nil, fault.Exists.Errorf("a newer replica of block %d is here", b.ID)
	}
	failure := fault.Invalid.Errorf("no source for block %d", b.ID)
	for _, source := range b.Nodes {
		draft, err := d.fetch(ctx, claim, source, b, pace)
		if err == nil {
			return draft, nil
		}
		failure = fmt.Errorf("copy block %d from node %s: %w", b.ID, source, err)
	}
	return nil, failure
}

func (d *DataNode) fetch(ctx context.Context, claim *blockstore.Claim, source peer.ID, b namespace.Block, pace *rate.Limiter) (*blockstore.Draft, error) {
	header := d.Key.Header(transfer.Grant{Op: transfer.OpRead, Block: uint64(b.ID), Stamp: uint64(b.Stamp)}, time.Now())
	download, err := d.links.Read(ctx, source, transfer.ReadRequest{Header: header, Length: b.Length})
	if err != nil {
		return nil, err
	}
	defer download.Close()
	draft, err := claim.Replace(download.Checksum)
	if err != nil {
		return nil, err
	}
	for err == nil {
		var p *transfer.Packet
		if p, err = download.Next(); err == nil {
			download.Checksum.Trim(p, b.Length)
			err = errors.Join(draft.Add(p), pace.WaitN(ctx, len(p.Data)))
		}
	}
	if errors.Is(err, io.EOF) {
		return draft, nil
	}
	draft.Close()
	return nil, err
}

// join has a node fetch an unfinished block, so that it can join its pipeline.
const join peer.Method[namespace.Block, struct{}] = "datanode.join"

func (d *DataNode) serveCopy(ctx context.Context, conn *transfer.Conn) error {
	var req transfer.CopyRequest
	if err := conn.Receive(&req); err != nil {
		return refuse(conn, err)
	}
	if _, err := d.Key.Check(req.Token, transfer.OpWrite, req.Block, req.Stamp, time.Now()); err != nil {
		return refuse(conn, err)
	}
	reader, err := d.store.Read(replicaOf(req.Block, req.Stamp))
	if err != nil {
		return refuse(conn, err)
	}
	reader.Close()
	b := namespace.Block{ID: namespace.BlockID(req.Block), Stamp: namespace.Stamp(req.Stamp), Length: reader.Length, Nodes: []peer.ID{d.Transport.Self().ID}}
	for _, target := range req.Targets {
		if _, err := join.Call(ctx, d.Transport, target.ID, b); err != nil {
			return refuse(conn, &transfer.Break{Node: target, Err: err})
		}
	}
	return conn.Send(&transfer.Response{})
}

// join is not paced, as a writer waits for it.
func (d *DataNode) join(ctx context.Context, _ peer.ID, b namespace.Block) (none struct{}, _ error) {
	if err := d.copyAll(ctx, []namespace.Block{b}, rate.NewLimiter(rate.Inf, 0))[0]; err != nil {
		return none, err
	}
	return none, nil
}
