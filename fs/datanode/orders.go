package datanode

import (
	"context"
	"errors"

	"golang.org/x/time/rate"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// The NameNode's orders. One from an older fence is refused.
const (
	// Verify reads replicas through. A condition of 0 means that it could not tell.
	Verify peer.Method[BlockOrder, []namespace.Condition] = "datanode.verify"
	// Copy fetches each replica from the first of the block's Nodes that can give it,
	// in place of whatever is here. Those without an error are then on disk.
	Copy peer.Method[BlockOrder, []*fault.Error] = "datanode.copy"
	// Delete removes replicas, unless they are newer than the stamp named.
	Delete peer.Method[DeleteOrder, struct{}] = "datanode.delete"
)

// BlockOrder is an order about sealed blocks.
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

func (d *DataNode) verify(ctx context.Context, _ peer.ID, o BlockOrder) ([]namespace.Condition, error) {
	if err := d.guard.Admit(o.Fence); err != nil {
		return nil, err
	}
	conditions := make([]namespace.Condition, len(o.Blocks))
	for i, b := range o.Blocks {
		switch state, err := d.readThrough(ctx, b.Replica(), d.healing); {
		case errors.Is(err, fault.Corrupt):
			conditions[i] = namespace.Corrupt
		case errors.Is(err, fault.NotFound) || err == nil && (state.Stamp != b.Stamp || !state.Finished):
			conditions[i] = namespace.Absent
		case err == nil && state.Length != b.Length:
			conditions[i] = namespace.Corrupt
		case err == nil:
			conditions[i] = namespace.Sound
		}
	}
	return conditions, ctx.Err()
}

// readThrough verifies a replica with r's stamp, if it is finished.
func (d *DataNode) readThrough(ctx context.Context, r namespace.Replica, pace *rate.Limiter) (blockstore.State, error) {
	reader, err := d.store.Read(r)
	if err != nil {
		return blockstore.State{}, err
	}
	defer reader.Close()
	if reader.Stamp == r.Stamp && reader.Finished {
		err = reader.Scan(0, reader.Length, func(p *transfer.Packet) error { return pace.WaitN(ctx, len(p.Data)) })
	}
	return reader.State, err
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
	return none, d.store.Remove(ctx, o.Replicas)
}
