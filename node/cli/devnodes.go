package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"bigc/node"
	"bigc/node/api"
)

// devNodes runs the processes of a dev cluster with more than one node.
type devNodes struct {
	dev     *Dev
	globals Globals
	fail    context.CancelCauseFunc

	wg    sync.WaitGroup
	pids  []int
	ready atomic.Bool
}

// devFailure is why a dev cluster could not start.
type devFailure struct{ error }

func (f devFailure) Unwrap() error { return f.error }

// start returns once the cluster is healthy.
func (d *devNodes) start(ctx context.Context, client *api.Client) error {
	if d.dev.Nodes > 1 {
		// Those that are members already must all be up before there can be a token.
		next := 1
		for ; next <= d.dev.Nodes && (next == 1 || d.isMember(next)); next++ {
			if err := d.launch(ctx, next, ""); err != nil {
				return err
			}
		}
		if next <= d.dev.Nodes {
			token, err := persist(ctx, &Env{Client: client}, api.TokenCreate, api.TokenRequest{TTL: 5 * time.Minute}, time.Minute)
			for ; err == nil && next <= d.dev.Nodes; next++ {
				err = d.launch(ctx, next, token.Secret)
			}
			if err != nil {
				return err
			}
		}
	}
	_, err := awaitHealthy(ctx, client, d.dev.Nodes, time.Minute)
	d.ready.Store(true)
	return err
}

func (d *devNodes) isMember(member int) bool {
	return node.HoldsMember(filepath.Join(d.dev.Dir, fmt.Sprint("node", member)))
}

func (d *devNodes) launch(ctx context.Context, member int, token string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, "dev", fmt.Sprint("--member=", member), "--dir="+d.dev.Dir, "--bind="+d.dev.Bind.String(),
		fmt.Sprint("--port-offset=", d.globals.PortOffset), fmt.Sprint("--cpus=", d.dev.CPUs), fmt.Sprint("--mem=", int64(d.dev.Mem)),
		fmt.Sprint("--nodes=", d.dev.Nodes), fmt.Sprint("--debug=", d.dev.Debug))
	cmd.Env, cmd.Stderr = append(os.Environ(), "BIGC_TOKEN="+token), os.Stderr
	// In a group of its own, it hears of a Ctrl-C once, from here.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	// It stops when this pipe closes, which it does however this process ends.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	d.pids = append(d.pids, cmd.Process.Pid)
	d.wg.Go(func() {
		err := cmd.Wait()
		switch _, exited := errors.AsType[*exec.ExitError](err); {
		case ctx.Err() != nil:
		case d.ready.Load():
			fmt.Fprintf(os.Stderr, "node %s has ended (%s).\n", d.dev.address(member), cmd.ProcessState)
		case exited && cmd.ProcessState.Exited():
			d.fail(devFailure{ExitStatus(1)}) // it has said why
		default:
			d.fail(devFailure{fmt.Errorf("node %s ended while starting (%s)", d.dev.address(member), cmd.ProcessState)})
		}
	})
	return nil
}

func (d *devNodes) wait() { d.wg.Wait() }
