package group

import (
	"context"
	"slices"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

// MaxCommand bounds one command.
const MaxCommand = 16 << 20

const (
	fullBatch  = 256 << 10
	maxPending = 32 << 20 // bytes; beyond it Submit waits

	// With fewer commands under way than a crowd, none waits for the others. A batch
	// of ample commands has too little to gain by it.
	crowd, ample = 4, 32
	maxLinger    = 2 * time.Millisecond

	// A batch that has not come back is sent again, less often each time.
	firstResendTicks = 10
	lastResendTicks  = 80
)

// proposer keeps this node's commands from submission until they are applied here.
type proposer struct {
	wake bell
	room signal

	mu       sync.Mutex
	next     stamp
	open     *batch
	sealed   []*batch // in order of sequence
	sent     int      // how many of them Raft has been given
	pending  int      // bytes
	lastSize int      // of a batch, as a guess at the next
	waited   int      // ticks without progress
	patience int
	stopped  error

	// expected is how many commands the open batch waits for, until linger fires.
	expected int
	linger   *time.Timer
}

type batch struct {
	seq  uint64
	left time.Time
	data []byte
	done []func(any, error)
}

func (p *proposer) init(id peer.ID, boot uint64) {
	p.wake, p.next, p.patience = newBell(), stamp{Origin: id, Boot: boot, Seq: 1}, firstResendTicks
	p.linger = time.AfterFunc(maxLinger, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.expected = 0; p.due() {
			p.wake.ring()
		}
	})
}

// Submit proposes a command from a replica. Commands of one node apply in order of
// submission and exactly once, through any change of leader; without a quorum they
// wait. cmd is copied. Submit blocks only while too much is pending.
//
// Unless Submit fails, done is called once. It runs right after the command, with
// the machine still locked: it may read the machine, and must neither block nor call
// View or Submit. If this node cannot learn the outcome, done gets fault.Unavailable.
func (g *Group) Submit(ctx context.Context, cmd []byte, done func(result any, err error)) error {
	if !g.holdsReplica(g.status.Load()) {
		return fault.Unavailable.Errorf("this node holds no replica of the %s group", g.Name)
	}
	return g.proposer.add(ctx, command{data: cmd}, done)
}

func (p *proposer) add(ctx context.Context, c command, done func(any, error)) error {
	if len(c.data) > MaxCommand {
		return fault.TooLarge.Errorf("a command of %d bytes is over the limit of %d", len(c.data), MaxCommand)
	}
	p.mu.Lock()
	for p.pending > maxPending {
		room := p.room.wait()
		p.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	if p.stopped != nil {
		return p.stopped
	}
	if p.open == nil {
		p.open = &batch{data: make([]byte, batchHeaderSize, max(p.lastSize, batchHeaderSize+maxCommandHeader+len(c.data)))}
		p.pending += batchHeaderSize
	}
	before := len(p.open.data)
	if need := maxCommandHeader + len(c.data); cap(p.open.data)-before < need {
		p.open.data = slices.Grow(p.open.data, max(need, before)) // append would grow it by a quarter at a time
	}
	p.open.data, p.open.done = appendCommand(p.open.data, c), append(p.open.done, done)
	p.pending += len(p.open.data) - before
	if len(p.open.data) >= fullBatch {
		p.seal()
		p.wake.ring()
	} else if p.due() {
		p.wake.ring()
	}
	return nil
}

// due reports whether the open batch should leave. A lone command leaves at once. But each
// batch costs every voter a sync, so one overlaps the last only if it is as large.
func (p *proposer) due() bool {
	return p.open != nil && len(p.open.done) >= p.expected &&
		(len(p.sealed) == 0 || len(p.sealed) == 1 && len(p.open.done) >= len(p.sealed[0].done))
}

// expect gives the callers of a finished batch as long as it took to come back with their
// next commands. A crowd would otherwise break up into many small batches.
func (p *proposer) expect(finished *batch) {
	callers := len(finished.done)
	if p.open != nil {
		callers += len(p.open.done)
	}
	for _, b := range p.sealed {
		callers += len(b.done)
	}
	if p.expected = 0; callers >= crowd && len(finished.done) < ample {
		p.expected = min(callers*3/4, ample)
		p.linger.Reset(min(time.Since(finished.left), maxLinger))
	}
}

func (p *proposer) seal() {
	p.open.left = time.Now()
	putBatchHeader(p.open.data, p.next, p.open.left)
	p.open.seq = p.next.Seq
	p.next.Seq++
	p.lastSize = min(len(p.open.data), fullBatch)
	p.sealed, p.open = append(p.sealed, p.open), nil
}

// propose gives Raft the batches that it has not seen, until ctx ends.
func (g *Group) propose(ctx context.Context) error {
	p := &g.proposer
	for {
		select {
		case <-p.wake:
		case <-ctx.Done():
			return nil
		}
		g.drive(func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.due() {
				p.seal()
			}
			for p.sent < len(p.sealed) && g.raft.Propose(p.sealed[p.sent].data) == nil {
				p.sent++
			}
		})
	}
}

// finish removes and returns the oldest batch, if its sequence is at most seq.
func (p *proposer) finish(seq uint64) *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.sealed) == 0 || p.sealed[0].seq > seq {
		return nil
	}
	b := p.sealed[0]
	p.sealed[0], p.sealed = nil, p.sealed[1:]
	p.sent, p.pending = max(p.sent-1, 0), p.pending-len(b.data)
	p.waited, p.patience = 0, firstResendTicks
	p.room.fire()
	if p.expect(b); p.due() {
		p.wake.ring()
	}
	return b
}

// abandon fails the batches up to seq, whose results this node will never see.
func (p *proposer) abandon(seq uint64, why error) {
	for b := p.finish(seq); b != nil; b = p.finish(seq) {
		for _, done := range b.done {
			done(nil, why)
		}
	}
}

func (p *proposer) stop(why error) {
	p.mu.Lock()
	if p.stopped = why; p.open != nil {
		p.seal()
	}
	last := p.next.Seq
	p.mu.Unlock()
	p.abandon(last, why)
}

// resend starts again from the oldest batch. The ledger drops what was not lost.
func (p *proposer) resend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent, p.waited, p.patience = 0, 0, firstResendTicks
	p.wake.ring()
}

func (p *proposer) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.sealed) == 0 {
		return
	}
	if p.waited++; p.waited >= p.patience {
		p.sent, p.waited, p.patience = 0, 0, min(2*p.patience, lastResendTicks)
	}
	if p.sent < len(p.sealed) {
		p.wake.ring()
	}
}

func (g *Group) stopped() error {
	return fault.Unavailable.Errorf("this node's %s group is stopping", g.Name)
}
