package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/node"
	"bigc/node/api"
)

// Status reports on the cluster.
type Status struct {
	Report
	Wait    bool          `help:"Wait until the cluster is healthy, and for its node to start."`
	Nodes   int           `placeholder:"N" help:"Wait, and also until N nodes are up."`
	Timeout time.Duration `default:"1m" help:"How long --wait waits."`
}

// Help is shown by --help.
func (*Status) Help() string {
	return `It works without a quorum. With --wait it fails unless the cluster becomes healthy.

Example:
    bigc status --wait --nodes 3`
}

// Run implements the command.
func (c *Status) Run(ctx context.Context, env *Env) error {
	var status api.Status
	var err error
	if c.Wait || c.Nodes > 0 {
		status, err = awaitHealthy(ctx, env.Client, c.Nodes, c.Timeout)
	} else {
		status, err = askStatus(ctx, env.Client)
	}
	if status.Cluster == "" {
		return err
	}
	return errors.Join(c.Print(env, status, func(w io.Writer) { printStatus(w, status) }), err)
}

func askStatus(ctx context.Context, client *api.Client) (api.Status, error) {
	return askWithin(ctx, client, api.ClusterStatus, 5*time.Second)
}

func askWithin[Resp any](ctx context.Context, client *api.Client, e api.Endpoint[api.None, Resp], patience time.Duration) (Resp, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	resp, err := e.Call(limited, client, api.None{})
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = fault.Unreachable.Errorf("the node at %s did not answer within %s: ask another with --addr", client.Addr(), patience)
	}
	return resp, err
}

// awaitHealthy returns the last status that it saw, also on failure.
func awaitHealthy(ctx context.Context, client *api.Client, nodes int, timeout time.Duration) (api.Status, error) {
	giveUp := time.Now().Add(timeout)
	for pause := 5 * time.Millisecond; ; pause = min(pause*5/4, 250*time.Millisecond) {
		status, err := askStatus(ctx, client)
		if err == nil && status.Healthy && status.Up() >= nodes {
			return status, nil
		}
		if err != nil && !errors.Is(err, fault.Unreachable) {
			return status, err
		}
		if time.Now().After(giveUp) {
			return status, cmp.Or(err, fault.Unavailable.Errorf("gave up after %s, with %d nodes up", timeout, status.Up()))
		}
		if !peer.Pause(ctx, pause) {
			return api.Status{}, ctx.Err()
		}
	}
}

func printStatus(w io.Writer, s api.Status) {
	health := "healthy"
	if !s.Healthy {
		health = "NOT healthy"
	}
	fmt.Fprintf(w, "Cluster %s is %s, with %d of %d nodes up.\n\n", s.Cluster, health, s.Up(), len(s.Nodes))
	fmt.Fprintln(w, "NODE\tRACK\tSTATE\tKIND\tROLES")
	for _, n := range s.Nodes {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", n.Addr, Text(n.Rack), n.State(), n.Kind(), cmp.Or(strings.Join(n.Roles, ", "), "-"))
	}
	printFindings(w, s.Findings)
}

func printFindings(w io.Writer, findings []api.Finding) {
	for _, f := range findings {
		fmt.Fprintf(w, "\n! %s\n  %s\n", Text(f.Problem), Text(f.Fix))
	}
}

// Node groups the commands about members.
type Node struct {
	Ls     NodeLs     `cmd:"" help:"List the members."`
	Drain  NodeDrain  `cmd:"" help:"Move a node's blocks to the others, and give it no more work."`
	Remove NodeRemove `cmd:"" help:"Take a node out of the cluster for good."`
}

// NodeLs lists the members.
type NodeLs struct{ Report }

// Help is shown by --help.
func (*NodeLs) Help() string { return "Example:\n    bigc node ls --json" }

// Run implements the command.
func (c *NodeLs) Run(ctx context.Context, env *Env) error {
	status, err := askStatus(ctx, env.Client)
	if err != nil {
		return err
	}
	return c.Print(env, status.Nodes, func(w io.Writer) {
		fmt.Fprintln(w, "NODE\tID\tRACK\tSTATE\tKIND\tVERSION")
		for _, n := range status.Nodes {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", n.Addr, n.ID, Text(n.Rack), n.State(), n.Kind(), Text(n.Version))
		}
	})
}

// NodeRemove removes a member.
type NodeRemove struct {
	Node  string `arg:"" help:"Its address or ID."`
	Force bool   `help:"Remove it even though it has the only copy of some blocks, which are then lost."`
}

// Help is shown by --help.
func (*NodeRemove) Help() string {
	return `The node's certificate stops working, and if it is running it stops. A removal that
would lose the quorum is refused.

Example:
    bigc node remove 10.0.0.7`
}

// Run implements the command.
func (c *NodeRemove) Run(ctx context.Context, env *Env) error {
	_, err := api.NodeRemove.Call(ctx, env.Client, api.NodeRemoval{Node: c.Node, Force: c.Force})
	return err
}

// Version prints the version.
type Version struct{}

// Run implements the command.
func (*Version) Run() error {
	_, err := fmt.Printf("bigc %s %s/%s\n", node.Version, runtime.GOOS, runtime.GOARCH)
	return err
}
