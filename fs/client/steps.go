package client

import (
	"context"
	"crypto/rand"

	"bigc/consensus/fault"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
)

// These are the NameNode's steps in writing a file, for a caller that moves the data itself.

// NewHolder returns a name for a writer's leases.
func NewHolder() string { return "bigc-" + rand.Text()[:16] }

// Begin starts a file. Its first block is usually begun too, and is then in the
// result's Blocks; AddBlock returns the same block, without a commit.
func (f *FS) Begin(ctx context.Context, op namespace.Create) (Info, error) {
	op.Path = f.Abs(op.Path)
	return namenode.Create.Do(ctx, f.client.group, f.caller, op)
}

// Reopen opens a file for appending. If the result's Last is not nil and not Sealed,
// the writer goes on in it from Known, through exactly its Nodes.
func (f *FS) Reopen(ctx context.Context, op namespace.Append) (Info, error) {
	op.Path = f.Abs(op.Path)
	return submit[Info](ctx, f, command{Append: &op})
}

// AddBlock seals the last block, if there is one, and begins the next.
func (f *FS) AddBlock(ctx context.Context, p namenode.Progress) (namespace.Block, error) {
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
	return namenode.Restamp.Do(ctx, f.client.group, f.caller, op)
}

// Fsync confirms that the file is still the writer's, and may raise its listed size.
func (f *FS) Fsync(ctx context.Context, op namespace.Fsync) error {
	return f.apply(ctx, command{Fsync: &op})
}

// Complete closes a file. The lease has ended by the time it returns.
func (f *FS) Complete(ctx context.Context, p namenode.Progress) error {
	return change(ctx, f, namenode.Complete, p)
}

// Abandon gives a file up. A draft is thrown away; a visible file is recovered and closed.
func (f *FS) Abandon(ctx context.Context, op namespace.Abandon) error {
	return change(ctx, f, namenode.Abandon, op)
}

// RenewLease keeps all of a holder's files. It is due every namenode.RenewEvery.
func (f *FS) RenewLease(ctx context.Context, holder string) error {
	_, err := namenode.RenewLease.Do(ctx, f.client.group, f.caller, holder)
	return err
}

// RecoverLease takes a file from its writer, and reports whether it is closed now.
func (f *FS) RecoverLease(ctx context.Context, path string) (bool, error) {
	return namenode.Recover.Do(ctx, f.client.group, f.caller, f.Abs(path))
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
	batch := namenode.Batch{Avoid: f.client.silent.list()}
	for _, op := range files {
		op.Path = f.Abs(op.Path)
		batch.Files = append(batch.Files, op)
	}
	return namenode.BeginAll.Do(ctx, f.client.group, f.caller, batch)
}

// CompleteAll closes up to namespace.MaxBatch files in one commit, and returns an
// error or nil for each.
func (f *FS) CompleteAll(ctx context.Context, files []namespace.Seal) ([]error, error) {
	failures, err := namenode.FinishAll.Do(ctx, f.client.group, f.caller, files)
	errs := make([]error, len(failures))
	for i, failure := range failures {
		if failure != nil {
			errs[i] = failure
		}
	}
	return errs, err
}
