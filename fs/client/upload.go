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
	// begun is set once a pipeline has been set up.
	begun bool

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

// sync returns once what was sent is synced on every node left in the pipeline.
func (u *upload) sync() error { return u.commit(transfer.NewPacket()) }

func (u *upload) commit(empty *transfer.Packet) error {
	empty.Sync = true
	err := u.send(empty)
	if err == nil {
		err = u.await(0)
	}
	w := u.writer
	w.fewest = min(cmp.Or(w.fewest, len(u.block.Nodes)), len(u.block.Nodes))
	return err
}

// finish returns once the block is synced on every node left in the pipeline.
func (u *upload) finish() error {
	last := transfer.NewPacket()
	last.Last = true
	err := u.commit(last)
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
		if cause = u.open(req); cause != nil {
			continue
		}
		// Only now may the stamp be committed: replicas that lacked it would be stale.
		if req.Stage != transfer.StageCreate {
			w := u.writer
			restamp := namespace.Restamp{File: w.info.ID, Holder: w.holder, Block: u.block.ID, Stamp: u.block.Stamp, Pipeline: u.block.Nodes}
			if _, err := w.fs.Restamp(w.ctx, restamp); err != nil {
				return err
			}
		}
		if cause = u.resend(); cause == nil {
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
	case u.acked == 0 && u.block.ID != 0 && len(u.failed) == 0: // it was begun with the file
	case u.acked == 0:
		u.block, err = w.fs.AddBlock(w.ctx, w.progress(u.failed))
		u.stamp = u.block.Stamp
	case len(u.block.Nodes) == 0:
		err = fault.Unavailable.Errorf("the last node of a block gave out, so the write cannot go on: see `bigc status`")
	default:
		var reserved namespace.Block
		reserved, err = w.fs.ReserveStamp(w.ctx, w.holder, u.block.ID)
		u.block.Stamp = reserved.Stamp
		req.Stage, req.NewStamp, req.Acked, req.Sent = transfer.StageResume, uint64(reserved.Stamp), u.acked, u.sent
		if !u.begun {
			req.Stage, req.Sent = transfer.StageAppend, u.acked
		}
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
	u.stamp, u.begun, u.writer.latest = u.block.Stamp, true, u.block.ID
	if len(req.Targets) == 1 {
		u.pipeline.Patience = lastNodePatience
	}
	return nil
}

func (u *upload) resend() error {
	for _, p := range u.unacked {
		if err := u.transmit(p); err != nil {
			return err
		}
	}
	return nil
}
