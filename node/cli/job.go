package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// Job groups the commands about jobs.
type Job struct {
	Ls     JobLs     `cmd:"" help:"List jobs."`
	Status JobStatus `cmd:"" help:"Show a job's progress and failures."`
	Logs   JobLogs   `cmd:"" help:"Print a job's stdout and stderr."`
	Kill   JobKill   `cmd:"" help:"End a job."`
}

// Help is shown by --help.
func (*Job) Help() string { return "Start a job with `bigc run`.\n\nExample:\n    bigc job ls" }

// JobLs lists jobs.
type JobLs struct{ Report }

// Help is shown by --help.
func (*JobLs) Help() string { return "Example:\n    bigc job ls --json" }

// Run prints one line for each job, the newest last.
func (c *JobLs) Run(ctx context.Context, env *Env) error {
	jobs, err := api.JobList.Call(ctx, env.Client, api.None{})
	if err != nil {
		return err
	}
	return c.Print(env, jobs, func(w io.Writer) {
		fmt.Fprintln(w, "ID\tOWNER\tSTATE\tSUCCEEDED\tTIME\tCOMMAND")
		for _, j := range jobs {
			fmt.Fprintf(w, "%d\t%s\t%s\t%d/%d\t%s\t%.80s\n",
				j.ID, Text(j.Owner), j.State, j.Tasks.Succeeded, j.Tasks.Total, elapsed(j), describeCommand(j.Command))
		}
	})
}

type jobID struct {
	ID uint64 `arg:"" help:"The job's id, as 'bigc job ls' shows it."`
}

// JobStatus describes one job.
type JobStatus struct {
	jobID
	Report
}

// Help is shown by --help.
func (*JobStatus) Help() string { return "Example:\n    bigc job status 7" }

// Run prints the job.
func (c *JobStatus) Run(ctx context.Context, env *Env) error {
	progress, err := api.JobWatch.Call(ctx, env.Client, api.JobWatchRequest{ID: c.ID})
	if err != nil {
		return err
	}
	j := progress.Job
	return c.Print(env, j, func(w io.Writer) {
		row := func(name, value string) {
			if value != "" {
				fmt.Fprintf(w, "%s\t%s\n", name, value)
			}
		}
		row("state", j.State)
		row("owner", Text(j.Owner))
		row("command", describeCommand(j.Command))
		row("input", Text(j.Input))
		row("output", Text(j.Output))
		row("each task", fmt.Sprintf("%g cpus, %s", j.CPUs, Size(j.Memory)))
		row("tasks", describeTasks(j.Tasks))
		row("submitted", j.Submitted.Local().Format(time.DateTime))
		row("time", elapsed(j).String())
		row("note", Text(j.Reason))
		for _, f := range j.Failures {
			row("failure", describeFailure(f))
		}
	})
}

// JobLogs prints a job's output.
type JobLogs struct {
	jobID
	Task   *int `placeholder:"N" help:"Print only this task's output, byte for byte."`
	Follow bool `short:"f" help:"Go on until the job ends."`
}

// Help is shown by --help.
func (*JobLogs) Help() string { return "Example:\n    bigc job logs 7 --task 0" }

// Run prints what the nodes have kept, and fails if that is not all.
func (c *JobLogs) Run(ctx context.Context, env *Env) error {
	progress, err := api.JobWatch.Call(ctx, env.Client, api.JobWatchRequest{ID: c.ID, ForLogs: true})
	if err != nil {
		return err
	}
	if total := progress.Job.Tasks.Total; c.Task != nil && (*c.Task < 0 || *c.Task >= total) {
		return fault.Invalid.Errorf("job %d has no task %d: they go from 0 to %d", c.ID, *c.Task, total-1)
	}
	f, patience := newFollower(env, c.ID), time.Duration(0)
	if f.printer.only = c.Task; c.Follow {
		patience = nodePatience
		if progress, err = f.follow(ctx); err != nil {
			return err
		}
	}
	if err := cmp.Or(f.finish(ctx, progress, patience), f.printer.lost); err != nil {
		return fmt.Errorf("job %d: %w", c.ID, err)
	}
	return nil
}

// JobKill ends a job.
type JobKill struct{ jobID }

// Help is shown by --help.
func (*JobKill) Help() string {
	return "Tasks get SIGTERM, and SIGKILL 3 seconds later.\n\nExample:\n    bigc job kill 7"
}

// Run returns once the job has ended.
func (c *JobKill) Run(ctx context.Context, env *Env) error {
	// With no node to talk to, say so at once instead of waiting for one.
	if _, err := api.JobWatch.Call(ctx, env.Client, api.JobWatchRequest{ID: c.ID}); err != nil {
		return err
	}
	return killJob(ctx, env, c.ID)
}

// killWait is how long to wait for a killed job's tasks. One on a node that is
// down takes until that node is lost.
const killWait = 10 * time.Second

func killJob(ctx context.Context, env *Env, id uint64) error {
	if _, err := persist(ctx, env, api.JobKill, api.JobRef{ID: id}, nodePatience); err != nil {
		return err
	}
	var progress api.JobProgress
	for deadline := time.Now().Add(killWait); !progress.Job.Done(); {
		if time.Now().After(deadline) {
			fmt.Fprintf(env.Stderr, "bigc: job %d is still stopping: %s\n", id, describeTasks(progress.Job.Tasks))
			return nil
		}
		var err error
		if progress, err = persist(ctx, env, api.JobWatch, api.JobWatchRequest{ID: id, Past: &progress.Milestone}, nodePatience); err != nil {
			return err
		}
	}
	return nil
}

func elapsed(j api.Job) time.Duration {
	if j.Done() {
		return max(j.Ended.Sub(j.Submitted), 0).Round(10 * time.Millisecond)
	}
	return max(time.Since(j.Submitted), 0).Round(time.Second)
}

func describeCommand(args []string) string {
	shown := make([]string, len(args))
	for i, arg := range args {
		if shown[i] = arg; arg == "" || strings.ContainsAny(arg, ` "'\`) || Text(arg) != arg {
			shown[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(shown, " ")
}

func describeTasks(t api.JobTasks) string {
	text := fmt.Sprintf("%d of %d tasks succeeded", t.Succeeded, t.Total)
	for _, part := range []struct {
		count int
		what  string
	}{{t.Failed, "failed"}, {t.Running, "running"}, {t.Pending, "waiting"}, {t.Reruns, "run again"}, {t.Local, "started beside their data"}} {
		if part.count > 0 {
			text += fmt.Sprintf(", %d %s", part.count, part.what)
		}
	}
	return text
}

func describeFailure(f api.JobFailure) string {
	return fmt.Sprintf("task %d on %s: %s", f.Task, f.Node, cmp.Or(Text(f.Reason), fmt.Sprint("exit status ", f.Status)))
}
