package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/node/api"
)

// ZKWatch prints events.
type ZKWatch struct {
	Report
	Path      string `arg:"" help:"The znode, which need not exist yet."`
	Recursive bool   `short:"R" help:"Watch all that is under it too."`
	Once      bool   `help:"Exit after the first line."`
}

// Help is shown by --help.
func (*ZKWatch) Help() string {
	return `Each line is created, changed, deleted or children, and a path. After a failover the
line is "gap": changes may have been missed, so read again.

Example:
    bigc zk watch -R /app | while read -r event path; do reload; done`
}

// Run implements the command.
func (c *ZKWatch) Run(ctx context.Context, env *Env) error {
	dieOnInterrupt()
	req := api.ZKWatchRequest{ZKTarget: zkTarget(c.Path), Recursive: c.Recursive, Once: c.Once}
	for silent := false; ; {
		changes, err := tryNode(ctx, env, 10*time.Second, api.ZKWatch, req)
		switch {
		case err != nil && (req.Feed == "" || !mayPass(err)):
			return err
		case err != nil && !silent:
			fmt.Fprintln(env.Stderr, "bigc: still trying:", Text(err.Error()))
		}
		if silent = err != nil; silent {
			continue
		}
		if req.Feed == "" {
			fmt.Fprintln(env.Stderr, "bigc: watching", Text(c.Path))
		} else if changes.Feed != req.Feed {
			changes.Events = []api.ZKEvent{{Type: "gap", Path: c.Path}}
		}
		if c.Once && len(changes.Events) > 0 {
			return c.print(env, changes.Events[:1])
		}
		if err := c.print(env, changes.Events); err != nil {
			return err
		}
		req.Feed, req.Next = changes.Feed, changes.Next
	}
}

func (c *ZKWatch) print(env *Env, events []api.ZKEvent) error {
	out := bufio.NewWriter(env.Stdout)
	for _, e := range events {
		if c.JSON {
			_ = json.NewEncoder(out).Encode(e) // Flush reports a failure
		} else {
			fmt.Fprintln(out, e.Type, Text(e.Path))
		}
	}
	return out.Flush()
}

// tryNode makes a call for a command that goes on through failures. After one that may pass,
// the next call goes to another node.
func tryNode[Req, Resp any](ctx context.Context, env *Env, patience time.Duration, e api.Endpoint[Req, Resp], req Req) (Resp, error) {
	call, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	resp, err := e.Call(call, env.Client, req)
	if err != nil && call.Err() != nil && ctx.Err() == nil {
		err = fault.Unreachable.Errorf("no answer from %s: see whether the cluster has a quorum with bigc status", env.Client.Addr())
	}
	if err != nil && mayPass(err) {
		env.Client.Shun()
		peer.Pause(ctx, 100*time.Millisecond)
	}
	return resp, err
}

// mayPass is for a caller that was once admitted. Without a token, it is not while its host's node is down.
func mayPass(err error) bool {
	return fault.Passing(err) || fault.Of(err) == fault.Unauthenticated && os.Getenv("BIGC_TOKEN") == ""
}
