package peer

import (
	"bufio"
	"context"
	"net"
	"sync"

	"github.com/fxamacker/cbor/v2"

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

func (t *Transport) dispatch(ctx context.Context, from ID, method string, body []byte) ([]byte, error) {
	t.mu.RLock()
	h := t.methods[method]
	t.mu.RUnlock()
	if h == nil {
		return nil, fault.Unsupported.Errorf("node %s does not serve %s", t.self.IP, method)
	}
	return h(ctx, from, body)
}

// message is a request, its reply, or (with no method) a caller's cancellation.
type message struct {
	ID     uint64          `cbor:"1,keyasint"`
	Method string          `cbor:"2,keyasint,omitempty"`
	Body   cbor.RawMessage `cbor:"3,keyasint,omitempty"`
	Err    *fault.Error    `cbor:"4,keyasint,omitempty"`
}

// wire moves messages over one connection. Sends that arrive together share a write.
type wire struct {
	ctx  context.Context // ends, with the cause, when the connection does
	fail context.CancelCauseFunc
	out  chan []byte
}

func newWire(ctx context.Context) wire {
	w := wire{out: make(chan []byte, 256)}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	return w
}

func (w wire) send(ctx context.Context, m message) error {
	frame := state.Encode(m)
	if len(frame) > MaxFrame {
		return tooLarge(len(frame))
	}
	select {
	case w.out <- frame:
		return nil
	case <-w.ctx.Done():
		return nil // whoever waits for a reply learns of it there
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run passes each message that arrives to got, until the connection fails.
func (w wire) run(conn net.Conn, got func(message)) {
	var writer sync.WaitGroup
	defer writer.Wait()
	context.AfterFunc(w.ctx, func() { conn.Close() })
	writer.Go(func() {
		buffered := bufio.NewWriterSize(conn, 16<<10)
		for {
			select {
			case frame := <-w.out:
				if WriteFrame(buffered, frame); len(w.out) > 0 {
					continue
				}
				if err := buffered.Flush(); err != nil {
					w.fail(err)
				}
			case <-w.ctx.Done():
				return
			}
		}
	})
	r, buf := bufio.NewReader(conn), make([]byte, 4096)
	for {
		var m message
		frame, err := ReadFrame(r, buf)
		if err == nil {
			err = state.Decode(frame, &m)
		}
		if err != nil {
			w.fail(err)
			return
		}
		got(m)
	}
}

// answer is the serving end of a line.
func (t *Transport) answer(ctx context.Context, from ID, conn net.Conn) {
	var calls sync.WaitGroup
	defer calls.Wait()
	var running sync.Map // call id -> context.CancelFunc
	w := newWire(ctx)
	w.run(conn, func(m message) {
		if m.Method == "" {
			if cancel, ok := running.Load(m.ID); ok {
				cancel.(context.CancelFunc)()
			}
			return
		}
		ctx, cancel := context.WithCancel(w.ctx)
		running.Store(m.ID, cancel)
		calls.Go(func() {
			defer running.Delete(m.ID)
			defer cancel()
			body, err := t.dispatch(ctx, from, m.Method, m.Body)
			if ctx.Err() != nil {
				return // the caller has left, or is about to see the connection close
			}
			if err := w.send(ctx, message{ID: m.ID, Body: body, Err: fault.Flatten(err)}); err != nil {
				_ = w.send(ctx, message{ID: m.ID, Err: fault.Flatten(err)})
			}
		})
	})
}
