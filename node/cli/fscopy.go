package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// FSPut stores local files.
type FSPut struct {
	Paths       []verbatim `arg:"" name:"path" sep:"none" help:"LOCAL... DEST. A LOCAL of - is stdin."`
	Force       bool       `short:"f" help:"Replace a file that exists."`
	BlockSize   Size       `default:"128M" placeholder:"SIZE" help:"From 4K to 2G. Default: ${default}."`
	Replication int        `default:"3" placeholder:"N" help:"Copies of each block. Default: ${default}."`
}

// Help is shown by --help.
func (*FSPut) Help() string {
	return `If DEST is a directory or ends in /, the files go into it. Missing parents are
made. A file appears whole, once it is on disk, or not at all.

Examples:
    bigc fs put --block-size 1M access.log /data/logs/
    gunzip -c dump.gz | bigc fs put - /data/dump`
}

// Run implements the command.
func (c *FSPut) Run(ctx context.Context, env *Env) error {
	sources, dest := sourcesAndDest(c.Paths)
	if len(sources) == 0 || dest == "" {
		return fault.Invalid.Errorf("name a source and a destination: bigc fs put LOCAL... DEST")
	}
	if c.BlockSize < 1 || c.Replication < 1 {
		return fault.Invalid.Errorf("--block-size and --replication must be above 0")
	}
	dieOnInterrupt() // the node throws away a file whose connection is cut
	into := meansDirectory(sources, dest)
	if into && slices.Contains(sources, "-") {
		return fault.Invalid.Errorf("stdin has no name: give it a whole path, as in `bigc fs put - /data/name`")
	}
	return copyEach(ctx, sources, func(source string) error {
		to := api.FSPut{Path: dest, Overwrite: c.Force, BlockSize: int64(c.BlockSize), Replication: c.Replication}
		if source == "-" {
			return advise(env.Client.Put(ctx, to, env.Stdin), fault.IsDirectory, "stdin has no name, so add one to the path")
		}
		if to.Name = filepath.Base(source); into {
			to.Path, to.Name = path.Join(dest, to.Name), ""
		}
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		defer file.Close()
		if isLocalDir(source) {
			return fault.IsDirectory.Errorf("%s is a directory: name the files in it", source)
		}
		return env.Client.Put(ctx, to, file)
	})
}

// dieOnInterrupt is for a command with nothing to clean up that may block on a pipe or a
// terminal, where no context reaches. Ctrl-C also ends whatever feeds the pipe, and a
// command that lingered could take that for the end of its input.
func dieOnInterrupt() { signal.Reset(os.Interrupt, syscall.SIGTERM) }

func isLocalDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// copiesAtOnce lets small files share their commits and syncs.
const copiesAtOnce = 16

// copyEach is eachPath for copies into one place, several at a time.
func copyEach(ctx context.Context, sources []string, copyOne func(source string) error) error {
	names := map[string]string{}
	for _, source := range sources {
		if other, taken := names[path.Base(source)]; taken {
			return fault.Invalid.Errorf("%s and %s would get the same name: copy them one at a time", other, source)
		}
		names[path.Base(source)] = source
	}
	copies, going := errgroup.WithContext(ctx)
	copies.SetLimit(copiesAtOnce)
	failures := make([]error, len(sources))
	for i, source := range sources {
		copies.Go(func() error {
			err := going.Err()
			if err == nil {
				err = copyOne(source)
			}
			if hopeless(err) {
				return err
			}
			failures[i] = suggestForce(err)
			return nil
		})
	}
	fatal := copies.Wait()
	return errors.Join(append(failures, fatal)...)
}

// FSGet fetches files.
type FSGet struct {
	Paths []verbatim `arg:"" name:"path" sep:"none" help:"SOURCE... LOCAL. With one path, LOCAL is the current directory; - is stdout."`
	Force bool       `short:"f" help:"Replace a local file that exists."`
}

// Help is shown by --help.
func (*FSGet) Help() string {
	return `If LOCAL is a directory, the files go into it. A file gets its name only once all
of it has arrived and passed its checksum.

Example:
    bigc fs get /data/logs/access.log .`
}

// Run implements the command.
func (c *FSGet) Run(ctx context.Context, env *Env) error {
	sources, dest := plain(c.Paths), "."
	if len(sources) > 1 {
		sources, dest = sourcesAndDest(sources)
	}
	if dest == "-" {
		return (&FSCat{c.Paths[:len(sources)]}).Run(ctx, env)
	}
	into := isLocalDir(dest)
	if !into && meansDirectory(sources, dest) {
		return fault.NotDirectory.Errorf("%q is not a local directory: make it first", dest)
	}
	return copyEach(ctx, sources, func(source string) error {
		if into {
			return c.fetch(ctx, env, source, filepath.Join(dest, path.Base(source)))
		}
		return c.fetch(ctx, env, source, dest)
	})
}

func (c *FSGet) fetch(ctx context.Context, env *Env, source, local string) error {
	if err := c.mayWrite(local); err != nil {
		return err
	}
	// A short temporary name, as local's own may be as long as a name can be.
	file, err := os.OpenFile(filepath.Join(filepath.Dir(local), ".bigc-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", local, failure.Err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if old, err := os.Stat(local); err == nil {
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := download(ctx, env, source, file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), c.mayWrite(local)); err != nil {
		return err
	}
	return os.Rename(file.Name(), local)
}

func (c *FSGet) mayWrite(local string) error {
	info, err := os.Lstat(local)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fault.Invalid.Errorf("%s is not a regular file: choose another name, or redirect `bigc fs cat`", local)
	case !c.Force:
		return fault.Exists.Errorf("%s: already exists", local)
	}
	return nil
}

// FSCat writes files to stdout.
type FSCat struct {
	Paths []verbatim `arg:"" name:"path" sep:"none" help:"The files, in order."`
}

// Help is shown by --help.
func (*FSCat) Help() string { return "Example:\n    bigc fs cat /data/logs/access.log | head" }

// Run implements the command.
func (c *FSCat) Run(ctx context.Context, env *Env) error {
	dieOnInterrupt()
	return eachPath(plain(c.Paths), func(p string) error { return download(ctx, env, p, env.Stdout) })
}

func download(ctx context.Context, env *Env, source string, to io.Writer) error {
	return advise(env.Client.Get(ctx, source, to), fault.IsDirectory, "name the files in it, which `bigc fs ls` shows")
}
