package group

import (
	"context"
	"sync"
)

// queue hands work to one goroutine in batches, and never blocks the giver.
// Raft's flow control bounds what can be waiting.
type queue[T any] struct {
	mu    sync.Mutex
	items []T
	ready bell
}

func newQueue[T any]() *queue[T] { return &queue[T]{ready: newBell()} }

func (q *queue[T]) push(item T) {
	q.add(item)
	q.ready.ring()
}

// add leaves an item to be handled with the next that is pushed.
func (q *queue[T]) add(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
}

func (q *queue[T]) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

// serve passes all that waits to handle, over and over, until ctx ends or handle fails.
func (q *queue[T]) serve(ctx context.Context, handle func([]T) error) error {
	var batch []T
	for {
		select {
		case <-q.ready:
		case <-ctx.Done():
		}
		// handle may have dropped its last batch as ctx ended, and no later one may pass it.
		if ctx.Err() != nil {
			return nil
		}
		q.mu.Lock()
		batch, q.items = q.items, batch[:0]
		q.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if err := handle(batch); err != nil {
			return err
		}
		clear(batch)
	}
}

// bell wakes one goroutine. Rings that it has not heard yet count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// signal wakes all who wait, and costs little when nobody does.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// await waits until ok holds, trying at every fire. It is false if ctx ends first.
func (s *signal) await(ctx context.Context, ok func() bool) bool {
	for {
		fired := s.wait()
		if ok() {
			return true
		}
		select {
		case <-fired:
		case <-ctx.Done():
			return false
		}
	}
}
