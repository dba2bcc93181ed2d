package client

import (
	"context"
	"crypto/rand"
	"errors"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
)

// These are the NameNode's steps in writing a file, for a caller that moves the data itself.

// NewHolder returns a name for a writer's leases.
func NewHolder() string { return "bigc-" + rand.Text()[:16] }

// Near returns a view for a writer that is on another node, or on none if that is 0.
func (f *FS) Near(writer peer.ID) *FS {
	view := *f
	view.near = &writer
	return &view
}

// Begin starts a file. Its first block is usually begun too, and is then in the
// result's Blocks; AddBlock returns the same block, without a commit.
func (f *FS) Begin(ctx context.Context, op namespace.Create) (Info, error) {
	op.Path = f.Abs(op.Path)
	return despiteLapsedLease(ctx, f, op.Path, func() (Info, error) {
		return namenode.Create.Do(ctx, f.client.group, f.caller, namenode.Creation{File: op, Avoid: f.client.silent.list(), Once: f.once, Near: f.near})
	})
}

// Reopen opens a file for appending. If the result's Last is not nil and not Sealed,
// the writer goes on in it from Known, through exactly its Nodes.
func (f *FS) Reopen(ctx context.Context, op namespace.Append) (Info, error) {
	op.Path = f.Abs(op.Path)
	return despiteLapsedLease(ctx, f, op.Path, func() (Info, error) {
		return namenode.Append.Do(ctx, f.client.group, f.caller, namenode.Reopening{File: op, Once: f.once})
	})
}

// despiteLapsedLease makes a call again if a lease stood in its way whose writer has gone.
func despiteLapsedLease[Result any](ctx context.Context, f *FS, path string, call func() (Result, error)) (Result, error) {
	result, err := call()
	if errors.Is(err, fault.LeaseHeld) || errors.Is(err, fault.Recovering) {
		if closed, _ := namenode.Reclaim.Do(ctx, f.client.group, f.caller, namenode.Claim{Path: path}); closed {
			return call()
		}
	}
	return result, err
}

// settle recovers a file that a command has left open, if it left one, and reports
// whether it is closed. If not, the NameNode keeps trying.
func (f *FS) settle(ctx context.Context, file namespace.FileID) (bool, error) {
	if file == 0 {
		return true, nil
	}
	return namenode.Settle.Do(ctx, f.client.group, f.caller, file)
}

// AddBlock seals the last block, if there is one, and begins the next.
func (f *FS) AddBlock(ctx context.Context, p namenode.Progress) (namespace.Block, error) {
	p.Near = f.near
	if p.Last.Block == 0 {
		b, err := namenode.FirstBlock.Do(ctx, f.client.group, f.caller, namespace.AddBlock{Previous: p.Last, Failed: p.Failed})
		if err != nil || b.ID != 0 {
			return b, err
		}
	}
	return namenode.AddBlock.Do(ctx, f.client.group, f.caller, p)
}

// AbandonBlock gives up a block whose pipeline could not be set up.
func (f *FS) AbandonBlock(ctx context.Context, op namespace.AbandonBlock) error {
	return f.apply(ctx, command{AbandonBlock: &op})
}

// ReserveStamp describes a block that is being written, under a stamp that is newer
// than any it has had. Nothing changes until Restamp.
func (f *FS) ReserveStamp(ctx context.Context, holder string, block namespace.BlockID) (namespace.Block, error) {
	return namenode.Reserve.Do(ctx, f.client.group, f.caller, namenode.Widen{Block: block, Holder: holder})
}

// AddNodes describes a block with as many of the wanted nodes as can be found after
// those that it has. Nothing changes until Restamp.
func (f *FS) AddNodes(ctx context.Context, req namenode.Widen) (namespace.Block, error) {
	return namenode.AddNodes.Do(ctx, f.client.group, f.caller, req)
}

