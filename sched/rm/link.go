package rm

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"bigc/consensus/peer"
	"bigc/sched/allocator"
	"bigc/sched/nodemanager"
	"bigc/sched/task"
)

// unreachableWait is how long a node's attempts wait for a link to it. Gossip may
// reach it by way of others all that time, so that it is never lost.
const unreachableWait = 30 * time.Second

// link is the scheduler's tie to a live node. It redials until it is cut.
type link struct {
	node peer.Node
	cut  context.CancelFunc
	conn *nodemanager.Link // nil while down; an order not sent is made up for on reconnecting
	// capacity is what the node has reported over conn.
	capacity allocator.Resources
}

// survey brings the links in line with the members, and gives up the attempts of
// lost ones. The channel that it returns closes when it should be called again.
func (s *scheduler) survey(ctx context.Context) <-chan struct{} {
	book := s.transport.Book()
	changed := book.Changed()
	usable := func(n peer.Node) bool { return n.Alive && !n.Lost && !n.Gateway }
	for id, l := range s.links {
		if n, _ := book.Node(id); !usable(n) || n.Rack != l.node.Rack {
			l.cut()
			s.alloc.Close(id)
			delete(s.links, id)
		} else {
			s.offer(l)
		}
	}
	for _, n := range book.Nodes() {
		if usable(n) && s.links[n.ID] == nil {
			ctx, cut := context.WithCancel(ctx)
			l := &link{node: n, cut: cut}
			s.links[n.ID] = l
			s.workers.Go(func() { s.maintain(ctx, l) })
		}
	}
	s.group.View(func() {
		for _, id := range s.jobs.Busy() {
			if n, _ := book.Node(id); n.Lost {
				s.giveUp(id, fmt.Errorf("node %s was lost", n.IP))
			} else if book.Removed(id) {
				s.giveUp(id, fmt.Errorf("node %s was removed", id))
			}
		}
	})
	return changed
}

// offer gives the allocator a node's capacity. One that is draining stays linked, for the tasks that it has.
func (s *scheduler) offer(l *link) {
	if n, _ := s.transport.Book().Node(l.node.ID); n.Draining || l.capacity == (allocator.Resources{}) {
		s.alloc.Close(l.node.ID)
	} else {
		s.alloc.Open(l.node.ID, l.node.Rack, l.capacity)
	}
}

func (s *scheduler) giveUp(node peer.ID, why error) {
	for _, a := range s.jobs.AttemptsOn(node) {
		s.exits = append(s.exits, nodeExit{node, task.Ended(a.ID, task.Lost, why)})
	}
}

func (s *scheduler) send(node peer.ID, order nodemanager.Order) {
	if l := s.links[node]; l != nil && l.conn != nil {
		l.conn.Send(order)
	}
}

// maintain is a link's goroutine. It touches the scheduler only through events.
func (s *scheduler) maintain(ctx context.Context, l *link) {
	const soonest, latest = 10 * time.Millisecond, time.Second
	linked := time.Now()
	for wait := soonest; ctx.Err() == nil; wait = min(2*wait, latest) {
		if conn, err := nodemanager.Dial(ctx, s.transport, l.node.ID, s.reign.Fence); err != nil {
			slog.Debug("no link to a NodeManager", "node", l.node.IP, "err", err)
			if ctx.Err() == nil && time.Since(linked) > unreachableWait {
				s.post(ctx, func() {
					s.group.View(func() { s.giveUp(l.node.ID, fmt.Errorf("the RM cannot reach node %s", l.node.IP)) })
				})
			}
		} else {
			s.relay(ctx, l, conn)
			wait, linked = soonest, time.Now()
		}
		peer.Pause(ctx, wait)
	}
}

func (s *scheduler) relay(ctx context.Context, l *link, conn *nodemanager.Link) {
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	post := func(event func()) {
		s.post(ctx, func() {
			if s.links[l.node.ID] == l {
				event()
			}
		})
	}
	post(func() {
		l.conn = conn
		s.group.View(func() { s.reconcile(l.node.ID) })
	})
	for {
		report, err := conn.Receive()
		switch {
		case err != nil:
			post(func() {
				l.conn, l.capacity = nil, allocator.Resources{}
				s.offer(l)
			})
			return
		case report.Capacity != nil:
			post(func() {
				l.capacity = *report.Capacity
				s.offer(l)
			})
		case report.Exit != nil:
			post(func() { s.exits = append(s.exits, nodeExit{l.node.ID, *report.Exit}) })
		}
	}
}

// reconcile tells a node all that the log has for it.
func (s *scheduler) reconcile(node peer.ID) {
	attempts, keep := s.jobs.AttemptsOn(node), new(nodemanager.Keep)
	for _, a := range attempts {
		keep.Attempts = append(keep.Attempts, a.ID)
	}
	s.send(node, nodemanager.Order{Keep: keep})
	for _, a := range attempts {
		s.dispatch(a)
	}
}
