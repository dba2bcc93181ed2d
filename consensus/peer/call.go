package peer

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

const callService = "call"

// Method names a call from one node to another. All calls to a node share one
// connection, and run at the same time.
type Method[Req, Resp any] string

type handler func(ctx context.Context, from ID, req []byte) ([]byte, error)

// Serve answers the method on this node. ctx ends when the caller gives up.
func (m Method[Req, Resp]) Serve(t *Transport, h func(ctx context.Context, from ID, req Req) (Resp, error)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.methods[string(m)] = func(ctx context.Context, from ID, body []byte) ([]byte, error) {
		var req Req
		if err := state.Decode(body, &req); err != nil {
			return nil, err
		}
		resp, err := h(ctx, from, req)
		if err != nil {
			return nil, err
		}
		return state.Encode(resp), nil
	}
}

// Call runs the method on a node. The handler's error keeps its kind. A broken
// connection is fault.Unreachable, and the call may then have run or not.
func (m Method[Req, Resp]) Call(ctx context.Context, t *Transport, to ID, req Req) (resp Resp, err error) {
	var body []byte
	if to == t.self.ID {
		body, err = t.dispatch(ctx, to, string(m), state.Encode(req))
	} else {
		body, err = t.line(to).call(ctx, string(m), state.Encode(req))
	}
	if err != nil {
		return resp, err
	}
	return resp, state.Decode(body, &resp)
}

// Interceptor stands between a call and its handler, to stage faults.
type Interceptor func(ctx context.Context, method string, handle func(context.Context) error) error

// Intercept passes all calls to this node through around.
func (t *Transport) Intercept(around Interceptor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.around = around
}

func (t *Transport) dispatch(ctx context.Context, from ID, method string, body []byte) ([]byte, error) {
	t.mu.RLock()
	h, around := t.methods[method], t.around
	t.mu.RUnlock()
	if h == nil {
		return nil, fault.Unsupported.Errorf("node %s does not serve %s", t.self.IP, method)
	}
	if around == nil {
		return h(ctx, from, body)
	}
	var reply []byte
	err := around(ctx, method, func(ctx context.Context) (err error) {
		reply, err = h(ctx, from, body)
		return err
	})
	return reply, err
}

// idleWorkers is how many goroutines a line keeps between calls. A new one would first
// have to grow its stack, which costs more than most calls do.
const idleWorkers = 64

// answer is the serving end of a line.
func (t *Transport) answer(ctx context.Context, from ID, conn net.Conn) {
	var (
		workers sync.WaitGroup
		idle    atomic.Int32
		running sync.Map // call id -> context.CancelFunc
	)
	w, next := newWire(ctx), make(chan func())
	defer workers.Wait()
	defer close(next)
	work := func(call func()) {
		for ; call != nil; call = <-next {
			if call(); idle.Add(1) > idleWorkers {
				idle.Add(-1)
				return
			}
		}
	}
	w.run(conn, func(m message) {
		if m.method == "" {
			if cancel, ok := running.Load(m.id); ok {
				cancel.(context.CancelFunc)()
			}
			return
		}
		ctx, cancel := context.WithCancel(w.ctx)
		running.Store(m.id, cancel)
		call := func() {
			defer running.Delete(m.id)
			defer cancel()
			body, err := t.dispatch(ctx, from, m.method, m.body)
			if ctx.Err() != nil {
				return // the caller has left, or is about to see the connection close
			}
			if err := w.send(ctx, reply(m.id, body, err)); err != nil {
				_ = w.send(ctx, reply(m.id, nil, err))
			}
		}
		select {
		case next <- call:
			idle.Add(-1)
		default:
			workers.Go(func() { work(call) })
		}
	})
}
