package front

import (
	"context"
	"maps"
	"math"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/node/api"
	"bigc/sched/allocator"
	"bigc/sched/job"
	"bigc/sched/joblog"
	"bigc/sched/rm"
	"bigc/sched/task"
)

type jobDoor struct {
	rm   *rm.RM
	book *peer.Book
}

// ServeJobs adds the calls on jobs.
func (s *Server) ServeJobs(manager *rm.RM) {
	j := jobDoor{manager, s.coordinator.Transport.Book()}
	Handle(s, api.JobSubmit, j.submit)
	Handle(s, api.JobList, j.list)
	Handle(s, api.JobWatch, j.watch)
	Handle(s, api.JobLog, j.log)
	Handle(s, api.JobKill, func(ctx context.Context, c trust.Caller, ref api.JobRef) (api.None, error) {
		return api.None{}, manager.Kill(ctx, c, task.JobID(ref.ID))
	})
}

func (j jobDoor) submit(ctx context.Context, c trust.Caller, req api.JobSpec) (api.JobRef, error) {
	const mostCPUs = 1e9 // far more than any node has, and safe to convert
	spec := &job.Spec{
		Count: req.Count, Input: req.Input, Output: req.Output,
		Size: allocator.Resources{MilliCPUs: int64(math.Round(1000 * max(-mostCPUs, min(req.CPUs, mostCPUs)))), Memory: req.Memory},
	}
	for _, arg := range req.Args {
		spec.Args = append(spec.Args, string(arg))
	}
	id, err := j.rm.Submit(ctx, c, spec)
	return api.JobRef{ID: uint64(id)}, err
}

func (j jobDoor) list(ctx context.Context, c trust.Caller, _ api.None) ([]api.Job, error) {
	summaries, err := j.rm.List(ctx, c)
	all := make([]api.Job, len(summaries))
	for i, s := range summaries {
		all[i] = j.describe(s)
	}
	return all, err
}

func (j jobDoor) watch(ctx context.Context, c trust.Caller, req api.JobWatchRequest) (api.JobProgress, error) {
	if req.ForLogs {
		if err := j.rm.PermitLog(ctx, c, task.JobID(req.ID)); err != nil {
			return api.JobProgress{}, err
		}
	}
	s, err := j.rm.Status(ctx, c, task.JobID(req.ID), req.Past)
	progress := api.JobProgress{Job: j.describe(s), Milestone: s.Job.Milestone()}
	for _, node := range slices.Sorted(maps.Keys(s.Job.Logs)) {
		progress.Logs = append(progress.Logs, api.JobLogEnd{Node: node.String(), Addr: j.addr(node), End: s.Job.Logs[node]})
	}
	for _, id := range s.Job.Abandoned {
		progress.Abandoned = append(progress.Abandoned, uint64(id))
	}
	return progress, err
}

func (j jobDoor) log(ctx context.Context, c trust.Caller, req api.JobLogRequest) (api.JobLogPage, error) {
	node, err := peer.ParseID(req.Node)
	if err != nil || req.Offset < 0 {
		return api.JobLogPage{}, fault.Invalid.Errorf("a log is read by node id and offset, as %s gives them", api.JobWatch)
	}
	page, err := j.rm.Log(ctx, c, rm.LogRequest{Job: task.JobID(req.ID), Node: node, Offset: req.Offset, Wait: req.Wait, Hold: req.Hold})
	records := make([]api.JobLogRecord, len(page.Records))
	for i, r := range page.Records {
		records[i] = api.JobLogRecord{Attempt: uint64(r.Attempt), Task: r.Index, Stderr: r.Stream == joblog.Stderr, Data: r.Data}
	}
	return api.JobLogPage{Missed: page.Missed, Records: records, Next: page.Next}, err
}

func (j jobDoor) describe(s job.Summary) api.Job {
	described := api.Job{
		ID: uint64(s.Job.ID), Owner: s.Spec.Owner.User, State: string(s.Job.State()), Reason: s.Job.Reason,
		Command: s.Spec.Args, Input: s.Spec.Input, Output: s.Spec.Output, CPUs: s.Spec.Size.CPUs(), Memory: s.Spec.Size.Memory,
		Submitted: s.Job.Submitted, Ended: s.Job.Ended,
		Tasks: api.JobTasks{
			Total: s.Spec.Count, Pending: s.Pending, Running: s.Job.Running, Succeeded: s.Job.Succeeded, Failed: s.Job.Failed,
			Reruns: s.Job.Reruns, Local: s.Job.Local,
		},
	}
	for _, f := range s.Job.Failures {
		described.Failures = append(described.Failures, api.JobFailure{Task: f.Index, Node: j.addr(f.Node), Status: f.Status, Reason: f.Reason})
	}
	return described
}

// addr names a node by its address, or by its id if it has been removed.
func (j jobDoor) addr(id peer.ID) string {
	if n, ok := j.book.Node(id); ok {
		return n.IP.String()
	}
	return id.String()
}
