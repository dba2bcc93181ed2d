package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// printAll prints the answers that came, and then reports the paths that had none.
func printAll[T any](env *Env, r Report, answers []T, failed error, heading string, row func(io.Writer, T)) error {
	if failed != nil && len(answers) == 0 {
		return failed
	}
	return joinFailures(failed, r.Print(env, answers, func(w io.Writer) {
		fmt.Fprint(w, heading)
		for _, answer := range answers {
			row(w, answer)
		}
	}))
}

// FSLs lists files.
type FSLs struct {
	Report
	Units
	Paths     []filePath `arg:"" default:"/" name:"path" sep:"none" help:"Directories or files. Default: /"`
	Recursive bool       `short:"R" help:"List subdirectories too."`
	Directory bool       `short:"d" help:"Show a directory itself, not its entries."`
	ByTime    bool       `short:"t" xor:"order" help:"Newest first."`
	BySize    bool       `short:"S" xor:"order" help:"Largest first."`
	Reverse   bool       `short:"r" help:"Reverse the order."`
	Long      bool       `short:"l" hidden:"" help:"The listing is always long."`
	All       bool       `short:"a" hidden:"" help:"The listing always has every name."`
}

// Help is shown by --help.
func (*FSLs) Help() string {
	return "The columns are mode, replication, owner, group, bytes, time and path.\n\nExample:\n    bigc fs ls -Rh /data"
}

// rowsAtOnce is how many rows are lined up together when a listing is printed as it comes.
const rowsAtOnce = 10_000

// Run implements the command.
func (c *FSLs) Run(ctx context.Context, env *Env) error {
	entries := []api.FileInfo{}
	add := func(info api.FileInfo) (err error) {
		if entries = append(entries, info); len(entries) == rowsAtOnce && !c.JSON && !c.ByTime && !c.BySize && !c.Reverse {
			err, entries = printAll(env, c.Report, entries, nil, "", c.row), entries[:0]
		}
		return err
	}
	var err error
	if c.Directory {
		entries, err = gatherMatches(ctx, env, c.Paths, func(p string) (api.FileInfo, error) { return stat(ctx, env, p) })
	} else {
		err = eachMatch(ctx, env, c.Paths, func(p string) error { return walkFiles(ctx, env, api.FSListRequest{Path: p}, c.Recursive, add) })
	}
	if c.ByTime {
		slices.SortStableFunc(entries, func(a, b api.FileInfo) int { return b.Modified.Compare(a.Modified) })
	} else if c.BySize {
		slices.SortStableFunc(entries, func(a, b api.FileInfo) int { return cmp.Compare(b.Size, a.Size) })
	}
	if c.Reverse {
		slices.Reverse(entries)
	}
	return printAll(env, c.Report, entries, err, "", c.row)
}

func (c *FSLs) row(w io.Writer, e api.FileInfo) {
	replication := "-"
	if !e.Dir {
		replication = strconv.Itoa(e.Replication)
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", modeLetters(e), replication, Text(e.Owner), Text(e.Group), c.bytes(e.Size),
		e.Modified.Local().Format("2006-01-02 15:04"), Text(e.Path))
}

func modeLetters(info api.FileInfo) string {
	letters := []byte(fs.FileMode(info.Mode).Perm().String())
	if info.Dir {
		letters[0] = 'd'
	}
	if info.Mode&sticky != 0 {
		letters[9] = "Tt"[info.Mode&1]
	}
	return string(letters)
}

// FSStat describes files.
type FSStat struct {
	Report
	Paths []filePath `arg:"" name:"path" sep:"none" help:"Files or directories."`
}

// Help is shown by --help.
func (*FSStat) Help() string {
	return "It exits with 1 if a path does not exist.\n\nExample:\n    bigc fs stat --json /data/logs/access.log"
}

// Run implements the command.
func (c *FSStat) Run(ctx context.Context, env *Env) error {
	infos, err := gatherMatches(ctx, env, c.Paths, func(p string) (api.FileInfo, error) { return stat(ctx, env, p) })
	return printAll(env, c.Report, infos, err, "", func(w io.Writer, i api.FileInfo) {
		kind := "file"
		if i.Dir {
			kind = "directory"
		} else if i.Open {
			kind = "file, being written"
		}
		fmt.Fprintf(w, "%s\n  type\t%s\n", Text(i.Path), kind)
		if !i.Dir {
			fmt.Fprintf(w, "  size\t%d (%s)\n  block size\t%s\n  replication\t%d\n", i.Size, Size(i.Size), Size(i.BlockSize), i.Replication)
		}
		fmt.Fprintf(w, "  mode\t%04o (%s)\n  owner\t%s:%s\n  modified\t%s\n", uint16(i.Mode), modeLetters(i), Text(i.Owner), Text(i.Group),
			i.Modified.Local().Format("2006-01-02 15:04:05.000 -0700"))
	})
}

// FSFind searches trees.
type FSFind struct {
	Report
	Paths []filePath    `arg:"" default:"/" name:"path" sep:"none" help:"Where to search. Default: /"`
	Name  string        `default:"*" placeholder:"PATTERN" help:"Only names that match."`
	Type  string        `enum:"any,f,d" default:"any" placeholder:"f|d" help:"Only files, or only directories."`
	Older time.Duration `placeholder:"AGE" help:"Only what was last modified longer ago than this, such as 720h."`
	Newer time.Duration `placeholder:"AGE" help:"Only what was modified since."`
	Null  bool          `short:"0" help:"End each path with NUL and escape nothing, for xargs -0."`
}

// Help is shown by --help.
func (*FSFind) Help() string {
	return "Example:\n    bigc fs find /logs --name '*.gz' --older 720h -0 | xargs -0 -r bigc fs rm --literal"
}

// Run implements the command.
func (c *FSFind) Run(ctx context.Context, env *Env) error {
	if !doublestar.ValidatePattern(c.Name) {
		return fault.Invalid.Errorf("%q is not a pattern: put \\ before a [ or { that is part of the name", c.Name)
	}
	found, now, out := []api.FileInfo{}, time.Now(), bufio.NewWriter(env.Stdout)
	raw := c.Null && terminalWidth(env.Stdout) == 0
	visit := func(info api.FileInfo) (err error) {
		switch {
		case !c.wants(info, now):
		case c.JSON:
			found = append(found, info)
		case raw:
			_, err = out.WriteString(info.Path + "\x00")
		default:
			_, err = out.WriteString(Text(info.Path) + "\n")
		}
		return err
	}
	err := eachMatch(ctx, env, c.Paths, func(p string) error {
		top, err := stat(ctx, env, p)
		if err == nil {
			err = visit(top)
		}
		if err != nil || !top.Dir {
			return err
		}
		return walkFiles(ctx, env, api.FSListRequest{Path: p}, true, visit)
	})
	return joinFailures(err, out.Flush(), c.Print(env, found, func(io.Writer) {}))
}

func (c *FSFind) wants(info api.FileInfo, now time.Time) bool {
	age := now.Sub(info.Modified)
	return (c.Type == "any" || info.Dir == (c.Type == "d")) && (c.Older == 0 || age > c.Older) && (c.Newer == 0 || age <= c.Newer) &&
		(c.Name == "*" || doublestar.MatchUnvalidated(c.Name, path.Base(info.Path)))
}
