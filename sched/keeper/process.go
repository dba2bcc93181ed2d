package keeper

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bigc/sched/task"
)

// stopGrace is how long a task has between SIGTERM and SIGKILL.
const stopGrace = 3 * time.Second

// process is a task that has started, until its end is recorded. It leads a
// session, and so a process group, of its own.
type process struct {
	spec    task.Spec
	pid     int
	streams *streams
	stopped error         // why, if the keeper ended it
	hurry   chan struct{} // closed with stopped
}

// start runs an attempt once, however often it is asked to.
func (k *keeper) start(s *Start) {
	id := s.Spec.Attempt
	if end, ended := k.journal.ends[id]; ended {
		k.report(Report{End: &end})
		return
	}
	if k.running[id] != nil {
		return
	}
	if k.quitting {
		k.record(End{Exit: task.Ended(id, task.Lost, errQuitting)})
		return
	}
	p := &process{spec: s.Spec, hurry: make(chan struct{})}
	if err := k.launch(p, s.As); err != nil {
		k.dir.removeSandbox(id)
		exit := task.Ended(id, task.Lost, fmt.Errorf("start it: %w", err))
		if bad, ok := errors.AsType[*commandError](err); ok {
			exit = task.Ended(id, task.Exited, bad)
			exit.Status = bad.status()
		}
		k.record(End{Exit: exit})
		return
	}
	k.running[id], k.children[p.pid] = p, p
	p.streams.pump(k.logs.Writer(&p.spec, p.hurry), func(err error) {
		k.events <- func() { k.stop(p, err) }
	})
}

func (k *keeper) launch(p *process, as *Account) error {
	path := k.dir.sandbox(p.spec.Attempt)
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	sandbox, err := os.Open(path)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	if p.streams, err = openStreams(k.dir, &p.spec); err != nil {
		return err
	}
	defer closeAll(p.streams.theirs[:]...)
	if p.pid, err = execute(&p.spec, as, sandbox, p.streams.theirs); err != nil {
		p.streams.close()
	}
	return err
}

// stop ends a task, gently at first.
func (k *keeper) stop(p *process, why error) {
	if p == nil || p.stopped != nil {
		return
	}
	p.stopped = why
	close(p.hurry)
	k.signal(p, syscall.SIGTERM)
	time.AfterFunc(stopGrace, func() {
		k.events <- func() { k.signal(p, syscall.SIGKILL) }
	})
}

// signal does nothing once p is reaped, since its pid may be another's by then.
func (k *keeper) signal(p *process, sig syscall.Signal) {
	if k.children[p.pid] == p {
		_ = syscall.Kill(-p.pid, sig)
	}
}

// reap collects every child that has exited: tasks, and what they orphaned.
func (k *keeper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err != nil || pid == 0 {
			return
		}
		k.orphaned = true
		if p := k.children[pid]; p != nil {
			k.endedSessions[pid] = true
			k.signal(p, syscall.SIGKILL) // what is left of its group
			delete(k.children, pid)
			go k.finish(p, exitOf(p, status))
		}
	}
}

// finish waits for the last of a task's output, and clears up after it.
func (k *keeper) finish(p *process, exit task.Exit) {
	logEnd, digest, err := p.streams.finish()
	if err != nil {
		exit = task.Ended(exit.Attempt, task.Lost, err)
	}
	exit.LogEnd = logEnd
	// Freeing disk blocks can take longer than a short task, so its room does not
	// wait for that, unless the sweeping falls behind.
	k.sweepers <- struct{}{}
	k.events <- func() {
		k.record(End{Exit: exit, Output: digest})
		go func() {
			k.dir.removeSandbox(exit.Attempt)
			<-k.sweepers
		}()
	}
}

func exitOf(p *process, status syscall.WaitStatus) task.Exit {
	id := p.spec.Attempt
	switch {
	case p.stopped != nil: // even if it caught the signal and exited with 0, its work is not done
		return task.Ended(id, task.Lost, p.stopped)
	case status.Signaled():
		return task.Exit{Attempt: id, Status: 128 + int(status.Signal()), Reason: "killed by " + unix.SignalName(status.Signal())}
	}
	return task.Exit{Attempt: id, Status: status.ExitStatus()}
}

func (d Dir) removeSandbox(id task.AttemptID) {
	if err := removeTree(d.sandbox(id)); err != nil {
		slog.Warn("cannot remove a sandbox", "err", err)
	}
}
