package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"bigc/node/api"
)

func summary(ctx context.Context, env *Env, p string) (api.TreeSummary, error) {
	return api.FSSummary.Call(ctx, env.Client, api.FSPath{Path: p})
}

// FSDu shows the space that trees take.
type FSDu struct {
	Report
	Units
	Paths   []filePath `arg:"" default:"/" name:"path" sep:"none" help:"Directories or files. Default: /"`
	Summary bool       `short:"s" help:"One total for each path, instead of one for each of its entries."`
}

// Help is shown by --help.
func (*FSDu) Help() string {
	return "The columns are bytes, bytes with all replicas, and path. JSON also counts files and directories.\n\nExample:\n    bigc fs du -h /data"
}

// Run implements the command.
func (c *FSDu) Run(ctx context.Context, env *Env) error {
	total := func(p string) (api.TreeSummary, error) { return summary(ctx, env, p) }
	totals := []api.TreeSummary{}
	var err error
	if c.Summary {
		totals, err = gatherMatches(ctx, env, c.Paths, total)
	} else {
		err = eachMatch(ctx, env, c.Paths, func(p string) error {
			return eachPage(ctx, env, api.FSListRequest{Path: p}, func(entries []api.FileInfo) error {
				paths := make([]string, len(entries))
				for i, entry := range entries {
					paths[i] = entry.Path
				}
				page, err := gather(paths, total)
				totals = append(totals, page...)
				return unlessGone(err)
			})
		})
	}
	return printAll(env, c.Report, totals, err, "", func(w io.Writer, t api.TreeSummary) {
		fmt.Fprintf(w, "%s\t%s\t%s\n", c.bytes(t.Size), c.bytes(t.Space), Text(t.Path))
	})
}

// FSDf shows the cluster's space.
type FSDf struct {
	Report
	Units
	Path string `arg:"" optional:"" help:"Ignored, as all paths share the space."`
}

// Help is shown by --help.
func (*FSDf) Help() string {
	return `USED counts every replica. FREE is what blocks may still take, which leaves out a
reserve. Nodes that share a disk each count all of it.

Example:
    bigc fs df -h`
}

// Run implements the command.
func (c *FSDf) Run(ctx context.Context, env *Env) error {
	space, err := api.FSSpace.Call(ctx, env.Client, api.None{})
	if err != nil {
		return err
	}
	return c.Print(env, space, func(w io.Writer) {
		fmt.Fprintln(w, "NODE\tRACK\tSIZE\tUSED\tFREE\tUSE%")
		space.Addr = "total"
		for _, n := range append(space.Nodes, space) {
			if n.Down {
				fmt.Fprintf(w, "%s\t%s\t-\t-\t-\tdown\n", Text(n.Addr), Text(n.Rack))
				continue
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%.0f%%\n", Text(n.Addr), Text(n.Rack), c.bytes(n.Capacity), c.bytes(n.Used), c.bytes(n.Free),
				100*float64(n.Used)/float64(max(1, n.Used+n.Free)))
		}
	})
}

// FSQuota shows and sets quotas.
type FSQuota struct {
	Report
	Units
	Paths []filePath `arg:"" name:"path" sep:"none" help:"The directories."`
	Names *nameLimit `placeholder:"N" help:"Allow this many files and directories, itself included, or none for no limit."`
	Space *byteLimit `placeholder:"SIZE" help:"Allow this many bytes, counting every replica, or none for no limit."`
}

// Help is shown by --help.
func (*FSQuota) Help() string {
	return "Only a superuser may set one.\n\nExamples:\n    bigc fs quota --space 3T --names 1000000 /user/alice\n    bigc fs quota -h '/user/*'"
}

type (
	nameLimit int64
	byteLimit Size
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *nameLimit) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 62)
	if *l = nameLimit(n); string(text) == "none" {
		*l = api.NoQuota
	} else if err != nil {
		return fmt.Errorf("%q is not a limit: give a number, or none", text)
	}
	return nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *byteLimit) UnmarshalText(text []byte) error {
	if *l = api.NoQuota; string(text) == "none" {
		return nil
	}
	return (*Size)(l).UnmarshalText(text)
}

// Run implements the command.
func (c *FSQuota) Run(ctx context.Context, env *Env) error {
	totals, err := gatherMatches(ctx, env, c.Paths, func(p string) (api.TreeSummary, error) {
		if c.Names != nil || c.Space != nil {
			if _, err := api.FSSetQuota.Call(ctx, env.Client, api.FSQuotaRequest{Path: p, Names: (*int64)(c.Names), Space: (*int64)(c.Space)}); err != nil {
				return api.TreeSummary{}, err
			}
		}
		return summary(ctx, env, p)
	})
	return printAll(env, c.Report, totals, err, "NAMES\tLIMIT\tSPACE\tLIMIT\tPATH\n", func(w io.Writer, t api.TreeSummary) {
		names, space := "none", "none"
		if t.NameQuota != api.NoQuota {
			names = strconv.FormatInt(t.NameQuota, 10)
		}
		if t.SpaceQuota != api.NoQuota {
			space = c.bytes(t.SpaceQuota)
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", t.Files+t.Dirs, names, c.bytes(t.Space), space, Text(t.Path))
	})
}
