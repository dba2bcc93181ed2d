package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/node"
	"bigc/node/api"
)

const (
	devLostAfter = 10 * time.Second
	maxDevNodes  = 64
	devRacks     = 3
)

// Dev runs a cluster on this machine.
type Dev struct {
	Dir       string     `type:"path" placeholder:"DIR" help:"Keep the data here. Without it, the data is deleted on exit."`
	Nodes     int        `placeholder:"N" help:"Run N nodes over three racks, on the addresses from --bind up. Default: 1, or as many as --dir holds."`
	Bind      netip.Addr `default:"127.0.0.1" placeholder:"IP" help:"The first node's loopback address."`
	Advertise netip.Addr `env:"BIGC_ADVERTISE" placeholder:"IP" help:"For a container: listen on all addresses, and tell clients this one."`
	Trust     networks   `env:"BIGC_TRUST" placeholder:"CIDR" help:"With --advertise, the networks that clients call from."`
	nodeFlags

	// The other nodes are this command again, so each is a process that can be killed.
	Member int `hidden:""`
}

// Help is shown by --help.
func (*Dev) Help() string {
	return "Examples:\n    bigc dev\n    bigc dev --nodes 3 --dir ./cluster"
}

// Run serves until it is interrupted.
func (c *Dev) Run(ctx context.Context, globals Globals) error {
	if c.Member > 0 {
		ctx, orphaned := context.WithCancel(ctx)
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // a pipe from the first process
			orphaned()
		}()
		return c.runMember(ctx, globals, c.Member, nil)
	}
	if err := c.check(); err != nil {
		return err
	}
	kept := c.Dir != ""
	if !kept {
		dir, err := os.MkdirTemp("", "bigc-dev-")
		if err != nil {
			return fmt.Errorf("cannot make a temporary directory (%w): name one with --dir", err)
		}
		defer os.RemoveAll(dir)
		c.Dir = dir
	}
	if err := c.prepare(kept); err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	others := &devNodes{dev: c, globals: globals, fail: stop}
	defer others.wait()
	defer stop(nil)
	err := c.runFirst(ctx, globals, others, kept)
	if cause := context.Cause(ctx); errors.As(cause, new(devFailure)) {
		return cause
	}
	return err
}

func (c *Dev) check() error {
	last := c.address(max(c.Nodes, 1))
	switch {
	case c.Nodes < 0 || c.Nodes > maxDevNodes:
		return fault.Invalid.Errorf("--nodes must be between 1 and %d", maxDevNodes)
	case !c.Bind.IsLoopback() || !last.IsLoopback():
		return fault.Invalid.Errorf("dev mode stays on loopback: --bind an address such as 127.0.0.1, or use `bigc serve`")
	case c.Advertise.IsValid() && c.Nodes > 1:
		return fault.Invalid.Errorf("--advertise is for a single node: leave out --nodes")
	}
	return nil
}

// prepare makes the directory that holds node1, node2 and so on.
func (c *Dev) prepare(kept bool) error {
	if err := os.MkdirAll(c.Dir, 0o711); err != nil {
		return fmt.Errorf("cannot make the data directory (%w): choose another with --dir", err)
	}
	entries, err := os.ReadDir(c.Dir)
	if err != nil {
		return fmt.Errorf("cannot read the data directory (%w): choose another with --dir", err)
	}
	held := 0
	for _, e := range entries {
		var i int
		if _, err := fmt.Sscanf(e.Name(), "node%d", &i); err == nil && i <= maxDevNodes {
			held = max(held, i)
		} else if e.Name() != "lost+found" {
			return fault.Conflict.Errorf("%s was not made by `bigc dev`, and holds %q: give --dir an empty or new directory", c.Dir, e.Name())
		}
	}
	if c.Nodes = cmp.Or(c.Nodes, held, 1); c.Nodes < held {
		return fault.Conflict.Errorf("%s holds %d nodes, and needs them all: leave out --nodes", c.Dir, held)
	}
	if kept {
		return nil
	}
	return os.Chmod(c.Dir, 0o711) // for other users' tasks
}

func (c *Dev) address(member int) netip.Addr {
	ip := c.Bind
	for range min(member, maxDevNodes) - 1 {
		ip = ip.Next()
	}
	return ip
}

func (c *Dev) runFirst(ctx context.Context, globals Globals, others *devNodes, kept bool) error {
	client, err := api.NewClient(api.Options{Addr: c.Bind.String(), PortOffset: globals.PortOffset})
	if err != nil {
		return err
	}
	ready := func() {
		if err := others.start(ctx, client); err != nil {
			others.fail(devFailure{err})
		} else {
			c.greet(globals, others, kept)
		}
	}
	if c.Nodes == 1 {
		return c.runMember(ctx, globals, 1, func(peer.Node) { others.wg.Go(ready) })
	}
	ready()
	<-ctx.Done()
	return nil
}

func (c *Dev) runMember(ctx context.Context, globals Globals, member int, ready func(peer.Node)) error {
	trusted, err := c.Trust.parse()
	if err != nil {
		return err
	}
	cfg := node.Config{
		Dir: filepath.Join(c.Dir, fmt.Sprint("node", member)), LostAfter: devLostAfter, Temporary: true, Expect: c.Nodes, Ready: ready,
		Policy: trust.Policy{Trusted: trusted},
		Bind:   c.address(member), PortOffset: globals.PortOffset, Rack: fmt.Sprint("rack", (member-1)%devRacks+1),
	}
	if c.Advertise.IsValid() {
		cfg.Bind, cfg.Advertise = netip.IPv4Unspecified(), c.Advertise
	}
	if member > 1 {
		cfg.Join, cfg.Token = c.Bind.String(), os.Getenv("BIGC_TOKEN")
	}
	return c.run(ctx, slog.LevelWarn, cfg)
}

func (c *Dev) greet(globals Globals, others *devNodes, kept bool) {
	say := func(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
	first := peer.Node{IP: cmp.Or(c.Advertise, c.Bind), PortOffset: globals.PortOffset}
	say("bigc is ready at %s (ZooKeeper clients: %s).", first.IP, first.Addr(2181))
	for i, pid := range others.pids {
		say("  node %s in rack%d is process %d", c.address(i+1), i%devRacks+1, pid)
	}
	if kept {
		say("The data is kept in %s.", Text(c.Dir))
	} else {
		say("The data is temporary, and is deleted on exit. Keep it with --dir.")
	}
	if globals.PortOffset != 0 || c.Bind != netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		say("In another terminal: export BIGC_ADDR=%s", first.Addr(api.Port))
	}
	say("Try `bigc top`, `bigc fs put FILE /tmp` or `bigc run -- hostname`. Ctrl-C stops it.")
}
