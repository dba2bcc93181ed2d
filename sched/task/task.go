// Package task is the vocabulary that frameworks, the RM and the NodeManagers
// share: what to run, and how it ended. It does no I/O.
package task

import (
	"bigc/consensus/trust"
	"bigc/sched/allocator"
)

// JobID names a job. Ids rise, and are never used twice.
type JobID uint64

// AttemptID names one run of one task on one node. A task that runs again gets a new one.
type AttemptID uint64

// Spec is all that a node needs to run an attempt.
type Spec struct {
	Attempt AttemptID           `cbor:"1,keyasint"`
	Job     JobID               `cbor:"2,keyasint"`
	Index   int                 `cbor:"3,keyasint,omitempty"`
	Owner   trust.Caller        `cbor:"4,keyasint"`
	Size    allocator.Resources `cbor:"5,keyasint"`
	Args    []string            `cbor:"6,keyasint"`
	Env     []string            `cbor:"7,keyasint,omitempty"`
	Input   *Input              `cbor:"8,keyasint,omitempty"`
	Output  *Output             `cbor:"9,keyasint,omitempty"`
	// LogEnd is how far the job's log on this node is known to reach. The node
	// never writes below it, even if it has lost the log.
	LogEnd int64 `cbor:"10,keyasint,omitempty"`
}

// File is a file as it was when a job was submitted.
type File struct {
	Path string `cbor:"1,keyasint"`
	ID   uint64 `cbor:"2,keyasint"`
	Size int64  `cbor:"3,keyasint,omitempty"`
}

// Input is the lines of a file that begin in a range of its bytes.
type Input struct {
	File   File  `cbor:"1,keyasint"`
	Offset int64 `cbor:"2,keyasint,omitempty"`
	Length int64 `cbor:"3,keyasint,omitempty"`
}

// Output says where an attempt's stdout goes. It is written in the directory
// Drafts and renamed to Final, and of several attempts the first to rename wins.
type Output struct {
	Drafts string `cbor:"1,keyasint"`
	Final  string `cbor:"2,keyasint"`
}

// Outcome is the kind of end that an attempt met.
type Outcome uint8

// The numbers are stored.
const (
	Exited  Outcome = 0 // the command ended by itself, or is one that cannot be started
	Failed  Outcome = 1 // its input or output is unusable, and will be so again
	Lost    Outcome = 2 // something other than the task ended it, so it may run again
	Refused Outcome = 3 // this node would not start it, but another may
)

// Exit is how an attempt ended.
type Exit struct {
	Attempt AttemptID `cbor:"1,keyasint"`
	Outcome Outcome   `cbor:"2,keyasint,omitempty"`
	// Status is what a shell would report: 128 plus the signal for a command that
	// was killed, 127 for one not found, 126 for one that cannot be executed.
	Status int    `cbor:"3,keyasint,omitempty"`
	Reason string `cbor:"4,keyasint,omitempty"`
	// LogEnd is where the attempt's last words end in the job's log on its node.
	// It is 0 if the attempt wrote nothing.
	LogEnd int64 `cbor:"5,keyasint,omitempty"`
}

// Succeeded reports whether the task is done and needs no other attempt.
func (e Exit) Succeeded() bool { return e.Outcome == Exited && e.Status == 0 }

const maxReason = 1024

// Ended returns the exit of an attempt that err ended.
func Ended(id AttemptID, outcome Outcome, err error) Exit {
	reason := err.Error()
	return Exit{Attempt: id, Outcome: outcome, Reason: reason[:min(len(reason), maxReason)]}
}
