// Package nodemanager is the role that runs tasks on one node. It obeys the
// newest RM, hands processes to the keeper, and moves their input and output
// from and to the file system, as the user who submitted them.
//
// It stores only the highest fence that it has seen. After a restart it learns
// what runs from the keeper, and what should from the RM.
package nodemanager

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/client"
	"bigc/sched/allocator"
	"bigc/sched/frame"
	"bigc/sched/keeper"
	"bigc/sched/task"
)

// Config is what a Manager is made from.
type Config struct {
	Dir       keeper.Dir
	Keeper    []string // the command that calls keeper.Main on its last argument
	Capacity  allocator.Resources
	User      string   // the name of the account that the node runs as
	Env       []string // given to every task; it must hold PATH, and no secret
	Transport *peer.Transport
	Files     *client.Client
	// SharedAccount has a node that cannot switch users run everyone's tasks as User.
	SharedAccount bool
}

// Manager is one node's NodeManager.
type Manager struct {
	Config
	guard *group.Guard
	root  bool // it can switch users

	mu       sync.Mutex
	closed   bool
	link     *frame.Conn[Order, Report] // nil while no RM is connected
	keeper   *keeper.Conn               // nil while none is needed
	idle     *time.Timer                // lets the keeper go
	attempts map[task.AttemptID]*attempt
	// reconciled is set once an RM has said what to keep. From then on, an attempt
	// that turns up at the keeper is a stray.
	reconciled bool
	logged     chan struct{} // closes when a log grows
	readers    map[task.JobID]*reader

	workers sync.WaitGroup
}

// Open adopts the tasks that the node left running, and starts to serve the RM.
func Open(cfg Config) (*Manager, error) {
	if err := cfg.Dir.Make(); err != nil {
		return nil, err
	}
	guard, err := group.OpenGuard(filepath.Join(string(cfg.Dir), "fence"))
	if err != nil {
		return nil, err
	}
	m := &Manager{
		Config: cfg, guard: guard, root: os.Geteuid() == 0, logged: make(chan struct{}),
		attempts: map[task.AttemptID]*attempt{}, readers: map[task.JobID]*reader{},
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle = time.AfterFunc(keeperLinger, m.releaseKeeper)
	if cfg.Dir.InUse() {
		if err := m.connect(); err != nil {
			// A node that cannot run tasks can still vote and serve blocks.
			slog.Error("cannot adopt tasks", "err", err)
		}
	}
	spooled, _ := keeper.Attempts(cfg.Dir.Spool())
	for _, id := range spooled {
		if m.attempts[id] == nil {
			_ = os.RemoveAll(cfg.Dir.SpoolOf(id))
		}
	}
	cfg.Transport.Handle(linkService, m.serveLink)
	Vet.Serve(cfg.Transport, m.vet)
	ReadLog.Serve(cfg.Transport, m.readLog)
	return m, nil
}

// Close stops the manager. Its tasks run on; keeper.Shutdown ends them.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	m.idle.Stop()
	m.setLink(nil)
	m.dropKeeper()
	for _, a := range m.attempts {
		a.cancel()
	}
	m.mu.Unlock()
	m.workers.Wait()
}

func (m *Manager) serveLink(ctx context.Context, _ peer.ID, conn net.Conn) {
	link := frame.NewConn[Order, Report](conn)
	defer link.Close()
	defer context.AfterFunc(ctx, link.Close)()
	hello, err := link.Receive()
	if err != nil || hello.Hello == nil {
		return
	}
	if err := m.admit(link, *hello.Hello); err != nil {
		link.Send(Report{Refusal: fault.Flatten(err)})
		_, _ = link.Receive() // until the RM has read that and hung up
		return
	}
	for {
		order, err := link.Receive()
		if err != nil || !m.obey(link, order) {
			return
		}
	}
}

// admit makes link the only source of orders, unless a newer RM has been here.
func (m *Manager) admit(link *frame.Conn[Order, Report], fence group.Fence) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return fault.Unavailable.Errorf("the node is stopping")
	}
	if err := m.guard.Admit(fence); err != nil {
		return err
	}
	m.setLink(link)
	link.Send(Report{})
	return nil
}

func (m *Manager) setLink(link *frame.Conn[Order, Report]) {
	if m.link != nil {
		m.link.Close()
	}
	m.link = link
}

// obey carries out an order, and reports whether its link is still the current one.
func (m *Manager) obey(link *frame.Conn[Order, Report], order Order) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.link != link:
		return false
	case order.Keep != nil:
		m.reconcile(order.Keep.Attempts)
	case order.Launch != nil:
		m.launch(order.Launch)
	case order.Stop != 0:
		if a := m.attempts[order.Stop]; a != nil {
			m.stop(a)
		} else {
			m.report(Report{Exit: new(task.Ended(order.Stop, task.Lost, errStopped))})
		}
	case order.Forget != 0:
		if a := m.attempts[order.Forget]; a != nil && a.phase == done {
			m.forget(a)
		}
	}
	return true
}

// reconcile repeats the exits that the RM lacks, and stops what it does not
// want: the twins of tasks that ran elsewhere while this node was lost.
func (m *Manager) reconcile(keep []task.AttemptID) {
	m.reconciled = true
	kept := map[task.AttemptID]bool{}
	for _, id := range keep {
		kept[id] = true
	}
	for id, a := range m.attempts {
		a.stray = !kept[id]
	}
	for _, a := range m.attempts {
		if a.phase == done {
			m.finish(a, a.end.Exit)
		} else if a.stray {
			m.stop(a)
		}
	}
	m.reportCapacity()
}

func (m *Manager) reportCapacity() {
	capacity := m.Capacity
	for _, a := range m.attempts {
		if a.stray {
			capacity = capacity.Minus(a.size)
		}
	}
	if !capacity.Covers(allocator.Resources{}) {
		capacity = allocator.Resources{}
	}
	m.report(Report{Capacity: &capacity})
}

func (m *Manager) report(r Report) {
	if m.link != nil {
		m.link.Send(r)
	}
}

func (m *Manager) vet(_ context.Context, _ peer.ID, req VetRequest) (struct{}, error) {
	if !m.Capacity.Covers(req.Size) {
		return struct{}{}, fault.TooLarge.Errorf("it offers only %v (ask for less with --cpus and --mem)", m.Capacity)
	}
	_, _, err := m.account(req.Owner)
	return struct{}{}, err
}
