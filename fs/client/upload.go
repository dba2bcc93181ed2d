package client

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// upload writes one block through a pipeline. It keeps each packet until every
// node has it, so that when a node fails it can go on with the others.
type upload struct {
	writer   *Writer
	block    namespace.Block
	pipeline *transfer.Pipeline // nil before the first packet
	// stamp is the oldest that a node of the pipeline may have.
	stamp  namespace.Stamp
	failed []peer.ID

	unacked     []*transfer.Packet
	seq         int64
	sent, acked int64
	// began is when the latest step began, to tell a slow failure from a quick one.
	began time.Time
}

const (
	// window is how many packets may be on their way.
	window = 16
	// lastNodePatience is long because giving up on a slow disk then loses the file.
	lastNodePatience = time.Minute
)

func (u *upload) send(p *transfer.Packet) error {
	p.Offset, p.Seq = u.sent, u.seq
	transfer.DefaultChecksum.Sum(p)
	u.sent, u.seq = p.End(), u.seq+1
	u.unacked = append(u.unacked, p)
	if u.pipeline == nil {
		return u.connect(nil)
	}
	if err := u.transmit(p); err != nil {
		if err := u.connect(err); err != nil {
			return err
		}
	}
	return u.await(window)
}

// finish returns once the block is synced on every node left in the pipeline.
func (u *upload) finish() error {
	last := transfer.NewPacket()
	last.Last, last.Sync = true, true
	err := u.send(last)
	if err == nil {
		err = u.await(0)
	}
	if err == nil {
		u.pipeline.Finish()
	}
	return err
}

func (u *upload) transmit(p *transfer.Packet) error {
	u.began = time.Now()
	err := u.pipeline.Send(p)
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	// The first node may have named another as the cause before it hung up.
	for _, p := range u.unacked {
		if cause := u.pipeline.Await(p.Seq); cause != nil {
			return cause
		}
	}
	return err
}

// await takes acknowledgements until at most keep packets lack one.
func (u *upload) await(keep int) error {
	for len(u.unacked) > keep {
		p := u.unacked[0]
		u.began = time.Now()
		if err := u.pipeline.Await(p.Seq); err != nil {
			if err := u.connect(err); err != nil {
				return err
			}
			continue
		}
		u.acked, u.unacked = p.End(), u.unacked[1:]
		p.Release()
	}
	return nil
}

// connect sets up a pipeline, without the node that caused the last to fail if
// there was one, and sends it all that is unacknowledged. Each round loses a node,
// so it ends.
func (u *upload) connect(cause error) error {
	for {
		if cause != nil {
			if err := u.drop(cause); err != nil {
				return err
			}
		}
		req, err := u.plan()
		if errors.Is(err, fault.Unavailable) && errors.Is(cause, fault.NoSpace) {
			return fault.NoSpace.Errorf("%v: delete files, or add a node", cause)
		}
		if err != nil && cause != nil {
			return fmt.Errorf("%w (%s)", err, cause.Error())
		}
		if err != nil {
			return err
		}
		if cause = u.open(req); cause == nil {
			return nil
		}
	}
}

func (u *upload) drop(cause error) error {
	w := u.writer
	if u.pipeline != nil {
		u.pipeline.Close()
	}
	broken, ok := errors.AsType[*transfer.Break](cause)
	if !ok || w.ctx.Err() != nil {
		return cmp.Or(w.ctx.Err(), cause)
	}
	node := broken.Node.ID
	w.fs.client.silent.failed(node, u.began)
	u.failed = append(u.failed, node)
	if !slices.Contains(w.avoid, node) {
		w.avoid = append(w.avoid, node)
	}
	// A node that blames one neighbour after another is likely the one cut off.
	if len(u.failed) > 1 && broken.Index > 0 && broken.Index <= len(u.block.Nodes) {
		if blamer := u.block.Nodes[broken.Index-1]; blamer != w.fs.client.transport.Self().ID && !slices.Contains(w.avoid, blamer) {
			w.avoid = append(w.avoid, blamer)
		}
	}
	u.block.Nodes = slices.DeleteFunc(u.block.Nodes, func(id peer.ID) bool { return id == node })
	return nil
}

// plan asks the NameNode for the next pipeline. While all of the block is still in
// hand that can be a full one, for a new block; later it is what is left of the old.
func (u *upload) plan() (req transfer.WriteRequest, err error) {
	w, c := u.writer, u.writer.fs.client
	req = transfer.WriteRequest{Checksum: transfer.DefaultChecksum, Stage: transfer.StageCreate}
	switch {
	case u.acked == 0:
		u.block, err = w.fs.AddBlock(w.ctx, w.progress(u.failed))
		u.stamp = u.block.Stamp
	case len(u.block.Nodes) == 0:
		err = fault.Unavailable.Errorf("the last node of a block gave out, so the file must be written again")
	default:
		var reserved namespace.Block
		if reserved, err = w.fs.ReserveStamp(w.ctx, w.sealed.Holder, u.block.ID); err == nil {
			u.block, err = w.fs.Restamp(w.ctx, namespace.Restamp{Holder: w.sealed.Holder, Block: u.block.ID, Stamp: reserved.Stamp, Pipeline: u.block.Nodes})
		}
		req.Stage, req.NewStamp, req.Acked, req.Sent = transfer.StageResume, uint64(u.block.Stamp), u.acked, u.sent
	}
	grant := transfer.Grant{Op: transfer.OpWrite, Block: uint64(u.block.ID), Stamp: uint64(u.block.Stamp), Limit: w.info.BlockSize}
	req.Header = c.key.Header(grant, time.Now())
	req.Stamp = uint64(u.stamp)
	for _, id := range u.block.Nodes {
		node, _ := c.transport.Book().Node(id)
		node.ID = id // the book may lag, and then the dial says so
		req.Targets = append(req.Targets, transfer.TargetOf(node))
	}
	return req, err
}

func (u *upload) open(req transfer.WriteRequest) (err error) {
	u.began = time.Now()
	if u.pipeline, err = u.writer.fs.client.links.Write(u.writer.ctx, req); err != nil {
		return err
	}
	u.stamp = u.block.Stamp
	if len(req.Targets) == 1 {
		u.pipeline.Patience = lastNodePatience
	}
	for _, p := range u.unacked {
		if err := u.transmit(p); err != nil {
			return err
		}
	}
	return nil
}
