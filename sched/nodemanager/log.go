package nodemanager

import (
	"context"
	"time"

	"bigc/consensus/peer"
	"bigc/sched/joblog"
	"bigc/sched/keeper"
)

func (m *Manager) readLog(ctx context.Context, _ peer.ID, req LogRequest) (joblog.Page, error) {
	timeout := time.After(req.Wait)
	for {
		grown := m.watchLogs(req)
		page, err := joblog.Read(m.Dir.Logs(), req.Job, req.Offset)
		if err != nil || len(page.Records) > 0 {
			m.watchLogs(req) // the keeper may have had no such log to hold a moment ago
			return page, err
		}
		select {
		case <-grown:
		case <-timeout:
			return page, nil
		case <-ctx.Done():
			return page, ctx.Err()
		}
	}
}

// watchLogs passes on a reader's hold, and returns a channel that closes when any log grows.
func (m *Manager) watchLogs(req LogRequest) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if req.Hold && m.keeper != nil {
		m.keeper.Send(keeper.Order{Hold: &keeper.Hold{Job: req.Job, Offset: req.Offset}})
	}
	return m.logged
}

func (m *Manager) announceLogs() {
	close(m.logged)
	m.logged = make(chan struct{})
}
