package cli

import (
	"bufio"
	"context"
	"fmt"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
	"bigc/node/api"
)

// ZKLs lists children.
type ZKLs struct {
	Report
	Recursive bool   `short:"R" help:"Print the paths of the znode and of all that is under it."`
	Path      string `arg:"" optional:"" default:"/" help:"The parent. Default: /."`
}

// Help is shown by --help.
func (*ZKLs) Help() string { return "Example:\n    bigc zk ls /app" }

// Run implements the command.
func (c *ZKLs) Run(ctx context.Context, env *Env) error {
	if c.Recursive {
		return c.walk(ctx, env)
	}
	names, err := listZnode(ctx, env, zkTarget(c.Path))
	if err != nil {
		return err
	}
	return c.printNames(env, names)
}

func listZnode(ctx context.Context, env *Env, parent api.ZKTarget) ([]string, error) {
	names := []string{}
	for req := (api.ZKListRequest{ZKTarget: parent}); ; {
		page, err := api.ZKList.Call(ctx, env.Client, req)
		if names, req.From = append(names, page.Names...), page.Next; err != nil || req.From == "" {
			return names, err
		}
	}
}

func (c *ZKLs) walk(ctx context.Context, env *Env) error {
	var paths, hidden []string
	err := walkZnodes(ctx, env, api.ZKWalkRequest{ZKTarget: zkTarget(c.Path)}, func(page api.ZKWalkPage) error {
		for _, z := range page.Znodes {
			paths = append(paths, z.Path)
		}
		hidden = append(hidden, page.Hidden...)
		return nil
	})
	if err == nil {
		err = c.printNames(env, paths)
	}
	if err == nil && len(hidden) > 0 {
		return fmt.Errorf("%d of these were not looked into: %w", len(hidden), znode.ExplainRead(hidden[0], fault.Denied))
	}
	return err
}

func (r Report) printNames(env *Env, names []string) error {
	if r.JSON {
		return r.Print(env, names, nil)
	}
	out := bufio.NewWriter(env.Stdout)
	for _, name := range names {
		fmt.Fprintln(out, Text(name))
	}
	return out.Flush()
}

func walkZnodes(ctx context.Context, env *Env, req api.ZKWalkRequest, each func(api.ZKWalkPage) error) error {
	for {
		page, err := api.ZKWalk.Call(ctx, env.Client, req)
		if err != nil {
			return err
		}
		if err := each(page); err != nil || !page.More {
			return err
		}
		req.After = page.Znodes[len(page.Znodes)-1].Path
	}
}
