package datanode

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// relay is this node's part in a write pipeline. One goroutine takes packets, passes
// them on and stores them. Another waits for the next node's acknowledgements, if there
// is a next node and the block is not a small one.
type relay struct {
	upstream   *transfer.Conn
	downstream *transfer.Pipeline // nil on the last node
	nodes      int                // in the pipeline, from this one on
	draft      *blockstore.Draft
	checksum   transfer.Checksum
	limit      int64
	// release ends the claim on the block.
	release func()
}

type outcome struct {
	seq, end int64
	last     bool
	err      error
}

const (
	// maxUnacknowledged is above any known writer's window.
	maxUnacknowledged = 128
	// shortPacket is less than any known writer puts in a packet when more is to come.
	shortPacket = 32 << 10
)

func (d *DataNode) serveWrite(ctx context.Context, conn *transfer.Conn) error {
	var req transfer.WriteRequest
	if err := conn.Receive(&req); err != nil {
		return refuse(conn, err)
	}
	grant, err := d.admitWrite(req)
	if err != nil {
		return refuse(conn, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, conn.Close)()
	replica := replicaOf(grant.Block, grant.Stamp)
	claim, err := d.store.Claim(ctx, replica, cancel)
	if err != nil {
		return refuse(conn, err)
	}
	r := relay{upstream: conn, nodes: len(req.Targets) + 1, checksum: req.Checksum, limit: grant.Limit}
	r.release = sync.OnceFunc(claim.Release)
	defer r.release()
	if req.Stage == transfer.StageCreate {
		r.draft, err = claim.Create(req.Checksum)
	} else {
		r.draft, err = claim.Reopen(namespace.Stamp(req.Stamp), req.Acked, req.Sent, req.Checksum)
	}
	if err != nil {
		return refuse(conn, err)
	}
	defer r.draft.Close()
	r.draft.Acknowledge(req.Acked)
	if req.Stage == transfer.StageResumeClose {
		if err := r.draft.Finish(req.Acked); err != nil {
			return refuse(conn, err)
		}
	}
	// The writer's own node is the likeliest to be read from. The others spare their memory.
	if r.draft.Uncached, req.Uncached = req.Uncached, true; len(req.Targets) > 0 {
		if r.downstream, err = d.links.Write(ctx, req); err != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return refuse(conn, err)
		}
	}
	if req.Stage == transfer.StageResumeClose { // no packets follow
		r.end()
		return conn.Send(&transfer.Response{})
	}
	err = r.run(ctx)
	if _, elsewhere := errors.AsType[*transfer.Break](err); err != nil && !elsewhere && !errors.Is(err, errWriterLeft) {
		d.Log.Warn("could not store a block", "block", replica.Block, "error", err)
	}
	return err
}

func (d *DataNode) admitWrite(req transfer.WriteRequest) (transfer.Grant, error) {
	switch req.Stage {
	case transfer.StageCreate, transfer.StageAppend, transfer.StageResumeAppend, transfer.StageResume, transfer.StageResumeClose:
	default:
		return transfer.Grant{}, fault.Unsupported.Errorf("pipeline stage %d is not supported", req.Stage)
	}
	grant, err := d.Key.Check(req.Token, transfer.OpWrite, req.Block, max(req.Stamp, req.NewStamp), time.Now())
	return grant, cmp.Or(err, req.Checksum.Validate())
}

var errWriterLeft = errors.New("the writer left in mid-block")

func (r *relay) run(ctx context.Context) error {
	// A writer may pause for as long as it keeps its lease. When that ends, the
	// order to delete the replica interrupts this.
	r.upstream.ReadWithin(0)
	if r.upstream.Send(&transfer.Response{}) != nil {
		r.hangUpDownstream()
		return errWriterLeft
	}
	p := transfer.NewPacket()
	defer p.Release()
	err := r.inTurn(ctx, p)
	if errors.Is(err, errStreaming) {
		err = r.stream(ctx, p)
	}
	if err != nil {
		r.hangUpDownstream()
		r.upstream.Drain()
	}
	return err
}

