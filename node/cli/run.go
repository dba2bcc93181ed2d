package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// Run runs a job and waits for it.
type Run struct {
	Count   *int      `xor:"tasks" placeholder:"N" help:"Run N tasks, with BIGC_TASK_INDEX from 0."`
	Input   filePath  `xor:"tasks" placeholder:"PATH" help:"Run a task for each block of this file, or of this directory's files, with its lines on stdin."`
	Output  filePath  `placeholder:"DIR" help:"Store each task's stdout in this new directory."`
	CPUs    float64   `name:"cpus" default:"1" placeholder:"N" help:"CPUs to reserve for each task. Default: 1."`
	Mem     Size      `default:"128M" placeholder:"SIZE" help:"Memory to reserve for each task. Default: 128M."`
	Command arguments `arg:"" passthrough:"partial" help:"The program and its arguments, which no shell reads."`
}

// Help is shown by --help.
func (*Run) Help() string {
	return `Streams the job's output, and exits with its status. Ctrl-C ends the job.

Examples:
    bigc run -- uname -a
    bigc run --count 10 -- sh -c 'echo task $BIGC_TASK_INDEX'
    bigc run --input /logs --output /errors -- awk /ERROR/`
}

// Run submits the job and follows it. If it has to stop following, it ends the job.
func (c *Run) Run(ctx context.Context, env *Env) error {
	if math.IsNaN(c.CPUs) || math.IsInf(c.CPUs, 0) {
		return fault.Invalid.Errorf("--cpus must be a positive number")
	}
	spec := api.JobSpec{Args: c.Command, Input: string(c.Input), Output: string(c.Output), CPUs: c.CPUs, Memory: int64(c.Mem)}
	if c.Input == "" {
		spec.Count = *cmp.Or(c.Count, new(1))
	}
	// A closed pipe or terminal must not end this process before it has ended the job.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := untilHangUp(ctx)
	defer stop()
	// Not even Ctrl-C cuts this short, or the job could run with its id unknown.
	job, err := api.JobSubmit.Call(context.WithoutCancel(ctx), env.Client, spec)
	if err != nil {
		return err
	}
	f := newFollower(env, job.ID)
	f.hold = true
	patience := nodePatience
	if c.Output != "" { // the result is stored, and only stderr is at stake
		patience = 0
	}
	// Nothing interrupts a write to a full pipe, so Ctrl-C does not wait for the follower.
	var progress api.JobProgress
	followed := make(chan error, 1)
	go func() {
		var err error
		if progress, err = f.follow(ctx); err == nil {
			err = f.finish(ctx, progress, patience)
		}
		followed <- err
	}()
	select {
	case err = <-followed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return abandon(ctx, env, job.ID, err)
	}
	return conclude(f.printer, progress.Job)
}

// abandon ends a job whose output has nowhere to go.
func abandon(ctx context.Context, env *Env, id uint64, why error) error {
	interrupted := ctx.Err() != nil
	if !interrupted && fault.Passing(why) {
		return fmt.Errorf("lost touch with job %d, which may still be running (see `bigc job status %d`): %w", id, id, why)
	}
	if err := killJob(context.WithoutCancel(ctx), env, id); errors.Is(err, fault.NotFound) {
		return fmt.Errorf("the cluster no longer knows job %d, and runs none of its tasks: "+
			"it ended long ago or the cluster was restored, so check its results or run it again", id)
	} else if err != nil {
		return fmt.Errorf("job %d may still be running (end it with `bigc job kill %d`): %w", id, id, err)
	}
	switch {
	case interrupted:
		return ExitStatus(128 + syscall.SIGINT)
	case errors.Is(why, syscall.EPIPE):
		return ExitStatus(128 + syscall.SIGPIPE)
	}
	return why
}

// conclude says what went wrong, if anything did, and returns the exit status.
func conclude(p *printer, job api.Job) error {
	if p.lost != nil && job.Output != "" {
		p.note("job %d: some of its stderr is missing, which does not affect %s", job.ID, Text(job.Output))
	} else if p.lost != nil {
		p.note("job %d: %s", job.ID, Text(p.lost.Error()))
	}
	// With one task whose output was shown, a bare status speaks for itself.
	explain := job.Tasks.Total > 1 || job.Output != ""
	for _, f := range slices.CompactFunc(slices.Clone(job.Failures), sameCause) {
		if explain {
			p.note("%s", describeFailure(f))
		} else if f.Reason != "" {
			p.note("%s", Text(f.Reason))
		}
	}
	switch {
	case job.State == "killed":
		p.note("job %d was %s", job.ID, Text(job.Reason))
		return ExitStatus(128 + syscall.SIGTERM)
	case len(job.Failures) > 0:
		if job.Output != "" {
			p.note("job %d failed: %s; %s is incomplete, so remove it before you run the job again", job.ID, describeTasks(job.Tasks), Text(job.Output))
		} else if explain {
			p.note("job %d failed: %s; `bigc job status %[1]d` has more", job.ID, describeTasks(job.Tasks))
		}
		return ExitStatus(cmp.Or(job.Failures[0].Status, 1))
	case job.State != "succeeded":
		return fmt.Errorf("job %d failed: %s", job.ID, job.Reason)
	case p.lost != nil && job.Output == "":
		return ExitStatus(1)
	}
	return nil
}

func sameCause(a, b api.JobFailure) bool { return a.Status == b.Status && a.Reason == b.Reason }

// verbatim is an argument byte for byte. Kong's own strings are made valid UTF-8.
type verbatim string

// Decode implements kong.MapperValue.
func (v *verbatim) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("value")
	*v = verbatim(token.String())
	return err
}

// arguments is the rest of the command line, byte for byte.
type arguments [][]byte

// Decode implements kong.MapperValue.
func (a *arguments) Decode(ctx *kong.DecodeContext) error {
	for !ctx.Scan.Peek().IsEOL() {
		*a = append(*a, fmt.Append(nil, ctx.Scan.Pop().Value))
	}
	if len(*a) > 0 && string((*a)[0]) == "--" {
		*a = (*a)[1:]
	}
	return nil
}
