package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"bigc/consensus/fault"
	"bigc/sched/allocator"
	"bigc/sched/keeper"
	"bigc/sched/task"
)

// attempt is a task on this node, from its launch until the RM has its exit.
// All that is in this file runs with the manager locked.
type attempt struct {
	id      task.AttemptID
	size    allocator.Resources
	spec    *task.Spec // nil for one that was adopted, until the RM repeats its launch
	phase   phase
	end     keeper.End
	cancel  context.CancelFunc // ends its staging or committing
	stopped bool
	stray   bool // the RM does not want it, nor its exit
}

type phase int

const (
	staging    phase = iota // its input is being fetched
	running                 // the keeper has it
	ended                   // it succeeded, and the spec will say whether there is output
	committing              // its output is on its way to a file or a reader
	done
)

var errStopped = errors.New("it was stopped")

func (m *Manager) add(id task.AttemptID, size allocator.Resources) *attempt {
	a := &attempt{id: id, size: size, cancel: func() {}}
	m.attempts[id] = a
	return a
}

func (m *Manager) launch(spec *task.Spec) {
	if a := m.attempts[spec.Attempt]; a != nil {
		if a.spec = spec; a.phase == ended {
			m.conclude(a)
		}
		return
	}
	a := m.add(spec.Attempt, spec.Size)
	a.spec = spec
	as, env, err := m.account(spec.Owner)
	if err == nil {
		err = m.Dir.Room()
	}
	if err != nil {
		m.finish(a, task.Ended(a.id, task.Refused, fmt.Errorf("node %s refused it: %w", m.Transport.Self().IP, err)))
		return
	}
	start := &keeper.Start{Spec: *spec, As: as}
	start.Spec.Env = slices.Concat(m.Env, env, spec.Env)
	if spec.Input == nil && spec.Output == nil {
		m.start(a, start)
		return
	}
	m.transfer(a, m.stage, func() { m.start(a, start) })
}

func (m *Manager) start(a *attempt, start *keeper.Start) {
	if a.stopped {
		m.abandon(a, errStopped)
	} else if err := m.connect(); err != nil {
		m.abandon(a, err)
	} else {
		a.phase = running
		m.keeper.Send(keeper.Order{Start: start})
	}
}

func (m *Manager) stop(a *attempt) {
	a.stopped = true
	switch a.phase {
	case staging, committing:
		a.cancel()
	case running:
		m.keeper.Send(keeper.Order{Stop: a.id})
	case ended:
		m.conclude(a)
	case done:
	}
}

// exited takes the keeper's word that an attempt's process has ended.
func (m *Manager) exited(end keeper.End) {
	if a := m.attempts[end.Exit.Attempt]; a != nil && a.phase == running {
		a.phase, a.end = ended, end
		m.conclude(a)
	}
}

func (m *Manager) conclude(a *attempt) {
	switch exit, digest := a.end.Exit, a.end.Output; {
	case !exit.Succeeded():
		m.finish(a, exit)
	case a.stopped:
		m.abandon(a, errStopped)
	case a.spec == nil:
	case a.spec.Output != nil:
		a.phase = committing
		commit := func(ctx context.Context, spec *task.Spec) error { return m.commit(ctx, spec, digest) }
		m.transfer(a, commit, func() { m.finish(a, exit) })
	case m.unread(a.spec.Job, exit.LogEnd) != nil:
		a.phase = committing
		deliver := func(ctx context.Context, spec *task.Spec) error {
			m.awaitReader(ctx, spec.Job, exit.LogEnd)
			return nil
		}
		m.transfer(a, deliver, func() { m.finish(a, exit) })
	default:
		m.finish(a, exit)
	}
}

// transfer runs move without the lock, and then next with it. If move fails, so does the attempt.
func (m *Manager) transfer(a *attempt, move func(context.Context, *task.Spec) error, next func()) {
	ctx, cancel := context.WithCancel(context.Background())
	spec := a.spec
	a.cancel = cancel
	m.workers.Go(func() {
		defer cancel()
		err := move(ctx, spec)
		m.mu.Lock()
		defer m.mu.Unlock()
		switch {
		case m.closed:
		case err != nil:
			m.abandon(a, err)
		default:
			next()
		}
	})
}

// abandon ends an attempt through no fault of its command.
func (m *Manager) abandon(a *attempt, err error) {
	outcome := task.Lost
	if errors.Is(err, fault.Denied) || errors.Is(err, errGone) {
		outcome = task.Failed
	}
	exit := task.Ended(a.id, outcome, err)
	exit.LogEnd = a.end.Exit.LogEnd
	m.finish(a, exit)
}

func (m *Manager) finish(a *attempt, exit task.Exit) {
	a.phase, a.end.Exit = done, exit
	if !a.stray {
		m.report(Report{Exit: &exit})
	} else if m.forget(a); a.size != (allocator.Resources{}) {
		m.reportCapacity()
	}
}

func (m *Manager) forget(a *attempt) {
	delete(m.attempts, a.id)
	if m.keeper != nil {
		m.keeper.Send(keeper.Order{Forget: a.id})
	}
	if a.spec == nil || a.spec.Input != nil || a.spec.Output != nil {
		m.workers.Go(func() { _ = os.RemoveAll(m.Dir.SpoolOf(a.id)) })
	}
	if len(m.attempts) == 0 {
		m.idle.Reset(keeperLinger)
	}
}
