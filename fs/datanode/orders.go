package datanode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// The NameNode's orders. One from an older fence is refused.
const (
	// Verify reads replicas through. Its verdict is 0 where it could not tell.
	Verify peer.Method[BlockOrder, []namespace.Condition] = "datanode.verify"
	// Copy fetches a replica from the first of the block's Nodes that can give it,
	// in place of whatever is here. It answers once the copy is on disk.
	Copy peer.Method[BlockOrder, []*fault.Error] = "datanode.copy"
	// Delete removes replicas, unless they are newer than the stamp named.
	Delete peer.Method[DeleteOrder, struct{}] = "datanode.delete"
)

// BlockOrder is an order about sealed blocks, with an answer for each.
type BlockOrder struct {
	Fence  group.Fence
	Blocks []namespace.Block
}

// DeleteOrder lists replicas whose deletion has been committed.
type DeleteOrder struct {
	Fence group.Fence
	// Serial rises with each order of a reign. An order that timed out and arrives
	// after its repeat must not take a copy that has been made since.
	Serial   uint64
	Replicas []namespace.Replica
}

func (d *DataNode) verify(ctx context.Context, _ peer.ID, o BlockOrder) (found []namespace.Condition, _ error) {
	if err := d.guard.Admit(o.Fence); err != nil {
		return nil, err
	}
	for _, b := range o.Blocks {
		condition, err := d.verifyBlock(ctx, b)
		if err != nil {
			condition = 0
		}
		found = append(found, condition)
	}
	return found, nil
}

func (d *DataNode) verifyBlock(ctx context.Context, b namespace.Block) (namespace.Condition, error) {
	f, err := d.store.open(b.Replica())
	if err == nil {
		defer f.close()
		err = f.scan(0, b.Length, func(p *transfer.Packet) error { return d.healing.WaitN(ctx, len(p.Data)) })
	}
	switch {
	case errors.Is(err, fault.NotFound):
		return namespace.Absent, nil
	case errors.Is(err, fault.Corrupt) || err == nil && f.length != b.Length:
		return namespace.Corrupt, nil
	}
	return namespace.Sound, err
}

func (d *DataNode) copy(ctx context.Context, _ peer.ID, o BlockOrder) (failures []*fault.Error, _ error) {
	if err := d.guard.Admit(o.Fence); err != nil {
		return nil, err
	}
	for _, b := range o.Blocks {
		_, err := d.copyBlock(ctx, b)
		failures = append(failures, fault.Flatten(err))
	}
	return failures, nil
}

func (d *DataNode) copyBlock(ctx context.Context, b namespace.Block) (none struct{}, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	claim, err := d.store.claim(ctx, b.ID, b.Stamp, cancel)
	if err != nil {
		return none, err
	}
	defer claim.release()
	if e, ok := d.store.lookup(b.ID); ok && e.Stamp > b.Stamp {
		return none, fault.Exists.Errorf("a newer replica of block %d is here", b.ID)
	}
	err = fault.Invalid.Errorf("no source for block %d", b.ID)
	for _, source := range b.Nodes {
		if err = d.fetch(ctx, source, b); err == nil {
			return none, nil
		}
		err = fmt.Errorf("copy block %d from node %s: %w", b.ID, source, err)
	}
	return none, err
}

func (d *DataNode) fetch(ctx context.Context, source peer.ID, b namespace.Block) error {
	header := d.key.Header(transfer.Grant{Op: transfer.OpRead, Block: uint64(b.ID), Stamp: uint64(b.Stamp)}, time.Now())
	download, err := d.links.Read(ctx, source, transfer.ReadRequest{Header: header, Length: b.Length})
	if err != nil {
		return err
	}
	defer download.Close()
	partial := entry{b.Replica(), copying}
	draft, err := d.store.begin(partial, download.Checksum)
	if err != nil {
		return err
	}
	defer draft.close()
	for err == nil {
		var p *transfer.Packet
		if p, err = download.Next(); err == nil {
			err = errors.Join(draft.add(p), d.healing.WaitN(ctx, len(p.Data)))
		}
	}
	if errors.Is(err, io.EOF) {
		err = draft.finish(b.Length)
	}
	if err != nil {
		return errors.Join(err, removeFile(d.store.path(partial)))
	}
	return nil
}

func (d *DataNode) delete(ctx context.Context, _ peer.ID, o DeleteOrder) (none struct{}, err error) {
	d.deleting.Lock()
	defer d.deleting.Unlock()
	if err := d.guard.Admit(o.Fence); err != nil {
		return none, err
	}
	if o.Fence == d.lastDelete.Fence && o.Serial <= d.lastDelete.Serial {
		return none, fault.Fenced.Errorf("delete order %d was overtaken by %d", o.Serial, d.lastDelete.Serial)
	}
	d.lastDelete = DeleteOrder{Fence: o.Fence, Serial: o.Serial}
	for _, r := range o.Replicas {
		if err := d.store.remove(ctx, r); err != nil {
			return none, err
		}
	}
	return none, nil
}
