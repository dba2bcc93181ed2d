package rm

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/sched/joblog"
	"bigc/sched/nodemanager"
	"bigc/sched/task"
)

// LogRequest asks for the records at an offset of a job's log on one node.
type LogRequest struct {
	Job    task.JobID
	Node   peer.ID
	Offset int64
	Wait   bool // a few seconds, if there are none yet
	Hold   bool // slow the job down, rather than drop what follows
}

// PermitLog refuses a job's output to all but its owner and superusers.
func (rm *RM) PermitLog(ctx context.Context, c trust.Caller, id task.JobID) error {
	_, err := permitLog.Do(ctx, rm.group, c, id)
	return err
}

// Log reads a job's output, if c may. It comes straight from
// the node, and not through the leader.
func (rm *RM) Log(ctx context.Context, c trust.Caller, req LogRequest) (joblog.Page, error) {
	if err := rm.PermitLog(ctx, c, req.Job); err != nil {
		return joblog.Page{}, err
	}
	book := rm.transport.Book()
	if n, _ := book.Node(req.Node); n.Lost || book.Removed(req.Node) {
		return joblog.Page{}, fault.NotFound.Errorf("the node is lost")
	}
	read := nodemanager.LogRequest{Job: req.Job, Offset: req.Offset, Hold: req.Hold}
	if req.Wait {
		read.Wait = pollWait
	}
	ctx, cancel := context.WithTimeout(ctx, read.Wait+nodeWait)
	defer cancel()
	return nodemanager.ReadLog.Call(ctx, rm.transport, req.Node, read)
}
