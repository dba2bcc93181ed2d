package job

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/sched/allocator"
	"bigc/sched/task"
)

// The limits of one job.
const (
	MaxTasks   = 10_000_000
	MaxSplits  = 100_000
	maxCommand = 256 << 10
	maxPaths   = 4 << 20 // bytes in the names of all input files
)

var smallestTask = allocator.Resources{MilliCPUs: 10, Memory: 1 << 20}

// Spec is what was submitted. It never changes, but a job that ends drops Files and Splits.
type Spec struct {
	Owner trust.Caller        `cbor:"1,keyasint"`
	Args  []string            `cbor:"2,keyasint"`
	Size  allocator.Resources `cbor:"3,keyasint"` // of each task
	Count int                 `cbor:"4,keyasint"`

	// A job with an Input has one task for each split.
	Input  string      `cbor:"5,keyasint,omitempty"`
	Files  []task.File `cbor:"6,keyasint,omitempty"`
	Splits []Split     `cbor:"7,keyasint,omitempty"`

	// Output is the directory of the parts. They are written in Drafts, which is
	// this job's alone: once it is deleted, no attempt can commit any more.
	Output string `cbor:"8,keyasint,omitempty"`
	Drafts string `cbor:"9,keyasint,omitempty"`
}

// Split is one block of one of the input files.
type Split struct {
	File    int       `cbor:"1,keyasint,omitempty"`
	Offset  int64     `cbor:"2,keyasint,omitempty"`
	Length  int64     `cbor:"3,keyasint,omitempty"`
	Holders []peer.ID `cbor:"4,keyasint,omitempty"`
}

// Check refuses a spec that is malformed or past a limit.
func (s *Spec) Check() error {
	if len(s.Args) == 0 || s.Args[0] == "" {
		return fault.Invalid.Errorf("the job has no command: give one after --")
	}
	length := 0
	for _, arg := range s.Args {
		if strings.ContainsRune(arg, 0) {
			return fault.Invalid.Errorf("an argument holds a NUL byte, which no program can receive")
		}
		length += len(arg) + 1
	}
	switch {
	case length > maxCommand:
		return fault.TooLarge.Errorf("the command has %d bytes, and the limit is %d: pass the data in a file", length, maxCommand)
	case s.Count < 1 || s.Count > MaxTasks:
		return fault.Invalid.Errorf("a job has from 1 to %d tasks, not %d", MaxTasks, s.Count)
	case !s.Size.Covers(smallestTask):
		return fault.Invalid.Errorf("a task needs at least %v, not %v", smallestTask, s.Size)
	}
	return s.checkInput()
}

func (s *Spec) checkInput() error {
	names := 0
	for _, f := range s.Files {
		names += len(f.Path)
	}
	if len(s.Splits) > MaxSplits || names > maxPaths {
		return ErrInputTooLarge
	}
	if len(s.Splits) != 0 && len(s.Splits) != s.Count {
		return fault.Invalid.Errorf("the job has %d tasks for %d blocks", s.Count, len(s.Splits))
	}
	for _, split := range s.Splits {
		if split.File < 0 || split.File >= len(s.Files) {
			return fault.Invalid.Errorf("a block belongs to no input file")
		}
	}
	return nil
}

// ErrInputTooLarge refuses an input of more blocks or files than one job takes.
var ErrInputTooLarge = fault.TooLarge.Errorf(
	"the input has more than %d blocks or %d MiB of file names: use larger blocks and files, or several jobs", MaxSplits, maxPaths>>20)

// Task returns what a node is told to run for an attempt of this job.
func (j *Job) Task(a Attempt) task.Spec {
	s := j.Spec
	t := task.Spec{
		Attempt: a.ID, Job: j.ID, Index: a.Index, Owner: s.Owner, Size: s.Size, Args: s.Args, LogEnd: j.Logs[a.Node],
		Env: []string{
			"BIGC_JOB_ID=" + strconv.FormatUint(uint64(j.ID), 10),
			"BIGC_TASK_INDEX=" + strconv.Itoa(a.Index),
			"BIGC_TASK_COUNT=" + strconv.Itoa(s.Count),
		},
	}
	if len(s.Splits) > 0 {
		split := s.Splits[a.Index]
		t.Input = &task.Input{File: s.Files[split.File], Offset: split.Offset, Length: split.Length}
		t.Env = append(t.Env, "BIGC_INPUT_FILE="+t.Input.File.Path)
	}
	if s.Output != "" {
		t.Output = &task.Output{Drafts: s.Drafts, Final: path.Join(s.Output, s.Part(a.Index))}
	}
	return t
}

// Part names a task's file in Output. All names have one width, so that they sort in the order of the input.
func (s *Spec) Part(index int) string {
	return fmt.Sprintf("part-%0*d", max(5, len(strconv.Itoa(s.Count-1))), index)
}
