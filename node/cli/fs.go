package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"bigc/consensus/fault"
)

// FS groups the commands about files.
type FS struct {
	Literal bool `help:"Take every path for a name and none for a pattern, as a script should."`

	Put      FSPut      `cmd:"" help:"Store local files."`
	Get      FSGet      `cmd:"" help:"Fetch files."`
	Cp       FSCp       `cmd:"" help:"Copy files within the cluster."`
	Append   FSAppend   `cmd:"" help:"Add to the end of a file."`
	Cat      FSCat      `cmd:"" help:"Write files to stdout."`
	Head     FSHead     `cmd:"" help:"Show the start of files."`
	Tail     FSTail     `cmd:"" help:"Show the end of files, and follow them."`
	Ls       FSLs       `cmd:"" help:"List files."`
	Stat     FSStat     `cmd:"" help:"Describe files."`
	Find     FSFind     `cmd:"" help:"Search a tree by name, type and age."`
	Mkdir    FSMkdir    `cmd:"" help:"Make directories."`
	Touch    FSTouch    `cmd:"" help:"Make empty files, or set the time of those that exist."`
	Truncate FSTruncate `cmd:"" help:"Shorten files."`
	Mv       FSMv       `cmd:"" help:"Move or rename files and directories."`
	Rm       FSRm       `cmd:"" help:"Move files and directories to the trash, or delete them."`
	Trash    FSTrash    `cmd:"" help:"List or empty your trash."`
	Chmod    FSChmod    `cmd:"" help:"Set permissions."`
	Chown    FSChown    `cmd:"" help:"Set the owner and group."`
	Setrep   FSSetrep   `cmd:"" help:"Set how many replicas files have."`
	Xattr    FSXAttr    `cmd:"" help:"Read and set extended attributes."`
	Checksum FSChecksum `cmd:"" help:"Show checksums, as HDFS computes them."`
	Du       FSDu       `cmd:"" help:"Show the space that files take."`
	Df       FSDf       `cmd:"" help:"Show the cluster's capacity and free space."`
	Quota    FSQuota    `cmd:"" help:"Show or set the quotas of directories."`
	Fsck     FSCheck    `cmd:"" help:"Report on the replicas of files."`
	Purge    FSPurge    `cmd:"" help:"Delete the blocks that a restore left without a file."`
}

// Help is shown by --help.
func (*FS) Help() string {
	return `A path that does not start with / is under your home, /user/NAME.
Quote a pattern with * ? [a-z] or {a,b} to keep it from the shell.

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
	return checkUTF8(string(*p))
}

// checkUTF8 is for paths in the cluster that share a list of arguments with local ones.
func checkUTF8(paths ...string) error {
	if i := slices.IndexFunc(paths, func(p string) bool { return p == "" || !utf8.ValidString(p) }); i >= 0 {
		return fault.Invalid.Errorf("%q is not a path: give one in UTF-8 that is not empty", paths[i])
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

// matchSources splits the arguments of a command that moves or copies within the cluster.
// Some sources may match although others do not.
func matchSources(ctx context.Context, env *Env, verb string, args []filePath) (sources []string, dest string, unmatched error) {
	patterns, dest := sourcesAndDest(args)
	if len(patterns) == 0 {
		return nil, "", fault.Invalid.Errorf("name a source and a destination: bigc fs %s SOURCE... DEST", verb)
	}
	sources, unmatched = expand(ctx, env, patterns)
	return sources, dest, unmatched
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

// dieOnInterrupt is for a command with nothing to clean up that may block on a pipe or a
// terminal, where no context reaches. Ctrl-C also ends whatever feeds the pipe, and a
// command that lingered could take that for the end of its input.
func dieOnInterrupt() { signal.Reset(os.Interrupt, syscall.SIGTERM) }

// Units gives a command the --human flag.
type Units struct {
	Human bool `help:"Show sizes in KiB, MiB and so on."`
}

func (u Units) bytes(n int64) string {
	if u.Human {
		return Size(n).String()
	}
	return strconv.FormatInt(n, 10)
}

// LendShortHelp makes -h mean --human, as in coreutils, if args name a command that has
// that flag. Kong itself lets no command reuse a letter of the root's.
func LendShortHelp(app *kong.Application, args []string) {
	command := app.Node
	for _, arg := range args {
		if i := slices.IndexFunc(command.Children, func(c *kong.Node) bool { return c.Name == arg }); i >= 0 {
			command = command.Children[i]
		}
	}
	for _, flag := range command.Flags {
		if flag.Name == "human" {
			flag.Short, app.HelpFlag.Short = 'h', 0
		}
	}
}
