package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/sched/task"
)

const (
	maxAttempts  = 4    // of one task, when it is not the task that fails
	maxFailures  = 20   // described in a job; the rest are only counted
	maxAbandoned = 1024 // remembered in a job
)

// Job is a command and the progress of its tasks. Tasks that wait or have
// succeeded have no record of their own.
type Job struct {
	ID        task.JobID `cbor:"1,keyasint"`
	Spec      *Spec      `cbor:"-"` // stored apart, as it is large and does not change
	Submitted time.Time  `cbor:"2,keyasint"`
	Ended     time.Time  `cbor:"3,keyasint,omitzero"`
	// Verdict is set once no more tasks will start. The job ends when its attempts
	// have, and its output is sealed.
	Verdict State `cbor:"4,keyasint,omitempty"`
	// Rank is the job's place in the order of ending, and 0 until then.
	Rank uint64 `cbor:"5,keyasint,omitempty"`
	// Reason is why the job was ended early, or else its latest setback.
	Reason string `cbor:"6,keyasint,omitempty"`

	Pending   Spans       `cbor:"7,keyasint,omitempty"`
	Running   int         `cbor:"8,keyasint,omitempty"`
	Succeeded int         `cbor:"9,keyasint,omitempty"`
	Failed    int         `cbor:"10,keyasint,omitempty"`
	Failures  []Failure   `cbor:"11,keyasint,omitempty"` // those with the lowest indexes, in order
	Losses    map[int]int `cbor:"12,keyasint,omitempty"` // lost attempts of each unfinished task
	Reruns    int         `cbor:"13,keyasint,omitempty"`
	// Abandoned is the latest attempts that were run again, whose output is void.
	Abandoned []task.AttemptID `cbor:"14,keyasint,omitempty"`
	// Logs has each node that the job was launched on, and how far its log there
	// is known to reach.
	Logs map[peer.ID]int64 `cbor:"15,keyasint,omitempty"`
	// Local counts the attempts launched on a node that held their input.
	Local int `cbor:"16,keyasint,omitempty"`
}

// State is how far a job has come. Its text is stored.
type State string

// The states of a job. The last three are final, and are the verdicts.
const (
	Queued    State = "queued"
	Running   State = "running"
	Stopping  State = "stopping"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Killed    State = "killed"
)

// Attempt is a task that has been launched and has not been heard to end.
type Attempt struct {
	ID    task.AttemptID `cbor:"1,keyasint,omitempty"`
	Job   task.JobID     `cbor:"2,keyasint"`
	Index int            `cbor:"3,keyasint,omitempty"`
	Node  peer.ID        `cbor:"4,keyasint"`
}

// Failure is a task that failed for good.
type Failure struct {
	Index  int     `cbor:"1,keyasint,omitempty"`
	Node   peer.ID `cbor:"2,keyasint"`
	Status int     `cbor:"3,keyasint,omitempty"` // 0 if it was not the command that failed
	Reason string  `cbor:"4,keyasint,omitempty"`
}

// Done reports whether the job has ended.
func (j *Job) Done() bool { return j.Rank != 0 }

// Drained reports whether the job has a verdict and no attempts, and is yet to end.
func (j *Job) Drained() bool { return j.Verdict != "" && j.Running == 0 && !j.Done() }

// State returns how far the job has come.
func (j *Job) State() State {
	switch {
	case j.Done():
		return j.Verdict
	case j.Verdict == Failed || j.Verdict == Killed:
		return Stopping
	case j.Running+j.Succeeded+j.Failed > 0:
		return Running
	}
	return Queued
}

// Milestone rises with each change that someone following the job must act on:
// a new node to read from, an abandoned attempt, the end.
func (j *Job) Milestone() int { return len(j.Logs) + j.Reruns + int(min(j.Rank, 1)) }

// Permit refuses the named action to all but the owner and superusers.
func (j *Job) Permit(c trust.Caller, action string) error {
	if c.Super || c.User == j.Spec.Owner.User {
		return nil
	}
	return fault.Denied.Errorf("%s may not %s job %d: only its owner, %s, or a superuser may", c.User, action, j.ID, j.Spec.Owner.User)
}

// exit accounts for the end of an attempt, and reports whether its task is to run again.
func (j *Job) exit(a Attempt, e task.Exit) (again bool) {
	j.Running--
	j.Logs[a.Node] = max(j.Logs[a.Node], e.LogEnd)
	switch {
	case e.Succeeded():
		j.Succeeded++
	case j.Verdict != "":
	case e.Outcome == task.Refused:
		again = true
	case e.Outcome == task.Lost && j.Losses[a.Index]+1 < maxAttempts:
		j.abandon(a)
		again = true
	case e.Outcome == task.Lost:
		j.fail(Failure{Index: a.Index, Node: a.Node, Reason: fmt.Sprintf("gave up after %d attempts: %s", maxAttempts, e.Reason)})
	default:
		j.fail(Failure{Index: a.Index, Node: a.Node, Status: e.Status, Reason: e.Reason})
	}
	if again {
		j.Pending.add(a.Index)
		j.Reason = fmt.Sprintf("task %d: %s", a.Index, e.Reason)
		return true
	}
	delete(j.Losses, a.Index)
	switch {
	case j.Succeeded == j.Spec.Count:
		j.decide(Succeeded, "")
	case j.Succeeded+j.Failed == j.Spec.Count:
		j.decide(Failed, "")
	case j.Failed > 0 && j.Spec.Output != "": // the output can no longer be whole
		j.decide(Failed, "")
	}
	return false
}

func (j *Job) abandon(a Attempt) {
	if j.Losses == nil {
		j.Losses = map[int]int{}
	}
	j.Losses[a.Index]++
	j.Reruns++
	j.Abandoned = append(j.Abandoned, a.ID)
	j.Abandoned = j.Abandoned[max(0, len(j.Abandoned)-maxAbandoned):]
}

func (j *Job) fail(f Failure) {
	j.Failed++
	at, _ := slices.BinarySearchFunc(j.Failures, f, func(a, b Failure) int { return cmp.Compare(a.Index, b.Index) })
	j.Failures = slices.Insert(j.Failures, at, f)
	j.Failures = j.Failures[:min(len(j.Failures), maxFailures)]
}

// decide gives the job its verdict, unless it has one.
func (j *Job) decide(verdict State, reason string) {
	if j.Verdict == "" {
		j.Verdict, j.Pending, j.Losses = verdict, nil, nil
		j.Reason = cmp.Or(reason, j.Reason)
	}
}
