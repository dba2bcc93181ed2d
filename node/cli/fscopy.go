package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// CopyFlags are what put, get and cp have in common.
type CopyFlags struct {
	Recursive bool `short:"r" help:"Copy directories, with all that they hold."`
	Force     bool `short:"f" xor:"existing" help:"Replace files that exist."`
	NoClobber bool `short:"n" xor:"existing" help:"Skip files that exist, as when going on after an interruption."`
	Preserve  bool `short:"p" help:"Keep permissions and modification times."`
	Quiet     bool `short:"q" help:"Show no progress."`
}

// FSPut stores local files.
type FSPut struct {
	Paths []verbatim `arg:"" name:"path" sep:"none" help:"LOCAL... DEST. A LOCAL of - is stdin."`
	CopyFlags
	Dereference bool `short:"L" help:"Follow the symbolic links within directories."`
	BlockSize   Size `default:"128M" placeholder:"SIZE" help:"A multiple of 512, up to 2G. Default: ${default}."`
	Replication int  `default:"3" placeholder:"N" help:"Copies of each block. Default: ${default}."`
}

// Help is shown by --help.
func (*FSPut) Help() string {
	return `If DEST is a directory or ends in /, the files go into it. Missing parents are
made. A file appears whole, once it is on disk, or not at all.

Examples:
    bigc fs put --block-size 1M access.log /data/logs/
    bigc fs put -r photos /data/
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
	into, err := goesInto(ctx, env, sources, dest)
	if err != nil {
		return err
	}
	if into && slices.Contains(sources, "-") {
		return fault.IsDirectory.Errorf("%s is a directory, and stdin has no name: give it a whole path, as in `bigc fs put - /data/name`", dest)
	}
	to := &clusterSink{env: env, flags: c.CopyFlags, layout: api.FSPut{BlockSize: int64(c.BlockSize), Replication: c.Replication}}
	return newCopier(env, c.CopyFlags, &localSource{stdin: env.Stdin, follow: c.Dereference}, to).run(ctx, sources, dest, into)
}

// goesInto reports whether dest, in the cluster, is or is to become the sources' directory.
func goesInto(ctx context.Context, env *Env, sources []string, dest string) (bool, error) {
	if err := checkUTF8(dest); err != nil || meansDirectory(sources, dest) {
		return true, err
	}
	return isDirectory(ctx, env, dest)
}

// FSGet fetches files.
type FSGet struct {
	Paths []verbatim `arg:"" name:"path" sep:"none" help:"SOURCE... LOCAL. With one path, LOCAL is the current directory; - is stdout."`
	CopyFlags
}

// Help is shown by --help.
func (*FSGet) Help() string {
	return `If LOCAL is a directory, the files go into it. A file gets its name only once all
of it has arrived and passed its checksum.

Examples:
    bigc fs get /data/logs/access.log .
    bigc fs get -r /data/photos backup`
}

// Run implements the command.
func (c *FSGet) Run(ctx context.Context, env *Env) error {
	patterns, dest := plain(c.Paths), "."
	if len(patterns) > 1 {
		patterns, dest = sourcesAndDest(patterns)
	}
	if err := checkUTF8(patterns...); err != nil {
		return err
	}
	sources, unmatched := expand(ctx, env, patterns)
	if len(sources) == 0 {
		return unmatched
	}
	if dest == "-" {
		return joinFailures(unmatched, cat(ctx, env, sources))
	}
	info, err := os.Stat(dest)
	into := err == nil && info.IsDir()
	dir, name := dest, "."
	if !into {
		if dest == "" || len(patterns) > 1 || meansDirectory(sources, dest) {
			return fault.NotDirectory.Errorf("%q is not a local directory: make it first", dest)
		}
		dir, name = filepath.Split(dest)
	}
	to, err := newLocalSink(dir, c.CopyFlags)
	if err != nil {
		return err
	}
	defer to.root.Close()
	ctx, stop := untilHangUp(ctx)
	defer stop()
	return joinFailures(unmatched, newCopier(env, c.CopyFlags, clusterSource{env}, to).run(ctx, sources, name, into))
}

// FSCp copies files within the cluster.
type FSCp struct {
	Paths []filePath `arg:"" name:"path" sep:"none" help:"SOURCE... DEST"`
	CopyFlags
}

// Help is shown by --help.
func (*FSCp) Help() string {
	return `DEST is as for put. A copy has its source's block size and replication, and no
permission bit that the source lacks. The data passes through this command.

Example:
    bigc fs cp -r /data/sales /backup/`
}

// Run implements the command.
func (c *FSCp) Run(ctx context.Context, env *Env) error {
	sources, dest, unmatched := matchSources(ctx, env, "cp", c.Paths)
	if len(sources) == 0 {
		return unmatched
	}
	into, err := goesInto(ctx, env, sources, dest)
	if err != nil {
		return err
	}
	to := &clusterSink{env: env, flags: c.CopyFlags, inherit: true}
	return joinFailures(unmatched, newCopier(env, c.CopyFlags, clusterSource{env}, to).run(ctx, sources, dest, into || len(c.Paths) > 2))
}

// FSAppend adds to a file.
type FSAppend struct {
	Paths []verbatim `arg:"" name:"path" sep:"none" help:"LOCAL... DEST. A LOCAL of - is stdin."`
}

// Help is shown by --help.
func (*FSAppend) Help() string {
	return `DEST is made if it does not exist. Readers see the data as it arrives, and what has
arrived stays if the command is interrupted.

Example:
    tail -f app.log | bigc fs append - /logs/app.log`
}

// Run implements the command.
func (c *FSAppend) Run(ctx context.Context, env *Env) error {
	sources, dest := sourcesAndDest(c.Paths)
	if len(sources) == 0 {
		return fault.Invalid.Errorf("name a source and a destination: bigc fs append LOCAL... DEST")
	}
	if strings.HasSuffix(dest, "/") {
		return fault.IsDirectory.Errorf("%s can only be a directory: name the file to add to", dest)
	}
	dieOnInterrupt()
	local := &localSource{stdin: env.Stdin}
	var parts []io.Reader
	for _, source := range sources { // all are opened first, so that a missing one leaves no gap
		info, err := local.describe(ctx, source)
		if err == nil && info.Dir {
			err = fault.IsDirectory.Errorf("%s is a directory: name the files in it", source)
		}
		if err != nil {
			return err
		}
		part, err := local.open(ctx, entry{FileInfo: info, named: true})
		if err != nil {
			return err
		}
		defer part.Close()
		parts = append(parts, part)
	}
	return env.Client.Append(ctx, dest, io.MultiReader(parts...))
}