// Restamp commits a block's new stamp and pipeline.
func (f *FS) Restamp(ctx context.Context, op namespace.Restamp) (namespace.Block, error) {
	for _, id := range op.Pipeline {
		if _, member := f.client.transport.Book().Node(id); !member {
			return namespace.Block{}, fault.Invalid.Errorf("node %s, of the pipeline of block %d, is not in the cluster", id, op.Block)
		}
	}
	return submit[namespace.Block](ctx, f, command{Restamp: &op})
}

// Fsync confirms that the file is still the writer's, and may raise its listed size.
func (f *FS) Fsync(ctx context.Context, op namespace.Fsync) error {
	return f.apply(ctx, command{Fsync: &op})
}

// Complete closes a file. The lease has ended by the time it returns.
func (f *FS) Complete(ctx context.Context, p namenode.Progress) error {
	_, err := namenode.Complete.Do(ctx, f.client.group, f.caller, p)
	return err
}

// Abandon gives a file up. A draft is thrown away; a visible file is recovered and closed.
func (f *FS) Abandon(ctx context.Context, op namespace.Abandon) error {
	file, err := submit[namespace.FileID](ctx, f, command{Abandon: &op})
	if err == nil {
		_, err = f.settle(ctx, file)
	}
	return err
}

// RenewLease keeps all of a holder's files. It is due every namenode.RenewEvery.
func (f *FS) RenewLease(ctx context.Context, holder string) error {
	_, err := namenode.Renew.Do(ctx, f.client.group, f.caller, holder)
	return err
}

// RecoverLease takes a file from its writer, and reports whether it is closed now.
func (f *FS) RecoverLease(ctx context.Context, path string) (bool, error) {
	return namenode.Reclaim.Do(ctx, f.client.group, f.caller, namenode.Claim{Path: f.Abs(path), Force: true})
}

// IsClosed reports whether no one is writing or recovering a file.
func (f *FS) IsClosed(ctx context.Context, path string) (bool, error) {
	info, err := f.Stat(ctx, path)
	if err == nil && info.Dir {
		err = fault.IsDirectory.Errorf("%s is a directory", path)
	}
	return err == nil && !info.Open, err
}

// BeginAll begins up to namespace.MaxBatch files in one commit, each with its first
// block. They share pipelines, and succeed or fail one by one.
func (f *FS) BeginAll(ctx context.Context, files []namespace.Create) ([]namenode.Begun, error) {
	batch := namenode.Creations{Avoid: f.client.silent.list()}
	for _, op := range files {
		op.Path = f.Abs(op.Path)
		batch.Files = append(batch.Files, op)
	}
	return namenode.BeginAll.Do(ctx, f.client.group, f.caller, batch)
}

// CompleteAll closes up to namespace.MaxBatch files in one commit, and returns an
// error or nil for each.
func (f *FS) CompleteAll(ctx context.Context, files []namespace.Seal) ([]error, error) {
	outcomes, err := namenode.CompleteAll.Do(ctx, f.client.group, f.caller, files)
	errs := make([]error, len(outcomes))
	for i, o := range outcomes {
		if o.Err != nil {
			errs[i] = o.Err
		}
	}
	return errs, err
}

// AbandonAll gives up as many as namespace.MaxBatch files in one commit.
func (f *FS) AbandonAll(ctx context.Context, files []namespace.FileID, holder string) error {
	var batch namespace.Batch
	for _, id := range files {
		batch.Abandon = append(batch.Abandon, namespace.Abandon{File: id, Holder: holder})
	}
	_, err := submit[[]namespace.Outcome](ctx, f, command{Batch: &batch})
	return err
}

// OpenAll describes many files with their blocks, or says for each why not.
func (f *FS) OpenAll(ctx context.Context, paths []string) ([]namespace.Outcome, error) {
	var outcomes []namespace.Outcome
	absolute := make([]string, len(paths))
	for i, path := range paths {
		absolute[i] = f.Abs(path)
	}
	for done := 0; done < len(paths); done = len(outcomes) {
		more, err := namenode.OpenAll.Do(ctx, f.client.group, f.caller, absolute[done:min(done+namespace.MaxBatch, len(paths))])
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, more...)
	}
	return outcomes, nil
}
