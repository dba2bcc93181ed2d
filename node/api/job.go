package api

import "time"

// The calls on jobs.
var (
	JobSubmit = Endpoint[JobSpec, JobRef]("/v1/job/submit")
	JobList   = Endpoint[None, []Job]("/v1/job/list")
	JobWatch  = Endpoint[JobWatchRequest, JobProgress]("/v1/job/watch")
	JobLog    = Endpoint[JobLogRequest, JobLogPage]("/v1/job/log")
	JobKill   = Endpoint[JobRef, None]("/v1/job/kill")
)

// JobSpec is a job to run.
type JobSpec struct {
	// Args is bytes, since JSON strings cannot hold every argument.
	Args   [][]byte `json:"args"`
	Count  int      `json:"count,omitempty"` // without Input
	Input  string   `json:"input,omitempty"`
	Output string   `json:"output,omitempty"`
	CPUs   float64  `json:"cpus"`
	Memory int64    `json:"memory"` // bytes
}

// JobRef names a job.
type JobRef struct {
	ID uint64 `json:"id"`
}

// Job is a job and its progress. Only its owner and superusers get its command,
// paths, reason and failures.
type Job struct {
	ID    uint64 `json:"id"`
	Owner string `json:"owner"`
	// State is queued, running, stopping, or at last succeeded, failed or killed.
	State     string       `json:"state"`
	Command   []string     `json:"command,omitempty"`
	Input     string       `json:"input,omitempty"`
	Output    string       `json:"output,omitempty"`
	CPUs      float64      `json:"cpus"`   // of each task
	Memory    int64        `json:"memory"` // of each task, in bytes
	Tasks     JobTasks     `json:"tasks"`
	Submitted time.Time    `json:"submitted"`
	Ended     time.Time    `json:"ended,omitzero"`
	Reason    string       `json:"reason,omitempty"`   // why it ended early, or its latest setback
	Failures  []JobFailure `json:"failures,omitempty"` // the first few, by index
}

// Done reports whether the job has ended.
func (j Job) Done() bool { return !j.Ended.IsZero() }

// JobTasks counts a job's tasks.
type JobTasks struct {
	Total     int `json:"total"`
	Pending   int `json:"pending"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Reruns    int `json:"reruns"` // attempts that were lost, and so made again
	Local     int `json:"local"`  // attempts on a node that held their input
}

// JobFailure is a task that failed.
type JobFailure struct {
	Task   int    `json:"task"`
	Node   string `json:"node"`
	Status int    `json:"status,omitempty"` // absent if it was not the command that failed
	Reason string `json:"reason,omitempty"`
}

// JobWatchRequest asks how a job stands.
type JobWatchRequest struct {
	ID uint64 `json:"id"`
	// Past, if set, waits a few seconds for the job's milestone to pass it.
	Past *int `json:"past,omitempty"`
	// ForLogs fails the call unless the caller may read the job's logs.
	ForLogs bool `json:"for_logs,omitempty"`
}

// JobProgress is a job, with what it takes to follow its output.
type JobProgress struct {
	Job Job `json:"job"`
	// Milestone rises when Logs or Abandoned gains an entry, and when the job ends.
	Milestone int         `json:"milestone"`
	Logs      []JobLogEnd `json:"logs"`
	Abandoned []uint64    `json:"abandoned,omitempty"` // attempts whose output is void
}

// JobLogEnd is a node that a job ran on.
type JobLogEnd struct {
	Node string `json:"node"` // its id
	Addr string `json:"addr"`
	End  int64  `json:"end"` // how far the output of ended attempts reaches in its log
}

// JobLogRequest reads a job's log on one node.
type JobLogRequest struct {
	ID     uint64 `json:"id"`
	Node   string `json:"node"`
	Offset int64  `json:"offset"`
	Wait   bool   `json:"wait,omitempty"` // a few seconds, if there is nothing yet
	Hold   bool   `json:"hold,omitempty"` // slow the job down, rather than drop unread output
}

// JobLogPage is a run of records.
type JobLogPage struct {
	Missed  int64          `json:"missed,omitempty"` // bytes before them that are no longer kept
	Records []JobLogRecord `json:"records"`
	Next    int64          `json:"next"`
}

// JobLogRecord is a piece of one attempt's output. One without data marks its end.
type JobLogRecord struct {
	Attempt uint64 `json:"attempt"`
	Task    int    `json:"task"`
	Stderr  bool   `json:"stderr,omitempty"`
	Data    []byte `json:"data,omitempty"`
}
