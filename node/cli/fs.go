package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// FS groups the commands about files.
type FS struct {
	Put   FSPut   `cmd:"" help:"Store local files."`
	Get   FSGet   `cmd:"" help:"Fetch files."`
	Cat   FSCat   `cmd:"" help:"Write files to stdout."`
	Ls    FSLs    `cmd:"" help:"List files."`
	Mkdir FSMkdir `cmd:"" help:"Make directories."`
	Mv    FSMv    `cmd:"" help:"Move or rename files and directories."`
	Rm    FSRm    `cmd:"" help:"Delete files and directories."`
	Chmod FSChmod `cmd:"" help:"Set permissions."`
	Chown FSChown `cmd:"" help:"Set the owner and group."`
	Fsck  FSCheck `cmd:"" help:"Report on the replicas of files."`
	Purge FSPurge `cmd:"" help:"Delete the blocks that a restore left without a file."`
}

// Help is shown by --help.
func (*FS) Help() string {
	return `A path that does not start with / is under your home, /user/NAME.

Example:
    bigc fs put notes.txt /tmp/notes.txt`
}

// filePath is a path in the file system. An empty one, as from an unset shell variable,
// is refused. So is one that is not UTF-8, which JSON would turn into another file's.
type filePath string

// Decode implements kong.MapperValue.
func (p *filePath) Decode(ctx *kong.DecodeContext) error {
	if err := (*verbatim)(p).Decode(ctx); err != nil {
		return err
	}
	if *p == "" || !utf8.ValidString(string(*p)) {
		return fmt.Errorf("%q is not a path: give one in UTF-8 that is not empty", *p)
	}
	return nil
}

func plain[T ~string](args []T) []string {
	out := make([]string, len(args))
	for i, arg := range args {
		out[i] = string(arg)
	}
	return out
}

// eachPath goes on after a failure, as coreutils do, unless the cluster is at fault.
func eachPath(paths []string, do func(path string) error) (failures error) {
	for _, p := range paths {
		err := do(p)
		if failures = errors.Join(failures, err); hopeless(err) {
			break
		}
	}
	return failures
}

func hopeless(err error) bool {
	return errors.Is(err, fault.Unreachable) || errors.Is(err, fault.Unavailable) || errors.Is(err, fault.Unauthenticated) ||
		errors.Is(err, context.Canceled)
}

// walkFiles visits the entries of a directory, or a file itself, and with recursive
// all below them. It goes on past what it may not list.
func walkFiles(ctx context.Context, env *Env, req api.FSListRequest, recursive bool, visit func(api.FileInfo) error) (failures error) {
	for {
		page, err := api.FSList.Call(ctx, env.Client, req)
		for _, entry := range page.Entries {
			err := visit(entry)
			if err == nil && entry.Dir && recursive {
				err = walkFiles(ctx, env, api.FSListRequest{Path: entry.Path, Blocks: req.Blocks}, true, visit)
			}
			if errors.Is(err, fault.NotFound) {
				continue // deleted since it was listed
			}
			if failures = errors.Join(failures, err); hopeless(err) {
				return failures
			}
		}
		if !page.More {
			return errors.Join(failures, err)
		}
		req.After = path.Base(page.Entries[len(page.Entries)-1].Path)
	}
}

// FSLs lists files.
type FSLs struct {
	Report
	Paths     []filePath `arg:"" default:"/" name:"path" sep:"none" help:"Directories or files. Default: /"`
	Recursive bool       `short:"R" help:"List subdirectories too."`
	Directory bool       `short:"d" help:"Show a directory itself, not its entries."`
	Long      bool       `short:"l" hidden:"" help:"The listing is always long."`
}

// Help is shown by --help.
func (*FSLs) Help() string {
	return "The columns are mode, replication, owner, group, bytes, time and path.\n\nExample:\n    bigc fs ls -R /data"
}

// Run implements the command.
func (c *FSLs) Run(ctx context.Context, env *Env) error {
	entries := []api.FileInfo{}
	add := func(info api.FileInfo) error {
		entries = append(entries, info)
		return nil
	}
	err := eachPath(plain(c.Paths), func(p string) error {
		if !c.Directory {
			return walkFiles(ctx, env, api.FSListRequest{Path: p}, c.Recursive, add)
		}
		info, err := api.FSStat.Call(ctx, env.Client, api.FSPath{Path: p})
		if err != nil {
			return err
		}
		return add(info)
	})
	if err != nil && len(entries) == 0 {
		return err
	}
	return errors.Join(err, c.Print(env, entries, func(w io.Writer) {
		for _, e := range entries {
			replication := "-"
			if !e.Dir {
				replication = strconv.Itoa(e.Replication)
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%s\t%s\n", modeLetters(e), replication, Text(e.Owner), Text(e.Group), e.Size,
				e.Modified.Local().Format("2006-01-02 15:04"), Text(e.Path))
		}
	}))
}

func modeLetters(info api.FileInfo) string {
	letters := []byte(fs.FileMode(info.Mode).Perm().String())
	if info.Dir {
		letters[0] = 'd'
	}
	if info.Mode&0o1000 != 0 {
		letters[9] = "Tt"[info.Mode&1]
	}
	return string(letters)
}

