// Package job is the built-in batch framework, as the pure state machine of the
// RM's Raft group: jobs, their attempts, and a bounded history.
//
// It promises that a task has at most one attempt on record, and is counted as
// finished once. It does not choose nodes or run anything: the RM proposes
// launches, reports exits, and seals the output of a job that has a verdict.
package job

import (
	"cmp"
	"maps"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/sched/task"
)

// Machine implements state.Machine. What its methods return belongs to it, and
// may be read only while it is held still.
type Machine struct {
	counters counters
	jobs     map[task.JobID]*Job
	attempts map[task.AttemptID]Attempt
	dirty    state.Dirty

	// Indexes, rebuilt on loading.
	active  []task.JobID // not ended, in order of id
	decided []task.JobID // not ended but with a verdict, in order of id
	history []task.JobID // ended, in order of ending
	onNode  map[peer.ID]map[task.AttemptID]Attempt
}

type counters struct {
	Job     uint64 `cbor:"1,keyasint,omitempty"`
	Attempt uint64 `cbor:"2,keyasint,omitempty"`
	Rank    uint64 `cbor:"3,keyasint,omitempty"`
}

// A job loads before its spec and its attempts.
const (
	counterTable uint8 = 1 + iota
	jobTable
	specTable
	attemptTable
)

// NewMachine returns a machine with no jobs.
func NewMachine() *Machine {
	m := new(Machine)
	m.Reset()
	return m
}

// Job looks up a job.
func (m *Machine) Job(id task.JobID) (*Job, error) {
	if j := m.jobs[id]; j != nil {
		return j, nil
	}
	return nil, fault.NotFound.Errorf("there is no job %d: `bigc job ls` lists those running and the last %d that ended", id, maxHistory)
}

// Jobs returns all jobs, the oldest first.
func (m *Machine) Jobs() []*Job { return m.resolve(slices.Sorted(maps.Keys(m.jobs))) }

// ActiveAfter returns the jobs with a higher id that have not ended, the oldest first.
func (m *Machine) ActiveAfter(id task.JobID) []*Job {
	at, _ := slices.BinarySearch(m.active, id+1)
	return m.resolve(m.active[at:])
}

// Decided returns the jobs that have a verdict and have not ended.
func (m *Machine) Decided() []*Job { return m.resolve(m.decided) }

func (m *Machine) resolve(ids []task.JobID) []*Job {
	jobs := make([]*Job, len(ids))
	for i, id := range ids {
		jobs[i] = m.jobs[id]
	}
	return jobs
}

// Attempt looks up an attempt that has not ended.
func (m *Machine) Attempt(id task.AttemptID) (Attempt, bool) {
	a, ok := m.attempts[id]
	return a, ok
}

// Attempts returns all that have not ended, the oldest first.
func (m *Machine) Attempts() []Attempt { return inOrder(m.attempts) }

// AttemptsOn returns those of one node, the oldest first.
func (m *Machine) AttemptsOn(node peer.ID) []Attempt { return inOrder(m.onNode[node]) }

func inOrder(attempts map[task.AttemptID]Attempt) []Attempt {
	return slices.SortedFunc(maps.Values(attempts), func(a, b Attempt) int { return cmp.Compare(a.ID, b.ID) })
}

// Busy returns the nodes that have attempts.
func (m *Machine) Busy() []peer.ID { return slices.Sorted(maps.Keys(m.onNode)) }

func (m *Machine) addAttempt(a Attempt) {
	m.attempts[a.ID] = a
	if m.onNode[a.Node] == nil {
		m.onNode[a.Node] = map[task.AttemptID]Attempt{}
	}
	m.onNode[a.Node][a.ID] = a
}

func (m *Machine) removeAttempt(a Attempt) {
	delete(m.attempts, a.ID)
	if delete(m.onNode[a.Node], a.ID); len(m.onNode[a.Node]) == 0 {
		delete(m.onNode, a.Node)
	}
}

// Drain implements state.Machine.
func (m *Machine) Drain(limit int, put func(state.Key, []byte)) bool {
	return m.dirty.Drain(limit, put, func(key state.Key) []byte {
		switch key.Table {
		case counterTable:
			return state.Encode(m.counters)
		case jobTable:
			if j := m.jobs[task.JobID(key.ID)]; j != nil {
				return state.Encode(j)
			}
		case specTable:
			if j := m.jobs[task.JobID(key.ID)]; j != nil {
				return state.Encode(j.Spec)
			}
		case attemptTable:
			if a, ok := m.attempts[task.AttemptID(key.ID)]; ok {
				return state.Encode(a)
			}
		}
		return nil
	})
}

// Reset implements state.Machine.
func (m *Machine) Reset() {
	*m = Machine{
		jobs:     map[task.JobID]*Job{},
		attempts: map[task.AttemptID]Attempt{},
		onNode:   map[peer.ID]map[task.AttemptID]Attempt{},
	}
}

// Load implements state.Machine.
func (m *Machine) Load(key state.Key, value []byte) error {
	switch key.Table {
	case counterTable:
		return state.Decode(value, &m.counters)
	case jobTable:
		j := &Job{Logs: map[peer.ID]int64{}}
		m.jobs[task.JobID(key.ID)] = j
		return state.Decode(value, j)
	case specTable:
		j := m.jobs[task.JobID(key.ID)]
		if j == nil {
			return fault.Corrupt.Errorf("job %d has a spec and no record", key.ID)
		}
		return state.Decode(value, &j.Spec)
	case attemptTable:
		var a Attempt
		if err := state.Decode(value, &a); err != nil {
			return err
		}
		if m.jobs[a.Job] == nil {
			return fault.Corrupt.Errorf("attempt %d belongs to no job", key.ID)
		}
		m.addAttempt(a)
		return nil
	}
	return fault.Unsupported.Errorf("the RM's table %d was written by a later version of bigc", key.Table)
}

// Loaded implements state.Machine.
func (m *Machine) Loaded() error {
	for _, j := range m.Jobs() {
		switch id := j.ID; {
		case j.Spec == nil:
			return fault.Corrupt.Errorf("job %d has no spec", id)
		case j.Done():
			m.history = append(m.history, id)
		case j.Verdict != "":
			m.decided = append(m.decided, id)
			fallthrough
		default:
			m.active = append(m.active, id)
		}
	}
	slices.SortFunc(m.history, func(a, b task.JobID) int { return cmp.Compare(m.jobs[a].Rank, m.jobs[b].Rank) })
	return nil
}
