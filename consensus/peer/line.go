package peer

import (
	"context"
	"sync"

	"bigc/consensus/fault"
)

// line is the calling end of the connection that calls to one node share. A line
// that has failed is never used again; the next call opens another.
type line struct {
	wire
	to Node

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan message
}

func (t *Transport) line(to ID) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	node, _ := t.book.Node(to)
	if l := t.lines[to]; l != nil {
		if l.ctx.Err() == nil && l.to.Addr(Port) == node.Addr(Port) {
			return l
		}
		l.fail(fault.Unreachable.Errorf("it moved to %s", node.IP))
	}
	l := &line{wire: newWire(t.life), to: node, waiting: map[uint64]chan message{}}
	t.lines[to] = l
	if t.life.Err() == nil {
		t.wg.Go(func() {
			conn, err := t.DialPrompt(l.ctx, to, callService)
			if err != nil {
				l.fail(err)
				return
			}
			l.run(conn, l.deliver)
		})
	}
	return l
}

func (l *line) call(ctx context.Context, method string, body []byte) ([]byte, error) {
	reply := make(chan message, 1)
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.waiting[id] = reply
	l.mu.Unlock()
	defer l.take(id)

	if err := l.send(ctx, message{id, method, body}); err != nil {
		return nil, err
	}
	select {
	case m := <-reply:
		return m.result()
	case <-l.ctx.Done():
		return nil, fault.Unreachable.Errorf("call %s: %v", method, context.Cause(l.ctx))
	case <-ctx.Done():
		go l.send(l.ctx, message{id: id}) //nolint:errcheck // a courtesy, which ends with the line
		return nil, ctx.Err()
	}
}

func (l *line) deliver(m message) {
	if reply := l.take(m.id); reply != nil {
		reply <- m
	}
}

func (l *line) take(id uint64) chan message {
	l.mu.Lock()
	defer l.mu.Unlock()
	reply := l.waiting[id]
	delete(l.waiting, id)
	return reply
}