var errStreaming = errors.New("the writer has packets on their way")

// inTurn acknowledges each packet before it takes the next, which is all that a small
// block needs. It gives way, with the packet in p, when that would hold the writer up.
func (r *relay) inTurn(ctx context.Context, p *transfer.Packet) error {
	for count := 0; r.upstream.ReceivePacket(p) == nil; count++ {
		if r.downstream != nil && !p.Last && (count > 0 || len(p.Data) > shortPacket) {
			return errStreaming
		}
		if err := r.acknowledge(ctx, r.take(p)); err != nil || p.Last {
			return err
		}
	}
	return errWriterLeft
}

// stream goes on from the packet in p.
func (r *relay) stream(ctx context.Context, p *transfer.Packet) error {
	stored, verdict := make(chan outcome, maxUnacknowledged), errWriterLeft
	var acknowledger sync.WaitGroup
	acknowledger.Go(func() {
		for o := range stored {
			if err := r.acknowledge(ctx, o); err != nil || o.last {
				verdict = err
				break
			}
		}
		for range stored { // until the other goroutine has noticed
		}
	})
	for more := true; more; {
		o := r.take(p)
		stored <- o
		more = o.err == nil && !o.last && r.upstream.ReceivePacket(p) == nil
	}
	close(stored)
	acknowledger.Wait()
	return verdict
}

func (r *relay) take(p *transfer.Packet) outcome { return outcome{p.Seq, p.End(), p.Last, r.store(p)} }

func (r *relay) store(p *transfer.Packet) error {
	if err := r.checksum.Verify(p); err != nil {
		return err
	}
	if p.End() > r.limit {
		return fault.Invalid.Errorf("the block may have only %d bytes", r.limit)
	}
	// Passing the packet on first lets all the nodes write and sync at once.
	if r.downstream != nil {
		if err := r.downstream.Send(p); err != nil {
			return err
		}
	}
	err := r.draft.Add(p)
	switch {
	case err != nil:
		return err
	case p.Last:
		return r.draft.Finish(p.End())
	case p.Sync:
		return r.draft.Sync()
	}
	return nil
}

// acknowledge reports a packet once it is stored here and downstream, or else the
// first node that failed.
func (r *relay) acknowledge(ctx context.Context, o outcome) (err error) {
	defer func() {
		if err != nil {
			r.hangUpDownstream()
			r.upstream.ReadWithin(transfer.Patience(r.nodes))
		}
	}()
	if o.err == nil && r.downstream != nil {
		o.err = r.downstream.Await(o.seq)
	}
	if ctx.Err() != nil {
		return errWriterLeft // a node that is stopping must not blame the next for the cut
	}
	if o.err == nil && o.last {
		r.end() // no packet follows
	} else if o.err == nil {
		r.draft.Acknowledge(o.end)
	}
	if r.upstream.Send(&transfer.Ack{Seq: o.seq, Replies: r.replies(o.err)}) != nil && o.err == nil && !o.last {
		return errWriterLeft
	}
	return o.err
}

// end comes before the last answer, since the writer may append the moment it has that.
func (r *relay) end() {
	if r.release(); r.downstream != nil {
		r.downstream.Finish()
		r.downstream = nil
	}
}

func (r *relay) replies(err error) []transfer.Status {
	healthy := r.nodes
	if b, ok := errors.AsType[*transfer.Break](err); ok {
		healthy = b.Index + 1
	} else if err != nil {
		healthy = 0
	}
	replies := slices.Repeat([]transfer.Status{transfer.Success}, healthy)
	if err != nil {
		replies = append(replies, transfer.StatusOf(err))
	}
	return replies
}

func (r *relay) hangUpDownstream() {
	if r.downstream != nil {
		r.downstream.Close()
	}
}
