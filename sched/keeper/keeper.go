// Package keeper is the one process on a node that is the parent of all its
// tasks. It holds their pipes and records their exits, so that they outlive the
// node's main process, which adopts them when it comes back.
//
// It knows nothing of the cluster. It exits when it has no task and no node, and
// kills its tasks and exits if its directory is deleted. If it is killed itself
// its tasks die with it, and the next keeper reports them lost.
//
// A node calls Connect, and the process that this starts calls Main.
package keeper

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bigc/sched/allocator"
	"bigc/sched/frame"
	"bigc/sched/joblog"
	"bigc/sched/task"
)

// keeper is owned by the goroutine of Main. Others only send it events, and end
// with the process.
type keeper struct {
	dir     Dir
	lock    *os.File
	logs    *joblog.Store
	journal *journal

	node     *nodeConn // nil while there is none
	running  map[task.AttemptID]*process
	children map[int]*process // those not yet reaped, by pid
	quitting bool
	// Since killOrphans last ran: whether a child has died, and the sessions of those that were tasks.
	orphaned      bool
	endedSessions map[int]bool

	events   chan func()
	sweepers chan struct{} // has an element for each sandbox that is being removed
}

type nodeConn = frame.Conn[Order, Report]

// Main is the keeper process. It returns when the process should exit.
func Main(dir Dir) error {
	first, err := net.FileConn(os.Stdin)
	if err != nil {
		return fmt.Errorf("the keeper is started by a node, when it first runs a task: %w", err)
	}
	// A task is killed when the thread that forked it ends.
	runtime.LockOSThread()
	if err := becomeParent(); err != nil {
		return err
	}
	k := &keeper{
		dir: dir, running: map[task.AttemptID]*process{}, children: map[int]*process{}, endedSessions: map[int]bool{},
		events: make(chan func(), 64), sweepers: make(chan struct{}, 16),
	}
	if err := k.open(); err != nil {
		return err
	}
	k.attach(first)
	k.run()
	k.killDescendants()
	for range cap(k.sweepers) {
		k.sweepers <- struct{}{}
	}
	if k.evicted() {
		return nil
	}
	return k.journal.rewrite()
}

func (k *keeper) open() (err error) {
	if k.lock, err = os.OpenFile(k.dir.lock(), os.O_RDONLY|os.O_CREATE, 0o600); err != nil {
		return err
	}
	// A predecessor may still be leaving. Rather than queue behind one that is stuck, give up.
	giveUp := time.AfterFunc(answerWait, func() { os.Exit(1) })
	if err := unix.Flock(int(k.lock.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", k.dir.lock(), err)
	}
	giveUp.Stop()
	if k.logs, err = joblog.Open(k.dir.Logs(), joblog.Usual, k.dir.Room); err != nil {
		return err
	}
	if k.journal, err = openJournal(k.dir.journal()); err != nil {
		return err
	}
	if err := k.buryOrphans(); err != nil {
		return err
	}
	return k.dir.atSocket(k.listen)
}

// buryOrphans reports the tasks of a keeper that died. Each left its sandbox.
func (k *keeper) buryOrphans() error {
	orphans, err := Attempts(k.dir.sandboxes())
	if len(orphans) > 0 {
		killStrays(k.dir)
	}
	for _, id := range orphans {
		if _, ended := k.journal.ends[id]; !ended {
			k.record(End{Exit: task.Ended(id, task.Lost, ErrDied)})
		}
		k.dir.removeSandbox(id)
	}
	return err
}

// ErrDied is why the tasks of a dead keeper were lost.
var ErrDied = errors.New("its host restarted, or the keeper process there was killed")

func (k *keeper) listen(path string) error {
	_ = os.Remove(path)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return err
	}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				k.events <- func() { k.attach(conn) }
			} else {
				time.Sleep(time.Second) // out of descriptors, until a task ends
			}
		}
	}()
	return nil
}

func (k *keeper) run() {
	exited, told := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(exited, syscall.SIGCHLD)
	signal.Notify(told, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	tick := time.Tick(time.Second)
	for len(k.running) > 0 || k.node != nil && !k.quitting {
		select {
		case event := <-k.events:
			event()
		case <-exited:
			k.reap()
		case <-k.logs.Grown():
			k.report(Report{Logged: true})
		case <-told:
			k.quit()
		case <-tick:
			k.sync()
			if k.orphaned { // not at every exit, since it reads all of /proc
				k.killOrphans()
			}
			if k.evicted() {
				k.quit()
			}
		}
	}
}

// evicted reports whether the directory was deleted, or replaced by another.
func (k *keeper) evicted() bool {
	held, _ := k.lock.Stat()
	named, err := os.Stat(k.dir.lock())
	return errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(held, named)
}

// attach takes conn as the node, in place of any other.
func (k *keeper) attach(conn net.Conn) {
	if k.node != nil {
		k.node.Close()
	}
	node := frame.NewConn[Order, Report](conn)
	k.node = node
	inventory := &Inventory{Running: map[task.AttemptID]allocator.Resources{}, Ended: slices.Collect(maps.Values(k.journal.ends))}
	for id, p := range k.running {
		inventory.Running[id] = p.spec.Size
	}
	node.Send(Report{Inventory: inventory})
	go func() {
		for {
			order, err := node.Receive()
			k.events <- func() {
				switch {
				case k.node != node:
				case err != nil:
					node.Close()
					k.node = nil
					k.sync()
				default:
					k.obey(order)
				}
			}
			if err != nil {
				return
			}
		}
	}()
}

func (k *keeper) obey(order Order) {
	switch {
	case order.Start != nil:
		k.start(order.Start)
	case order.Stop != 0:
		k.stop(k.running[order.Stop], errors.New("it was told to stop"))
	case order.Forget != 0:
		delete(k.journal.ends, order.Forget)
	case order.Hold != nil:
		k.logs.Hold(order.Hold.Job, order.Hold.Offset)
	case order.Quit:
		k.quit()
	}
}

var errQuitting = errors.New("its node was shut down")

func (k *keeper) quit() {
	k.quitting = true
	for _, p := range k.running {
		k.stop(p, errQuitting)
	}
}

// record notes an attempt's end and tells the node.
func (k *keeper) record(end End) {
	delete(k.running, end.Exit.Attempt)
	if err := k.journal.add(end); err != nil {
		slog.Error("cannot record an exit", "err", err)
	}
	if k.report(Report{End: &end}); k.node == nil {
		k.sync()
	}
}

func (k *keeper) report(r Report) {
	if k.node != nil {
		k.node.Send(r)
	}
}

func (k *keeper) sync() {
	if err := k.journal.sync(); err != nil {
		slog.Error("cannot sync exits", "err", err)
	}
}
