package rm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/sched/job"
	"bigc/sched/task"
)

// claim makes a job's output directory. Of two jobs that race for it, the NameNode picks one.
func claim(ctx context.Context, files *client.FS, spec *job.Spec) error {
	spec.Output = files.Abs(spec.Output)
	spec.Drafts = path.Join(spec.Output, "_drafts-"+rand.Text())
	err := files.Mkdir(ctx, spec.Output)
	if errors.Is(err, fault.Exists) {
		return fault.Exists.Errorf("the output %s already exists: choose another, or remove it with `bigc fs rm -r`", spec.Output)
	}
	if err == nil {
		if err = files.Mkdir(ctx, spec.Drafts); err == nil {
			return nil
		}
		unclaim(ctx, files, spec)
	}
	return fmt.Errorf("output: %w", err)
}

// unclaim takes back the claim of a job that never began. It deletes only what is empty.
func unclaim(ctx context.Context, files *client.FS, spec *job.Spec) {
	_ = files.Delete(ctx, spec.Drafts)
	_ = files.Delete(ctx, spec.Output)
}

// seal gives a drained job's output its final form, waiting for the file system if need be.
func (rm *RM) seal(ctx context.Context, id task.JobID, spec *job.Spec, verdict job.State) job.Seal {
	for ; spec.Output != "" && ctx.Err() == nil; peer.Pause(ctx, time.Second) {
		err := sealOutput(ctx, rm.files.As(spec.Owner), spec, verdict)
		if err == nil {
			break
		}
		if !fault.Passing(err) {
			return job.Seal{Job: id, Error: fmt.Sprintf("finish the output: %v", err)}
		}
	}
	return job.Seal{Job: id}
}

// sealOutput may be repeated, as the next leader will if this one is deposed.
func sealOutput(ctx context.Context, files *client.FS, spec *job.Spec, verdict job.State) error {
	if err := ignore(files.DeleteAll(ctx, spec.Drafts), fault.NotFound); err != nil || verdict != job.Succeeded {
		return err
	}
	if err := checkParts(ctx, files, spec); err != nil {
		return err
	}
	marker, err := files.Create(ctx, path.Join(spec.Output, "_SUCCESS"), client.CreateOptions{})
	if err == nil {
		err = marker.Close()
	}
	return ignore(err, fault.Exists)
}

// checkParts makes sure of what _SUCCESS will say. The RM's count is not enough: a part
// can be deleted, and a restore can take the namespace further back than the jobs.
func checkParts(ctx context.Context, files *client.FS, spec *job.Spec) error {
	found := 0
	for req, more := (namespace.List{Path: spec.Output}), true; more; {
		page, err := files.ListPage(ctx, req)
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if req.After = entry.Name; !entry.Dir && entry.Name == spec.Part(found) {
				found++
			}
		}
		more = page.More
	}
	if found < spec.Count {
		return fault.NotFound.Errorf("%s was removed while the job ran: run the job again", path.Join(spec.Output, spec.Part(found)))
	}
	return nil
}

func ignore(err error, kind fault.Kind) error {
	if errors.Is(err, kind) {
		return nil
	}
	return err
}
