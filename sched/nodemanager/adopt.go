package nodemanager

import (
	"log/slog"
	"time"

	"bigc/sched/allocator"
	"bigc/sched/keeper"
	"bigc/sched/task"
)

// keeperLinger is how long a keeper stays after the last task, for the next.
const keeperLinger = 30 * time.Second

// connect makes sure of a keeper, and adopts what a new connection finds there.
func (m *Manager) connect() error {
	if m.keeper != nil {
		return nil
	}
	conn, inventory, err := keeper.Connect(m.Dir, m.Keeper)
	if err != nil {
		m.adopt(new(keeper.Inventory))
		return err
	}
	m.keeper = conn
	m.workers.Go(func() { m.listen(conn) })
	m.adopt(inventory)
	m.announceLogs()
	return nil
}

func (m *Manager) adopt(inventory *keeper.Inventory) {
	know := func(id task.AttemptID, size allocator.Resources) *attempt {
		if m.attempts[id] == nil {
			a := m.add(id, size)
			a.phase, a.stray, a.stopped = running, m.reconciled, m.reconciled
		}
		return m.attempts[id]
	}
	for _, end := range inventory.Ended {
		know(end.Exit.Attempt, allocator.Resources{})
		m.exited(end)
	}
	for id, size := range inventory.Running {
		if a := know(id, size); a.stopped {
			m.stop(a)
		}
	}
	for id, a := range m.attempts {
		if _, alive := inventory.Running[id]; a.phase == running && !alive {
			m.abandon(a, keeper.ErrDied)
		}
	}
}

func (m *Manager) listen(conn *keeper.Conn) {
	for {
		report, err := conn.Receive()
		if !m.hear(conn, report, err) {
			return
		}
	}
}

// hear handles the keeper's next report, and says whether more can follow.
func (m *Manager) hear(conn *keeper.Conn, report keeper.Report, err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.keeper != conn:
		return false
	case err != nil:
		// Another keeper clears up after this one, and settles its attempts.
		if m.dropKeeper(); len(m.attempts) > 0 {
			if err := m.connect(); err != nil {
				slog.Error("cannot replace the keeper", "err", err)
			}
		}
		return false
	case report.End != nil:
		m.exited(*report.End)
	case report.Logged:
		m.announceLogs()
	}
	return true
}

// releaseKeeper hangs up on a keeper that has nothing to keep, which then exits.
func (m *Manager) releaseKeeper() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.attempts) == 0 {
		m.dropKeeper()
	}
}

func (m *Manager) dropKeeper() {
	if m.keeper != nil {
		m.keeper.Close()
		m.keeper = nil
	}
}
