package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"bigc/node/api"
)

// Node is one `bigc serve`. Its fields may be changed between starts.
type Node struct {
	Addr, Rack, Dir string
	Flags, Env      []string

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
	frozen bool
}

// Start runs the node, and waits until it serves. It need not have a quorum.
func (n *Node) Start() {
	n.t.Helper()
	before := len(n.Log())
	n.Launch()
	Eventually(n.t, n.Addr+" serves", func() bool {
		if !n.Running() {
			n.t.Fatalf("%s exited at once", n.Addr)
		}
		return strings.Contains(n.Log()[before:], "msg=serving")
	})
}

// Launch runs the node without waiting for it.
func (n *Node) Launch() {
	n.t.Helper()
	log, err := os.OpenFile(n.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	Check(n.t, err)
	defer log.Close()
	cmd := exec.Command(Binary(n.t), slices.Concat([]string{"serve", "--dir", n.Dir, "--bind", n.Addr, "--rack", n.Rack}, n.Flags)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(Environ(), n.Env...), log, log, diesWithTest()
	Check(n.t, cmd.Start())
	exited := make(chan struct{})
	n.cmd, n.exited, n.frozen = cmd, exited, false
	go func() {
		_ = cmd.Wait() // the status is kept in cmd
		close(exited)
	}()
}

// Environ is this process's environment without any setting of bigc's.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BIGC_") })
}

// Running reports whether the process exists, frozen or not.
func (n *Node) Running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.cmd != nil
	}
}

// Pid returns the process's id.
func (n *Node) Pid() int { return n.cmd.Process.Pid }

// Kill is kill -9.
func (n *Node) Kill() {
	if n.Running() {
		_ = n.cmd.Process.Kill() // it may have just exited
		<-n.exited
	}
}

// Stop sends SIGTERM, and expects a clean exit.
func (n *Node) Stop() {
	n.t.Helper()
	Check(n.t, n.cmd.Process.Signal(syscall.SIGTERM))
	if status := n.Wait(); status != 0 {
		n.t.Fatalf("%s exited with %d", n.Addr, status)
	}
}

// Wait returns the node's exit status, once it has ended by itself.
func (n *Node) Wait() int {
	n.t.Helper()
	Eventually(n.t, n.Addr+" exits", func() bool { return !n.Running() })
	return n.cmd.ProcessState.ExitCode()
}

// Freeze stops the process where it is, with its connections open.
func (n *Node) Freeze() {
	Check(n.t, n.cmd.Process.Signal(syscall.SIGSTOP))
	n.frozen = true
}

// Thaw lets a frozen process go on.
func (n *Node) Thaw() {
	if err := n.cmd.Process.Signal(syscall.SIGCONT); err != nil {
		<-n.exited
		n.t.Fatalf("%s ended while it was frozen: %v", n.Addr, n.cmd.ProcessState)
	}
	n.frozen = false
}

// Log returns all that the node has logged, over all its starts.
func (n *Node) Log() string {
	data, _ := os.ReadFile(n.logPath()) // there is none before the first start
	return string(data)
}

func (n *Node) logPath() string { return n.Dir + ".log" }

func (n *Node) finish() {
	n.Kill()
	log := n.Log()
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		n.t.Errorf("%s crashed or raced", n.Addr)
	}
	if n.t.Failed() {
		n.t.Logf("log of %s:\n%s", n.Addr, log[max(0, len(log)-6000):])
	}
}

// Command returns a client command aimed at this node, for the caller to adjust.
func (n *Node) Command(args ...string) *exec.Cmd {
	cmd := Command(n.t, args...)
	cmd.Env = append(cmd.Env, "BIGC_ADDR="+n.Addr)
	return cmd
}

// Command returns a bigc command that is killed after two minutes, or with the test.
func Command(t testing.TB, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, Binary(t), args...)
	cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = Environ(), diesWithTest(), time.Second
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Capture runs a command to its end.
func Capture(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Errorf("run %v: %v", cmd.Args, err)
			return Result{Status: -1}
		}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Try runs a client command against this node.
func (n *Node) Try(args ...string) Result {
	n.t.Helper()
	return Capture(n.t, n.Command(args...))
}

// Run is Try for a command that must succeed. It returns stdout.
func (n *Node) Run(args ...string) string {
	n.t.Helper()
	r := n.Try(args...)
	if r.Status != 0 {
		n.t.Fatalf("bigc %s at %s exited with %d: %s", strings.Join(args, " "), n.Addr, r.Status, r.Stderr)
	}
	return r.Stdout
}

// Client returns an API client for this node.
func (n *Node) Client() *api.Client {
	client, err := api.NewClient(api.Options{Addr: n.Addr})
	Check(n.t, err)
	return client
}

// Status is the cluster as this node sees it, or the zero Status if it does not answer.
func (n *Node) Status() api.Status {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	client := n.Client()
	defer client.Shun() // which closes the connection
	status, _ := api.ClusterStatus.Call(ctx, client, api.None{})
	return status
}

// Metrics returns the node's /metrics.
func (n *Node) Metrics() string {
	n.t.Helper()
	client := n.Client()
	defer client.Shun()
	resp, err := client.Stream(context.Background(), http.MethodGet, "/metrics", nil, nil, nil)
	Check(n.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	Check(n.t, err)
	return string(text)
}

// WantRefusal checks that a command failed with one line that has all these parts.
func WantRefusal(t testing.TB, r Result, parts ...string) {
	t.Helper()
	missing := slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.Stderr, part) })
	if r.Status == 0 || missing || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("got status %d and %q, want a failure and one line with %q", r.Status, r.Stderr, parts)
	}
}
