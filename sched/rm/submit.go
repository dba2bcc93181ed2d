package rm

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/sched/job"
	"bigc/sched/task"
)

// Submit queues a job of c's, given its command, size, and count or paths. The
// input is divided and the output claimed here, so that the leader does no I/O for it.
func (rm *RM) Submit(ctx context.Context, c trust.Caller, spec *job.Spec) (task.JobID, error) {
	spec.Owner = c
	files := rm.files.As(c)
	if spec.Input != "" {
		if spec.Count != 0 {
			return 0, fault.Invalid.Errorf("a job with an input has one task for each block: leave out --count")
		}
		if err := divide(ctx, files, spec); err != nil {
			return 0, fmt.Errorf("input: %w", err)
		}
	}
	if err := spec.Check(); err != nil {
		return 0, err
	}
	if err := rm.vet(ctx, spec); err != nil {
		return 0, err
	}
	// From here on, stopping half-way would leave a directory with no job.
	ctx = context.WithoutCancel(ctx)
	if spec.Output != "" {
		if err := claim(ctx, files, spec); err != nil {
			return 0, err
		}
	}
	id, err := submitJob.Do(ctx, rm.group, c, spec)
	if err != nil && !fault.Passing(err) && spec.Output != "" {
		unclaim(ctx, files, spec)
	}
	return id, err
}

// divide makes one split of each block of the input, and one of each empty file.
func divide(ctx context.Context, files *client.FS, spec *job.Spec) (err error) {
	spec.Input = files.Abs(spec.Input)
	if spec.Files, err = inputFiles(ctx, files, spec.Input); err != nil {
		return err
	}
	blocks := make([][]client.Block, len(spec.Files))
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(16)
	for i, file := range spec.Files {
		asking.Go(func() (err error) {
			blocks[i], err = files.Blocks(ctx, file.Path)
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return err
	}
	for i := range blocks {
		if len(blocks[i]) == 0 {
			spec.Splits = append(spec.Splits, job.Split{File: i})
		}
		for _, b := range blocks[i] {
			spec.Splits = append(spec.Splits, job.Split{File: i, Offset: b.Offset, Length: b.Length, Holders: b.Nodes})
		}
	}
	spec.Count = len(spec.Splits)
	return nil
}

// inputFiles returns the file at input, or the visible files of the directory there.
func inputFiles(ctx context.Context, files *client.FS, input string) (found []task.File, err error) {
	var blocks int64
	add := func(name string, info client.Info) error {
		if info.Dir {
			return fault.IsDirectory.Errorf("%s is a directory: give one that holds only files, or start its name with _ to skip it", name)
		}
		if blocks += 1 + max(info.Size-1, 0)/max(info.BlockSize, 1); blocks > job.MaxSplits {
			return job.ErrInputTooLarge
		}
		found = append(found, task.File{Path: name, ID: uint64(info.ID), Size: info.Size})
		return nil
	}
	info, err := files.Stat(ctx, input)
	if errors.Is(err, fault.NotFound) {
		return nil, fmt.Errorf("%w in the cluster: store a local file there first, with `bigc fs put`", err)
	} else if err != nil {
		return nil, err
	}
	if !info.Dir {
		err = add(input, info)
		return found, err
	}
	for req, more := (namespace.List{Path: input}), true; more; {
		page, err := files.ListPage(ctx, req)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.Entries {
			if req.After = entry.Name; strings.HasPrefix(entry.Name, "_") || strings.HasPrefix(entry.Name, ".") {
				continue
			}
			if err := add(path.Join(input, entry.Name), entry); err != nil {
				return nil, err
			}
		}
		more = page.More
	}
	if len(found) == 0 {
		return nil, fault.NotFound.Errorf("%s has no files to read (names that start with _ or . are skipped)", input)
	}
	return found, nil
}
