package transfer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"bigc/consensus/fault"
)

// Pipeline is the sending end of a chain of DataNodes. A client holds one, and
// so does each node of the chain but the last. All its errors are a *Break.
type Pipeline struct {
	conn  *link
	nodes []Target
	// Patience bounds each Send and Await.
	Patience time.Duration
}

// Break says which node of a pipeline failed.
type Break struct {
	Index int
	Node  Target
	Err   error
}

func (b *Break) Error() string { return fmt.Sprintf("node %s: %v", b.Node.IP, b.Err) }
func (b *Break) Unwrap() error { return b.Err }

// Write sets up a pipeline through all of req.Targets.
func (l *Links) Write(ctx context.Context, req WriteRequest) (*Pipeline, error) {
	p := &Pipeline{nodes: req.Targets, Patience: Patience(len(req.Targets))}
	req.Targets = req.Targets[1:]
	conn, resp, err := l.request(ctx, p.nodes[0].ID, p.Patience, OpWrite, &req)
	if err != nil {
		return nil, p.blame(max(0, slices.IndexFunc(p.nodes, func(t Target) bool { return t.Link() == resp.BadLink })), err)
	}
	p.conn = conn
	return p, nil
}

func (p *Pipeline) blame(i int, err error) error { return &Break{Index: i, Node: p.nodes[i], Err: err} }

// Send passes on a packet, without waiting for its acknowledgement.
func (p *Pipeline) Send(packet *Packet) error {
	p.conn.WriteWithin(p.Patience)
	if err := p.conn.SendPacket(packet); err != nil {
		return p.blame(0, err)
	}
	return nil
}

// Await returns once every node has the packet seq, the oldest unacknowledged.
func (p *Pipeline) Await(seq int64) error {
	var ack Ack
	p.conn.ReadWithin(p.Patience)
	if err := p.conn.Receive(&ack); err != nil {
		return p.blame(0, err)
	}
	if i := slices.IndexFunc(ack.Replies, func(s Status) bool { return s != Success }); i >= 0 && i < len(p.nodes) {
		return p.blame(i, ack.Replies[i].err("it could not store the data: its disk may be full; see its log"))
	}
	if ack.Seq != seq || len(ack.Replies) != len(p.nodes) {
		return p.blame(0, fault.Invalid.Errorf("packet %d was acknowledged as %d by %d nodes", seq, ack.Seq, len(ack.Replies)))
	}
	return nil
}

// Finish takes the place of Close once the last packet has been acknowledged.
func (p *Pipeline) Finish() { p.conn.keep() }

// Close hangs up.
func (p *Pipeline) Close() { p.conn.Close() }
