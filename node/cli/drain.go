package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/node/api"
)

// NodeDrain empties a member.
type NodeDrain struct {
	Node   string `arg:"" help:"Its address or ID."`
	Undo   bool   `xor:"how" help:"Cancel or undo the drain: the node takes blocks and tasks again."`
	Detach bool   `xor:"how" help:"Return once the drain has begun."`
}

// Help is shown by --help.
func (*NodeDrain) Help() string {
	return `The node takes no new blocks or tasks, and its replicas move to the others. It is
refused if they cannot hold them. The drain goes on if this command is interrupted.

Example:
    bigc node drain 10.0.0.7 && bigc node remove 10.0.0.7`
}

const (
	drainPoll = 250 * time.Millisecond
	// drainReport is the least time between two lines of progress.
	drainReport = 2 * time.Second
	// drainStall is how long a drain may stand still before the command asks why.
	drainStall = 15 * time.Second
)

// Run implements the command.
func (c *NodeDrain) Run(ctx context.Context, env *Env) error {
	if _, err := api.NodeDrain.Call(ctx, env.Client, api.NodeDraining{Node: c.Node, Undo: c.Undo}); err != nil || c.Undo || c.Detach {
		return err
	}
	err := c.follow(ctx, env)
	if ctx.Err() != nil {
		fmt.Fprintf(env.Stderr, "The drain goes on. To cancel it: bigc node drain --undo %s\n", Text(c.Node))
	}
	return err
}

func (c *NodeDrain) follow(ctx context.Context, env *Env) error {
	var shown api.Load
	var shownAt time.Time
	for ; ctx.Err() == nil; peer.Pause(ctx, drainPoll) {
		status, err := askStatus(ctx, env.Client)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(status.Nodes, func(n api.Node) bool { return n.Addr == c.Node || strings.EqualFold(n.ID, c.Node) })
		if i < 0 || !status.Nodes[i].Draining {
			return fault.Conflict.Errorf("the drain of %s was cancelled, or the node removed", c.Node)
		}
		switch n, waited := status.Nodes[i], time.Since(shownAt); {
		case n.Left == nil:
		case n.Drained():
			fmt.Fprintf(env.Stderr, "%s is drained. Tasks that run there may finish; `bigc node remove` runs them again elsewhere.\n", n.Addr)
			return nil
		case *n.Left != shown && waited > drainReport:
			fmt.Fprintf(env.Stderr, "%s: %s\n", n.Addr, describeLoad(*n.Left))
			shown, shownAt = *n.Left, time.Now()
		case waited > drainStall:
			if _, err := api.NodeDrain.Call(ctx, env.Client, api.NodeDraining{Node: c.Node, Check: true}); err != nil && !fault.Passing(err) {
				return fmt.Errorf("%w; the drain goes on when it can, or cancel it with --undo", err)
			}
			fmt.Fprintf(env.Stderr, "%s: still %s, with %d of %d nodes up\n", n.Addr, describeLoad(shown), status.Up(), len(status.Nodes))
			shownAt = time.Now()
		}
	}
	return ctx.Err()
}

func describeLoad(l api.Load) string {
	text := fmt.Sprintf("%s (%s) to move", english.Plural(l.Blocks, "block", ""), Size(l.Bytes))
	if l.Open > 0 {
		text += fmt.Sprintf(", %d of them once their writers finish", l.Open)
	}
	return text
}
