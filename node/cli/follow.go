package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/node/api"
)

const (
	// clusterPatience is how long the cluster may be out of reach before a job is
	// left to itself. nodePatience is the same for a node with a job's last output.
	clusterPatience = 2 * time.Minute
	nodePatience    = 15 * time.Second
	// callWait bounds one call, so that a frozen node cannot hold it for ever.
	callWait = 15 * time.Second
)

// follower prints a job's output, reading a log from each node that it ran on.
// It keeps the offsets itself, so it can carry on through any node.
type follower struct {
	env     *Env
	id      uint64
	hold    bool // the job is to wait for this reader
	printer *printer
	offsets map[string]*int64 // by node; each belongs to that node's reader
}

func newFollower(env *Env, id uint64) *follower {
	return &follower{env: env, id: id, printer: newPrinter(env), offsets: map[string]*int64{}}
}

// follow prints output as it comes, until the job ends.
func (f *follower) follow(ctx context.Context) (api.JobProgress, error) {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var seen api.JobProgress
	for told := false; !seen.Job.Done(); {
		next, err := persist(ctx, f.env, api.JobWatch, api.JobWatchRequest{ID: f.id, Past: &seen.Milestone}, clusterPatience)
		if err != nil {
			return seen, cmp.Or(context.Cause(ctx), err)
		}
		f.printer.learn(next)
		if next.Job.Tasks.Reruns > seen.Job.Tasks.Reruns {
			f.printer.note("job %d is running a task again (%s)", f.id, Text(next.Job.Reason))
		}
		if waited := next.Milestone == seen.Milestone; waited && next.Job.State == "queued" && !told {
			told = true
			if next.Job.Reason != "" { // such as a node whose disk is full
				f.printer.note("job %d is waiting for a node (%s)", f.id, Text(next.Job.Reason))
			} else {
				f.printer.note("job %d is waiting for room; `bigc job ls` shows what is running", f.id)
			}
		}
		seen = next
		for _, log := range seen.Logs {
			if f.offsets[log.Node] == nil && !seen.Job.Done() {
				offset := f.offset(log.Node)
				readers.Go(func() {
					if err := f.tail(ctx, log.Node, offset); err != nil {
						stop(err)
					}
				})
			}
		}
	}
	return seen, context.Cause(ctx)
}

func (f *follower) offset(node string) *int64 {
	if f.offsets[node] == nil {
		f.offsets[node] = new(int64)
	}
	return f.offsets[node]
}

// tail reads one node's log until ctx ends. A node that does not answer may yet
// come back, so only a failure to print is an error.
func (f *follower) tail(ctx context.Context, node string, offset *int64) error {
	for ctx.Err() == nil {
		page, err := f.read(ctx, api.JobLogRequest{Node: node, Offset: *offset, Wait: true}, 0)
		if err != nil {
			peer.Pause(ctx, 500*time.Millisecond)
			continue
		}
		*offset = page.Next
		if err := f.printer.print(page); err != nil {
			return err
		}
	}
	return nil
}

// finish prints what is left of the logs, as far as they reach now.
func (f *follower) finish(ctx context.Context, progress api.JobProgress, patience time.Duration) error {
	f.printer.learn(progress)
	for _, log := range progress.Logs {
		offset := f.offset(log.Node)
		for *offset < log.End || !progress.Job.Done() {
			page, err := f.read(ctx, api.JobLogRequest{Node: log.Node, Offset: *offset}, patience)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				f.printer.lose(fmt.Errorf("its output on %s cannot be read: %w", log.Addr, err))
			} else if len(page.Records) == 0 && *offset < log.End {
				f.printer.lose(fmt.Errorf("its output on %s is no longer kept", log.Addr))
			}
			if len(page.Records) == 0 {
				break
			}
			*offset = page.Next
			if err := f.printer.print(page); err != nil {
				return err
			}
		}
	}
	return f.printer.flush()
}

func (f *follower) read(ctx context.Context, req api.JobLogRequest, patience time.Duration) (api.JobLogPage, error) {
	req.ID, req.Hold = f.id, f.hold
	return persist(ctx, f.env, api.JobLog, req, patience)
}

// persist makes a call that is safe to repeat, until it gets an answer or patience runs out.
func persist[Req, Resp any](ctx context.Context, env *Env, e api.Endpoint[Req, Resp], req Req, patience time.Duration) (Resp, error) {
	for deadline := time.Now().Add(patience); ; peer.Pause(ctx, 100*time.Millisecond) {
		addr := env.Client.Addr()
		limited, cancel := context.WithTimeout(ctx, callWait)
		resp, err := e.Call(limited, env.Client, req)
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			if err = fault.Unreachable.Errorf("%s did not answer in %v", addr, callWait); env.Client.Addr() == addr {
				env.Client.Shun()
			}
		}
		if err == nil || !fault.Passing(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return resp, err
		}
	}
}
