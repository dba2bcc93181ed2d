package job

import (
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/sched/task"
)

const (
	maxActive  = 10_000
	maxHistory = 1000
)

// Command is one entry of the log. Exactly one field is set.
type Command struct {
	Submit *Spec `cbor:"1,keyasint,omitempty"` // gives a task.JobID
	Kill   *Kill `cbor:"2,keyasint,omitempty"` // gives struct{}
	Step   *Step `cbor:"3,keyasint,omitempty"` // gives a Stepped
}

// Kill ends a job early. It does nothing to one that has a verdict.
type Kill struct {
	Job task.JobID   `cbor:"1,keyasint"`
	By  trust.Caller `cbor:"2,keyasint"`
}

// Step is one turn of the scheduler. Exits share a command with the launches
// that take their room, so that a slot turns over in one write to disk.
type Step struct {
	Exits    []task.Exit `cbor:"1,keyasint,omitempty"`
	Launches []Attempt   `cbor:"2,keyasint,omitempty"` // as yet without ids
	Seals    []Seal      `cbor:"3,keyasint,omitempty"`
}

// Seal ends a job that is drained. Its output directory, if it has one, has been
// put in its final form, or Error says why it cannot be.
type Seal struct {
	Job   task.JobID `cbor:"1,keyasint"`
	Error string     `cbor:"2,keyasint,omitempty"`
}

// Stepped is what came of a Step.
type Stepped struct {
	Launched []Attempt
	Declined []Attempt    // their job was decided meanwhile
	Requeued []Attempt    // ended, and their task waits again
	Ended    []task.JobID // no other command ends a job
}

// Apply implements state.Machine.
func (m *Machine) Apply(at state.Moment, data []byte) (any, error) {
	var cmd Command
	if err := state.Decode(data, &cmd); err != nil {
		return nil, err
	}
	switch {
	case cmd.Submit != nil:
		return m.submit(at, cmd.Submit)
	case cmd.Kill != nil:
		return struct{}{}, m.kill(cmd.Kill)
	case cmd.Step != nil:
		return m.step(at, cmd.Step), nil
	}
	return nil, fault.Unsupported.Errorf("the RM does not know this command")
}

func (m *Machine) submit(at state.Moment, spec *Spec) (task.JobID, error) {
	if err := spec.Check(); err != nil {
		return 0, err
	}
	if len(m.active) >= maxActive {
		return 0, fault.TooLarge.Errorf("%d jobs are queued or running, which is the limit: wait, or use --count for an array", maxActive)
	}
	m.counters.Job = at.Next(m.counters.Job)
	j := &Job{ID: task.JobID(m.counters.Job), Spec: spec, Submitted: at.Time, Pending: Spans{{0, spec.Count}}, Logs: map[peer.ID]int64{}}
	m.jobs[j.ID] = j
	m.active = append(m.active, j.ID)
	m.dirty.Mark(counterTable, 0)
	m.markWhole(j.ID)
	return j.ID, nil
}

func (m *Machine) kill(k *Kill) error {
	j, err := m.Job(k.Job)
	if err != nil {
		return err
	}
	if err := j.Permit(k.By, "kill"); err != nil {
		return err
	}
	if j.Verdict == "" {
		j.decide(Killed, "killed by "+k.By.User)
		m.changed(j)
	}
	return nil
}

func (m *Machine) step(at state.Moment, s *Step) (done Stepped) {
	for _, e := range s.Exits {
		a, ok := m.attempts[e.Attempt]
		if !ok {
			continue
		}
		m.removeAttempt(a)
		m.dirty.Mark(attemptTable, uint64(a.ID))
		j := m.jobs[a.Job]
		if j.exit(a, e) {
			done.Requeued = append(done.Requeued, a)
		}
		if m.changed(j); j.Drained() && j.Spec.Output == "" {
			done.Ended = append(done.Ended, m.end(at, j))
		}
	}
	for _, a := range s.Launches {
		if m.launch(at, &a) {
			done.Launched = append(done.Launched, a)
		} else {
			done.Declined = append(done.Declined, a)
		}
	}
	for _, seal := range s.Seals {
		if j := m.jobs[seal.Job]; j != nil && j.Drained() {
			if seal.Error != "" && j.Verdict == Succeeded {
				j.Verdict, j.Reason = Failed, seal.Error
			}
			done.Ended = append(done.Ended, m.end(at, j))
		}
	}
	return done
}

func (m *Machine) launch(at state.Moment, a *Attempt) bool {
	j := m.jobs[a.Job]
	if j == nil || !j.Pending.take(a.Index) {
		return false
	}
	m.counters.Attempt = at.Next(m.counters.Attempt)
	a.ID = task.AttemptID(m.counters.Attempt)
	m.addAttempt(*a)
	j.Running++
	if _, known := j.Logs[a.Node]; !known {
		j.Logs[a.Node] = 0
	}
	if len(j.Spec.Splits) > 0 && slices.Contains(j.Spec.Splits[a.Index].Holders, a.Node) {
		j.Local++
	}
	m.dirty.Mark(counterTable, 0)
	m.dirty.Mark(jobTable, uint64(j.ID))
	m.dirty.Mark(attemptTable, uint64(a.ID))
	return true
}

// changed follows a change to a job that has not ended.
func (m *Machine) changed(j *Job) {
	m.dirty.Mark(jobTable, uint64(j.ID))
	if j.Verdict == "" {
		return
	}
	if place, found := slices.BinarySearch(m.decided, j.ID); !found {
		m.decided = slices.Insert(m.decided, place, j.ID)
	}
}

func (m *Machine) end(at state.Moment, j *Job) task.JobID {
	m.counters.Rank++
	j.Rank, j.Ended = m.counters.Rank, at.Time
	slim := *j.Spec // a copy, since the scheduler may hold the spec
	slim.Files, slim.Splits = nil, nil
	j.Spec = &slim
	m.active, m.decided = without(m.active, j.ID), without(m.decided, j.ID)
	m.history = append(m.history, j.ID)
	m.dirty.Mark(counterTable, 0)
	m.markWhole(j.ID)
	for ; len(m.history) > maxHistory; m.history = m.history[1:] {
		delete(m.jobs, m.history[0])
		m.markWhole(m.history[0])
	}
	return j.ID
}

func (m *Machine) markWhole(id task.JobID) {
	m.dirty.Mark(jobTable, uint64(id))
	m.dirty.Mark(specTable, uint64(id))
}

func without(sorted []task.JobID, id task.JobID) []task.JobID {
	if at, found := slices.BinarySearch(sorted, id); found {
		return slices.Delete(sorted, at, at+1)
	}
	return sorted
}
