package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// FSMkdir makes directories.
type FSMkdir struct {
	Paths   []filePath `arg:"" name:"path" sep:"none" help:"The directories. Missing parents are made too."`
	Parents bool       `short:"p" help:"Accept a directory that exists."`
}

// Help is shown by --help.
func (*FSMkdir) Help() string { return "Example:\n    bigc fs mkdir -p /data/logs" }

// Run implements the command.
func (c *FSMkdir) Run(ctx context.Context, env *Env) error {
	return inTurn(plain(c.Paths), func(p string) error {
		_, err := api.FSMkdir.Call(ctx, env.Client, api.FSMkdirRequest{Path: p, ExistOK: c.Parents})
		if !c.Parents {
			return advise(err, fault.Exists, "use -p to accept a directory that does")
		}
		return err
	})
}

// FSMv moves files.
type FSMv struct {
	Paths []filePath `arg:"" name:"path" sep:"none" help:"SOURCE... DEST"`
	Force bool       `short:"f" help:"Replace a file that exists."`
}

// Help is shown by --help.
func (*FSMv) Help() string {
	return "If DEST is a directory, the sources go into it. Each move is atomic.\n\nExample:\n    bigc fs mv /tmp/notes.txt /data"
}

// Run implements the command.
func (c *FSMv) Run(ctx context.Context, env *Env) error {
	sources, dest, unmatched := matchSources(ctx, env, "mv", c.Paths)
	if len(sources) == 0 {
		return unmatched
	}
	into, err := isDirectory(ctx, env, dest)
	if err != nil {
		return err
	}
	if !into && (len(c.Paths) > 2 || meansDirectory(sources, dest)) {
		return fault.NotDirectory.Errorf("%s is not a directory: make it with `bigc fs mkdir`", dest)
	}
	if err := distinctNames(sources); err != nil {
		return err
	}
	return joinFailures(unmatched, inTurn(sources, func(from string) error {
		req := api.FSRenameRequest{From: from, To: dest, Overwrite: c.Force}
		if into {
			req.To = path.Join(dest, path.Base(from))
		}
		_, err := api.FSRename.Call(ctx, env.Client, req)
		if c.Force {
			return err
		}
		return suggestForce(err)
	}))
}

func isDirectory(ctx context.Context, env *Env, p string) (bool, error) {
	info, err := stat(ctx, env, p)
	return info.Dir, unlessGone(err)
}

// distinctNames refuses sources of which one would replace another in a directory.
func distinctNames(sources []string) error {
	names := map[string]string{}
	for _, source := range sources {
		if other, taken := names[path.Base(source)]; taken {
			return sameName(other, source)
		}
		names[path.Base(source)] = source
	}
	return nil
}

func sameName(a, b string) error {
	return fault.Invalid.Errorf("%s and %s would get the same name: take them one at a time", a, b)
}

// FSRm deletes files.
type FSRm struct {
	Paths     []filePath `arg:"" name:"path" sep:"none" help:"Files or empty directories."`
	Recursive bool       `short:"r" help:"Directories too, with all that they hold."`
	Force     bool       `short:"f" help:"Ignore paths that do not exist."`
	SkipTrash bool       `help:"Delete at once. That cannot be undone."`
}

// Help is shown by --help.
func (*FSRm) Help() string {
	return `The trash keeps things for a day, and they take space until then. Bring one back
with bigc fs mv. What is in the trash already is deleted for good.

Example:
    bigc fs rm -r /tmp/scratch`
}

