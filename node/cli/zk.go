package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"bigc/consensus/znode"
	"bigc/node/api"
)

// ZK groups the commands on the znode tree.
type ZK struct {
	Ls     ZKLs     `cmd:"" help:"List a znode's children."`
	Get    ZKGet    `cmd:"" help:"Print a znode's data."`
	Set    ZKSet    `cmd:"" help:"Replace a znode's data."`
	Create ZKCreate `cmd:"" help:"Make a znode, and print its path."`
	Rm     ZKRm     `cmd:"" help:"Delete a znode."`
}

// ZKLs lists children.
type ZKLs struct {
	Report
	Path string `arg:"" optional:"" default:"/" help:"The parent. Default: /."`
}

// Help is shown by --help.
func (*ZKLs) Help() string { return "Example:\n    bigc zk ls /app" }

// Run implements the command.
func (c *ZKLs) Run(ctx context.Context, env *Env) error {
	names := []string{}
	for req := (api.ZKListRequest{Path: c.Path}); ; {
		page, err := api.ZKList.Call(ctx, env.Client, req)
		if err != nil {
			return err
		}
		if names, req.From = append(names, page.Names...), page.Next; req.From == "" {
			break
		}
	}
	return c.Print(env, names, func(w io.Writer) {
		for _, name := range names {
			fmt.Fprintln(w, Text(name))
		}
	})
}

// ZKGet prints data.
type ZKGet struct {
	Report
	Path string `arg:"" help:"The znode."`
}

// Help is shown by --help.
func (*ZKGet) Help() string {
	return "A file or a pipe gets the exact bytes; a terminal gets them escaped. --json gives base64, and the stat.\n\n" +
		"Example:\n    bigc zk get /app/config > config.bin"
}

// Run implements the command.
func (c *ZKGet) Run(ctx context.Context, env *Env) error {
	node, err := api.ZKGet.Call(ctx, env.Client, api.ZKGetRequest{Path: c.Path})
	if err != nil {
		return err
	}
	if out, ok := env.Stdout.(*os.File); !c.JSON && (!ok || !term.IsTerminal(int(out.Fd()))) {
		_, err = env.Stdout.Write(node.Data)
		return err
	}
	return c.Print(env, node, func(w io.Writer) {
		for line := range strings.Lines(string(node.Data)) {
			fmt.Fprintln(w, Text(strings.TrimSuffix(line, "\n")))
		}
	})
}

// ZKSet replaces data.
type ZKSet struct {
	Report
	Path      string    `arg:"" help:"The znode."`
	Data      znodeData `arg:"" help:"The new data, or - to read it from stdin."`
	IfVersion *int32    `placeholder:"N" help:"Fail unless the znode is at this version."`
}

// Help is shown by --help.
func (*ZKSet) Help() string {
	return "Examples:\n    bigc zk set /app/config 'retries=3'\n    bigc zk set --if-version 4 /app/config - < config.bin"
}

// Run implements the command.
func (c *ZKSet) Run(ctx context.Context, env *Env) error {
	data, err := c.Data.read(env)
	if err != nil {
		return err
	}
	written, err := api.ZKSet.Call(ctx, env.Client, api.ZKSetRequest{Path: c.Path, Data: data, Version: c.IfVersion})
	if err != nil {
		return err
	}
	return c.Print(env, written, func(io.Writer) {})
}

// ZKCreate makes a znode.
type ZKCreate struct {
	Report
	Path       string    `arg:"" help:"The new znode."`
	Data       znodeData `arg:"" optional:"" help:"Its data, or - to read it from stdin."`
	Parents    bool      `short:"p" help:"Make missing parents too."`
	Sequential bool      `short:"s" help:"End the name with the parent's next sequence number."`
}

// Help is shown by --help.
func (*ZKCreate) Help() string {
	return "Examples:\n    bigc zk create -p /app/config 'retries=3'\n    bigc zk create -s /app/job- - < job.json"
}

// Run implements the command.
func (c *ZKCreate) Run(ctx context.Context, env *Env) error {
	data, err := c.Data.read(env)
	if err != nil {
		return err
	}
	req := api.ZKCreateRequest{Path: c.Path, Data: data, Parents: c.Parents, Sequential: c.Sequential}
	written, err := api.ZKCreate.Call(ctx, env.Client, req)
	if err != nil {
		return err
	}
	return c.Print(env, written, func(w io.Writer) { fmt.Fprintln(w, Text(written.Path)) })
}

// ZKRm deletes.
type ZKRm struct {
	Path      string `arg:"" help:"The znode."`
	Recursive bool   `short:"r" help:"Delete all that is under it too."`
	IfVersion *int32 `placeholder:"N" help:"Fail unless the znode is at this version."`
}

// Help is shown by --help.
func (*ZKRm) Help() string { return "Example:\n    bigc zk rm -r /app" }

// Run implements the command.
func (c *ZKRm) Run(ctx context.Context, env *Env) error {
	_, err := api.ZKDelete.Call(ctx, env.Client, api.ZKDeleteRequest{Path: c.Path, Recursive: c.Recursive, Version: c.IfVersion})
	return err
}

// znodeData is an argument that gives a znode's data.
type znodeData string

// Decode takes the argument as it is. Kong's own decoder replaces bytes that are not UTF-8.
func (d *znodeData) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("data")
	*d = znodeData(token.String())
	return err
}

// read stops one byte past what a znode can hold, which is enough to be refused.
func (d znodeData) read(env *Env) ([]byte, error) {
	if d != "-" {
		return []byte(d), nil
	}
	dieOnInterrupt()
	data, err := io.ReadAll(io.LimitReader(env.Stdin, znode.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the data from stdin: %w", err)
	}
	return data, nil
}
