package group

import (
	"context"
	"errors"
	"sync"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Call is what a handler on the leader knows of a request. One from the leader's own
// node arrives as it is, not as a copy, so a handler must neither change nor keep it.
type Call struct {
	Caller trust.Caller
	From   peer.ID // the front door that passed it on
	Reign  *Reign
}

type request[Req any] struct {
	Caller trust.Caller `cbor:"1,keyasint"`
	Stamp  *stamp       `cbor:"2,keyasint,omitempty"`
	Body   Req          `cbor:"3,keyasint"`
}

type handler[Req any] = func(context.Context, peer.ID, request[Req]) (outcome, error)

// Query names a call to the leader that is safe to repeat.
type Query[Req, Resp any] string

// Serve answers the query while this node leads. For a linearizable read, h calls
// Sync first. It may wait for as long as it likes: ctx ends when the caller gives
// up or the reign ends, and in the second case the next leader is asked.
func (q Query[Req, Resp]) Serve(g *Group, h func(ctx context.Context, c Call, req Req) (Resp, error)) {
	serve(g, string(q), func(ctx context.Context, c Call, req request[Req]) outcome {
		return outcomeOf(h(ctx, c, req.Body))
	})
}

// Do asks the leader, from any node, waiting through elections.
func (q Query[Req, Resp]) Do(ctx context.Context, g *Group, caller trust.Caller, req Req) (Resp, error) {
	return do[Req, Resp](ctx, g, string(q), request[Req]{Caller: caller, Body: req})
}

// Read names a linearizable read of the machine. A voter that keeps up answers it from
// its own replica, with nothing encoded. Any other node asks the leader.
type Read[Req, Resp any] string

// Serve must be called on every node. read runs as in View. What it returns must share
// no memory that the machine will change, and belongs to the caller.
func (r Read[Req, Resp]) Serve(g *Group, read func(trust.Caller, Req) (Resp, error)) {
	g.readers.Store(string(r), read)
	Query[Req, Resp](r).Serve(g, func(ctx context.Context, c Call, req Req) (resp Resp, err error) {
		if err = g.Sync(ctx); err == nil {
			g.View(func() { resp, err = read(c.Caller, req) })
		}
		return resp, err
	})
}

// Do sees every write that was acknowledged before it began. It waits through elections.
func (r Read[Req, Resp]) Do(ctx context.Context, g *Group, caller trust.Caller, req Req) (resp Resp, err error) {
	if read, served := g.readers.Load(string(r)); served && g.syncPromptly(ctx) {
		g.View(func() { resp, err = read.(func(trust.Caller, Req) (Resp, error))(caller, req) })
		return resp, err
	}
	return Query[Req, Resp](r).Do(ctx, g, caller, req)
}

// Write names a call to the leader that commits one command. It applies at most
// once, and a retry through a new leader gets the first result.
type Write[Req, Resp any] string

// Serve has decide turn each request into a command while this node leads. The
// response is what the machine's Apply returns for it.
func (w Write[Req, Resp]) Serve(g *Group, decide func(ctx context.Context, c Call, req Req) (cmd []byte, err error)) {
	serve(g, string(w), func(ctx context.Context, c Call, req request[Req]) (o outcome) {
		if req.Stamp == nil {
			return outcomeOf(nil, fault.Invalid.Errorf("%s needs a stamp", w))
		}
		cmd, err := decide(ctx, c, req.Body)
		if err != nil {
			// A leader that has been deposed unawares objects from a stale state.
			if err := g.Sync(ctx); err != nil {
				return outcomeOf(nil, err)
			}
			// The objection may be to what the first try itself did.
			repeat := false
			if g.View(func() { o, repeat = g.replica.ledger.prior(*req.Stamp) }); repeat {
				return o
			}
			return outcomeOf(nil, err)
		}
		result, err := c.Reign.commit(ctx, cmd, *req.Stamp)
		if err != nil {
			return outcomeOf(nil, err)
		}
		return result.(outcome)
	})
}

// Do stamps the write and sends it to the leader, from any node, waiting through
// elections. After fault.Unavailable it may or may not have been applied.
func (w Write[Req, Resp]) Do(ctx context.Context, g *Group, caller trust.Caller, req Req) (Resp, error) {
	seq, floor := g.stamps.begin()
	defer g.stamps.end(seq)
	return do[Req, Resp](ctx, g, string(w), request[Req]{caller, &stamp{g.id, g.Boot, seq, floor}, req})
}

func serve[Req any](g *Group, name string, h func(context.Context, Call, request[Req]) outcome) {
	handle := func(ctx context.Context, from peer.ID, req request[Req]) (outcome, error) {
		reign := g.awaitReign(ctx)
		if reign == nil {
			return outcome{}, fault.NotLeader.Errorf("node %s does not lead the %s group", g.Transport.Self().IP, g.Name)
		}
		ctx, cancel := reign.within(ctx)
		defer cancel()
		o := h(ctx, Call{req.Caller, from, reign}, req)
		if o.Err != nil && (ctx.Err() != nil || reign.ctx.Err() != nil || errors.Is(o.Err, fault.NotLeader)) {
			return outcome{}, reign.over()
		}
		return o, nil
	}
	g.handlers.Store(name, handle)
	peer.Method[request[Req], outcome](g.service(name)).Serve(g.Transport, handle)
}

func do[Req, Resp any](ctx context.Context, g *Group, name string, req request[Req]) (resp Resp, err error) {
	var o outcome
	err = g.atLeader(ctx, func(ctx context.Context, leader peer.ID) (err error) {
		served, _ := g.handlers.Load(name)
		if handle, ok := served.(handler[Req]); ok && leader == g.id {
			o, err = handle(ctx, g.id, req)
		} else {
			o, err = peer.Method[request[Req], outcome](g.service(name)).Call(ctx, g.Transport, leader, req)
		}
		return err
	})
	switch {
	case err != nil:
		return resp, err
	case o.Err != nil:
		return resp, o.Err
	}
	return resp, state.Decode(o.Body, &resp)
}

// stamper numbers this node's writes, and knows the oldest that is still open.
type stamper struct {
	mu    sync.Mutex
	floor uint64
	open  []bool // from floor on
}

func (s *stamper) begin() (seq, floor uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open, true)
	return s.floor + uint64(len(s.open)) - 1, s.floor
}

func (s *stamper) end(seq uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[seq-s.floor] = false
	for len(s.open) > 0 && !s.open[0] {
		s.open, s.floor = s.open[1:], s.floor+1
	}
}