// Run implements the command.
func (c *FSRm) Run(ctx context.Context, env *Env) error {
	if i := slices.IndexFunc(plain(c.Paths), func(p string) bool { return path.Base(p) == "." || path.Base(p) == ".." }); i >= 0 {
		return fault.Invalid.Errorf("%s: give the directory's own name to delete it", c.Paths[i])
	}
	err := changeMatches(ctx, env, c.Paths, func(p string) error {
		now, err := api.FSDelete.Call(ctx, env.Client, api.FSDeleteRequest{Path: p, Recursive: c.Recursive, SkipTrash: c.SkipTrash})
		if now.Path != "" {
			fmt.Fprintf(env.Stderr, "Moved %s to the trash: %s\n", Text(p), Text(now.Path))
		}
		if !c.SkipTrash && (errors.Is(err, fault.NameQuota) || errors.Is(err, fault.SpaceQuota)) {
			return fmt.Errorf("%w: use --skip-trash, or `bigc fs trash empty`", err)
		}
		return advise(err, fault.NotEmpty, "use -r to delete all that it holds")
	})
	if c.Force {
		return unlessGone(err)
	}
	return err
}

// FSTrash groups the commands about the trash.
type FSTrash struct {
	Ls    FSTrashLs    `cmd:"" default:"withargs" help:"List what is in your trash."`
	Empty FSTrashEmpty `cmd:"" help:"Delete all that is in your trash, for good."`
}

// Help is shown by --help.
func (*FSTrash) Help() string {
	return "Example:\n    bigc fs mv .Trash/Current/data/report.csv /data"
}

// FSTrashLs lists the trash.
type FSTrashLs struct {
	Report
	Units
}

// Help is shown by --help.
func (*FSTrashLs) Help() string { return "Example:\n    bigc fs trash ls" }

// Run implements the command.
func (c *FSTrashLs) Run(ctx context.Context, env *Env) error {
	err := (&FSLs{Report: c.Report, Units: c.Units, Paths: []filePath{".Trash"}, Recursive: true}).Run(ctx, env)
	if errors.Is(err, fault.NotFound) {
		return printAll(env, c.Report, []api.FileInfo{}, nil, "", nil)
	}
	return err
}

// FSTrashEmpty empties the trash.
type FSTrashEmpty struct{}

// Help is shown by --help.
func (*FSTrashEmpty) Help() string { return "Example:\n    bigc fs trash empty" }

// Run implements the command.
func (*FSTrashEmpty) Run(ctx context.Context, env *Env) error {
	_, err := api.FSEmptyTrash.Call(ctx, env.Client, api.None{})
	return err
}

// FSTouch makes empty files.
type FSTouch struct {
	Paths    []filePath `arg:"" name:"path" sep:"none" help:"The files. They are names, not patterns."`
	NoCreate bool       `short:"c" help:"Make no file."`
	Date     time.Time  `short:"d" placeholder:"TIME" help:"This time instead of now, as in 2025-03-01T12:00:00Z."`
}

// Help is shown by --help.
func (*FSTouch) Help() string { return "Example:\n    bigc fs touch /data/2025/_READY" }

// Run implements the command.
func (c *FSTouch) Run(ctx context.Context, env *Env) error {
	return atOnce(callsAtOnce, plain(c.Paths), func(_ int, p string) error {
		_, err := api.FSTouch.Call(ctx, env.Client, api.FSTouchRequest{Path: p, Time: c.Date, Create: !c.NoCreate && !strings.HasSuffix(p, "/")})
		if c.NoCreate {
			return unlessGone(err)
		}
		return err
	})
}

// FSTruncate shortens files.
type FSTruncate struct {
	Size  Size       `short:"s" required:"" placeholder:"SIZE" help:"The new length, which may not be more than the old."`
	Paths []filePath `arg:"" name:"path" sep:"none" help:"The files."`
}

// Help is shown by --help.
func (*FSTruncate) Help() string {
	return "What is cut off does not go to the trash.\n\nExample:\n    bigc fs truncate -s 1M /data/logs/access.log"
}

// Run implements the command.
func (c *FSTruncate) Run(ctx context.Context, env *Env) error {
	return changeMatches(ctx, env, c.Paths, func(p string) error {
		_, err := api.FSTruncate.Call(ctx, env.Client, api.FSTruncateRequest{Path: p, Size: int64(c.Size)})
		return err
	})
}
