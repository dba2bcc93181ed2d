package job

import (
	"maps"
	"slices"

	"bigc/consensus/trust"
)

// Summary is a job as one caller may see it. It shares nothing that changes.
type Summary struct {
	Job     Job  `cbor:"1,keyasint"`
	Spec    Spec `cbor:"2,keyasint"`
	Pending int  `cbor:"3,keyasint,omitempty"`
}

// Summary describes the job to c. Others than its owner learn only its size and
// progress, since commands, paths and errors can hold secrets.
func (j *Job) Summary(c trust.Caller) Summary {
	s := Summary{Job: *j, Pending: j.Pending.Len(), Spec: Spec{Owner: j.Spec.Owner, Size: j.Spec.Size, Count: j.Spec.Count}}
	s.Job.Spec, s.Job.Pending, s.Job.Losses = nil, nil, nil
	s.Job.Logs, s.Job.Abandoned, s.Job.Failures = maps.Clone(j.Logs), slices.Clone(j.Abandoned), slices.Clone(j.Failures)
	if j.Permit(c, "see") == nil {
		s.Spec.Args, s.Spec.Input, s.Spec.Output = j.Spec.Args, j.Spec.Input, j.Spec.Output
	} else {
		s.Job.Reason, s.Job.Failures = "", nil
	}
	return s
}

const briefCommand = 512

// Brief leaves out what is long, so that all jobs fit in one list. A long command ends in "...".
func (s Summary) Brief() Summary {
	s.Job.Logs, s.Job.Abandoned, s.Job.Failures = nil, nil, s.Job.Failures[:min(len(s.Job.Failures), 1)]
	room := briefCommand
	for i, arg := range s.Spec.Args {
		if len(arg) > room {
			s.Spec.Args = append(slices.Clone(s.Spec.Args[:i]), arg[:max(room, 0)]+"...")
			break
		}
		room -= len(arg) + 1
	}
	return s
}
