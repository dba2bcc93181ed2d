package nodemanager

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"bigc/consensus/fault"
	"bigc/fs/client"
	"bigc/sched/keeper"
	"bigc/sched/split"
	"bigc/sched/task"
)

// errGone means that what a job reads or writes was taken from under it, so that another attempt is of no use.
var errGone = errors.New("it was removed or replaced while the job ran")

// stage makes an attempt's spool, and puts its whole input there.
func (m *Manager) stage(ctx context.Context, spec *task.Spec) error {
	if err := os.MkdirAll(m.Dir.SpoolOf(spec.Attempt), 0o700); err != nil || spec.Input == nil {
		return err
	}
	stdin, err := m.Dir.Create(m.Dir.Stdin(spec.Attempt))
	if err != nil {
		return err
	}
	if err := errors.Join(fetch(ctx, m.Files.As(spec.Owner), spec.Input, stdin), stdin.Close()); err != nil {
		return fmt.Errorf("read %s: %w", spec.Input.File.Path, gone(err))
	}
	return nil
}

func fetch(ctx context.Context, files *client.FS, in *task.Input, to io.Writer) error {
	file, err := files.Open(ctx, in.File.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Lines taken from two different files would not add up to either.
	if info, err := files.Stat(ctx, in.File.Path); err != nil {
		return err
	} else if uint64(info.ID) != in.File.ID {
		return errGone
	}
	return split.Copy(to, file, in.File.Size, in.Offset, in.Length)
}

// commit stores an attempt's stdout under its final name, unless a twin, or this
// attempt before a restart, already has. Drafts that are left go when the job ends.
func (m *Manager) commit(ctx context.Context, spec *task.Spec, want keeper.Digest) error {
	files, draft := m.Files.As(spec.Owner), path.Join(spec.Output.Drafts, rand.Text())
	err := store(ctx, files, m.Dir.Stdout(spec.Attempt), want, draft)
	if err == nil {
		if err = files.Rename(ctx, draft, spec.Output.Final); err == nil || errors.Is(err, fault.Exists) {
			return nil
		}
	}
	return fmt.Errorf("write %s: %w", spec.Output.Final, gone(err))
}

func store(ctx context.Context, files *client.FS, spool string, want keeper.Digest, draft string) error {
	stdout, err := os.Open(spool)
	if err != nil {
		return err
	}
	defer stdout.Close()
	w, err := files.Create(ctx, draft, client.CreateOptions{})
	if err != nil {
		return err
	}
	defer w.Abort()
	var got keeper.Digest
	if _, err := io.Copy(w, io.TeeReader(stdout, &got)); err != nil {
		return err
	}
	if got != want {
		return fault.Corrupt.Errorf("%s is not what the task wrote", spool)
	}
	return w.Close()
}

func gone(err error) error {
	if errors.Is(err, fault.NotFound) {
		return errGone
	}
	return err
}
