package nodemanager

import (
	"context"
	"time"

	"bigc/consensus/peer"
	"bigc/sched/joblog"
	"bigc/sched/keeper"
	"bigc/sched/task"
)

// readerWait is how long a reader may pause between calls and still be waited for.
const readerWait = time.Second

// reader is someone who must miss none of a job's output. A task counts as done
// only once they have its last words, so that if this node dies first the task
// runs again, instead of its output being lost.
type reader struct {
	offset int64
	calls  int           // under way, or ended within readerWait
	moved  chan struct{} // closes when offset changes
}

func (m *Manager) readLog(ctx context.Context, _ peer.ID, req LogRequest) (joblog.Page, error) {
	if req.Hold {
		defer m.noteReader(req)()
	}
	timeout := time.After(req.Wait)
	for {
		grown := m.watchLogs(req)
		page, err := joblog.Read(m.Dir.Logs(), req.Job, req.Offset)
		if err != nil || len(page.Records) > 0 {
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

// noteReader takes a call as word that all before its offset has arrived.
func (m *Manager) noteReader(req LogRequest) (answered func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.readers[req.Job]
	if r == nil {
		r = new(reader)
		m.readers[req.Job] = r
	} else {
		close(r.moved)
	}
	r.offset, r.calls, r.moved = req.Offset, r.calls+1, make(chan struct{})
	return func() {
		time.AfterFunc(readerWait, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			if r.calls--; r.calls == 0 {
				delete(m.readers, req.Job)
			}
		})
	}
}

// unread returns a channel to wait on if a job's reader has yet to reach end, and otherwise nil.
func (m *Manager) unread(job task.JobID, end int64) <-chan struct{} {
	if r := m.readers[job]; r != nil && r.offset < end {
		return r.moved
	}
	return nil
}

func (m *Manager) awaitReader(ctx context.Context, job task.JobID, end int64) {
	ctx, cancel := context.WithTimeout(ctx, readerWait)
	defer cancel()
	for ctx.Err() == nil {
		m.mu.Lock()
		moved := m.unread(job, end)
		m.mu.Unlock()
		if moved == nil {
			return
		}
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
}
