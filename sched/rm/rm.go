// Package rm is the ResourceManager: the role that leads the jobs' Raft group,
// gives the allocator's offers to the batch framework, and tells NodeManagers
// what to run.
//
// A launch is committed before it is sent, and an exit before its node may
// forget it. So a new leader needs only the log, and a link to each node, to
// carry on. A task runs again when its node is lost, never because the RM moved.
package rm

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/sched/job"
	"bigc/sched/task"
)

// RM is one node's part in the role. Its methods reach the leader from any node.
type RM struct {
	group     *group.Group
	jobs      *job.Machine
	transport *peer.Transport
	files     *client.Client
}

var (
	submitJob = group.Write[*job.Spec, task.JobID]("rm.submit")
	killJob   = group.Write[task.JobID, struct{}]("rm.kill")
	watchJob  = group.Query[watchRequest, job.Summary]("rm.watch")
	listJobs  = group.Query[struct{}, []job.Summary]("rm.list")
	permitLog = group.Query[task.JobID, struct{}]("rm.permit-log")
)

type watchRequest struct {
	Job  task.JobID `cbor:"1,keyasint"`
	Past *int       `cbor:"2,keyasint,omitempty"` // wait for the job to pass this milestone
}

// pollWait is the longest that a call waits for news before it answers without.
const pollWait = 5 * time.Second

// New serves the role's calls on g, whose machine is jobs.
func New(g *group.Group, jobs *job.Machine, t *peer.Transport, files *client.Client) *RM {
	rm := &RM{group: g, jobs: jobs, transport: t, files: files}
	submitJob.Serve(g, func(_ context.Context, c group.Call, spec *job.Spec) ([]byte, error) {
		owned := *spec
		owned.Owner = c.Caller
		return state.Encode(job.Command{Submit: &owned}), owned.Check()
	})
	killJob.Serve(g, func(_ context.Context, c group.Call, id task.JobID) ([]byte, error) {
		return state.Encode(job.Command{Kill: &job.Kill{Job: id, By: c.Caller}}), nil
	})
	watchJob.Serve(g, rm.watch)
	listJobs.Serve(g, rm.list)
	permitLog.Serve(g, func(ctx context.Context, c group.Call, id task.JobID) (struct{}, error) {
		return struct{}{}, rm.look(ctx, id, func(j *job.Job) error { return j.Permit(c.Caller, "read the logs of") })
	})
	return rm
}

// Run schedules whenever this node leads the group, until ctx ends.
func (rm *RM) Run(ctx context.Context) {
	rm.group.Lead(ctx, func(ctx context.Context, reign *group.Reign) {
		for ctx.Err() == nil {
			if err := schedule(ctx, rm, reign); ctx.Err() == nil && !errors.Is(err, fault.NotLeader) {
				slog.Error("the scheduler starts again", "err", err)
			}
			peer.Pause(ctx, time.Second)
		}
	})
}

// Kill starts to end a job. One that has ended stays as it is.
func (rm *RM) Kill(ctx context.Context, c trust.Caller, id task.JobID) error {
	_, err := killJob.Do(ctx, rm.group, c, id)
	return err
}

// Status describes a job. Given a milestone, it first waits a few seconds for the job to pass it.
func (rm *RM) Status(ctx context.Context, c trust.Caller, id task.JobID, past *int) (job.Summary, error) {
	return watchJob.Do(ctx, rm.group, c, watchRequest{Job: id, Past: past})
}

// List describes every job in brief, the oldest first.
func (rm *RM) List(ctx context.Context, c trust.Caller) ([]job.Summary, error) {
	return listJobs.Do(ctx, rm.group, c, struct{}{})
}

func (rm *RM) watch(ctx context.Context, c group.Call, req watchRequest) (summary job.Summary, err error) {
	final := req.Past == nil
	if final {
		if err := rm.group.Sync(ctx); err != nil {
			return summary, err
		}
	}
	timeout := time.After(pollWait)
	for {
		applied := rm.group.Applied()
		err := rm.look(ctx, req.Job, func(j *job.Job) error {
			if final = final || j.Done() || j.Milestone() > *req.Past; final {
				summary = j.Summary(c.Caller)
			}
			return nil
		})
		if err != nil || final {
			return summary, err
		}
		select {
		case <-applied:
		case <-timeout:
			final = true
		case <-ctx.Done():
			return summary, ctx.Err()
		}
	}
}

func (rm *RM) list(ctx context.Context, c group.Call, _ struct{}) (all []job.Summary, err error) {
	if err := rm.group.Sync(ctx); err != nil {
		return nil, err
	}
	rm.group.View(func() {
		for _, j := range rm.jobs.Jobs() {
			all = append(all, j.Summary(c.Caller).Brief())
		}
	})
	return all, nil
}

// look reads a job. Only its absence needs a barrier to be believed.
func (rm *RM) look(ctx context.Context, id task.JobID, read func(*job.Job) error) (err error) {
	try := func() {
		var j *job.Job
		if j, err = rm.jobs.Job(id); err == nil {
			err = read(j)
		}
	}
	if rm.group.View(try); errors.Is(err, fault.NotFound) {
		if err = rm.group.Sync(ctx); err == nil {
			rm.group.View(try)
		}
	}
	return err
}