// FSMkdir makes directories.
type FSMkdir struct {
	Paths   []filePath `arg:"" name:"path" sep:"none" help:"The directories. Missing parents are made too."`
	Parents bool       `short:"p" help:"Accept a directory that exists."`
}

// Help is shown by --help.
func (*FSMkdir) Help() string { return "Example:\n    bigc fs mkdir -p /data/logs" }

// Run implements the command.
func (c *FSMkdir) Run(ctx context.Context, env *Env) error {
	return eachPath(plain(c.Paths), func(p string) error {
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
	sources, dest := sourcesAndDest(c.Paths)
	if len(sources) == 0 {
		return fault.Invalid.Errorf("name a source and a destination: bigc fs mv SOURCE... DEST")
	}
	info, err := api.FSStat.Call(ctx, env.Client, api.FSPath{Path: dest})
	if err != nil && !errors.Is(err, fault.NotFound) {
		return err
	}
	if !info.Dir && meansDirectory(sources, dest) {
		return fault.NotDirectory.Errorf("%s is not a directory: make it with `bigc fs mkdir`", dest)
	}
	return eachPath(sources, func(from string) error {
		req := api.FSRenameRequest{From: from, To: dest, Overwrite: c.Force}
		if info.Dir {
			req.To = path.Join(dest, path.Base(from))
		}
		_, err := api.FSRename.Call(ctx, env.Client, req)
		return suggestForce(err)
	})
}

func sourcesAndDest[T ~string](args []T) (sources []string, dest string) {
	return plain(args[:len(args)-1]), string(args[len(args)-1])
}

// meansDirectory reports whether dest can only be meant as a directory.
func meansDirectory(sources []string, dest string) bool {
	return len(sources) > 1 || strings.HasSuffix(dest, "/") || path.Base(dest) == "."
}

func suggestForce(err error) error { return advise(err, fault.Exists, "use -f to replace it") }

// advise adds the next step to an error of the given kind.
func advise(err error, kind fault.Kind, step string) error {
	if errors.Is(err, kind) {
		return fmt.Errorf("%w: %s", err, step)
	}
	return err
}

// FSRm deletes files.
type FSRm struct {
	Paths     []filePath `arg:"" name:"path" sep:"none" help:"Files or empty directories."`
	Recursive bool       `short:"r" help:"Delete directories with all that they hold."`
	Force     bool       `short:"f" help:"Ignore paths that do not exist."`
}

// Help is shown by --help.
func (*FSRm) Help() string {
	return "A delete cannot be undone.\n\nExample:\n    bigc fs rm -r /tmp/scratch"
}

// Run implements the command.
func (c *FSRm) Run(ctx context.Context, env *Env) error {
	return eachPath(plain(c.Paths), func(p string) error {
		if name := path.Base(p); name == "." || name == ".." {
			return fault.Invalid.Errorf("%s: give the directory's own name to delete it", p)
		}
		_, err := api.FSDelete.Call(ctx, env.Client, api.FSDeleteRequest{Path: p, Recursive: c.Recursive})
		if errors.Is(err, fault.NotFound) && c.Force {
			return nil
		}
		return advise(err, fault.NotEmpty, "use -r to delete all that it holds")
	})
}

// FSTargets are the paths whose attributes a command sets.
type FSTargets struct {
	Paths     []filePath `arg:"" name:"path" sep:"none" help:"Files or directories."`
	Recursive bool       `short:"R" help:"Also all that is below them."`
}

func (t FSTargets) each(ctx context.Context, env *Env, set func(path string) error) error {
	return eachPath(plain(t.Paths), func(p string) error {
		if err := set(p); err != nil || !t.Recursive {
			return err
		}
		return walkFiles(ctx, env, api.FSListRequest{Path: p}, true, func(info api.FileInfo) error { return set(info.Path) })
	})
}

// FSChmod sets permissions.
type FSChmod struct {
	Mode api.FileMode `arg:"" help:"In octal. 1000 is the sticky bit."`
	FSTargets
}

// Help is shown by --help.
func (*FSChmod) Help() string { return "Example:\n    bigc fs chmod 700 /user/alice" }

// Run implements the command.
func (c *FSChmod) Run(ctx context.Context, env *Env) error {
	return c.each(ctx, env, func(p string) error {
		_, err := api.FSChmod.Call(ctx, env.Client, api.FSChmodRequest{Path: p, Mode: c.Mode})
		return err
	})
}

// FSChown sets owners.
type FSChown struct {
	Owner string `arg:"" help:"USER, USER:GROUP or :GROUP."`
	FSTargets
}

// Help is shown by --help.
func (*FSChown) Help() string {
	return "Only a superuser may change the owner.\n\nExample:\n    bigc fs chown -R alice:analysts /data/sales"
}

// Run implements the command.
func (c *FSChown) Run(ctx context.Context, env *Env) error {
	owner, group, _ := strings.Cut(c.Owner, ":")
	if owner == "" && group == "" {
		return fault.Invalid.Errorf("name an owner or a group: USER, USER:GROUP or :GROUP")
	}
	return c.each(ctx, env, func(p string) error {
		_, err := api.FSChown.Call(ctx, env.Client, api.FSChownRequest{Path: p, Owner: owner, Group: group})
		return err
	})
}
