package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bigc/node/e2e"
)

// zkProgram is a running client that a test talks to in lines.
type zkProgram struct {
	*exec.Cmd
	t      *testing.T
	stdin  io.WriteCloser
	lines  chan string
	stderr string // a file
}

// zkLaunch starts cmd. It is killed when the test ends, and if that failed its stderr is shown.
func zkLaunch(t *testing.T, cmd *exec.Cmd) *zkProgram {
	t.Helper()
	p := &zkProgram{Cmd: cmd, t: t, lines: make(chan string, 4096), stderr: filepath.Join(t.TempDir(), "stderr")}
	stderr, err := os.Create(p.stderr)
	e2e.Check(t, err)
	defer stderr.Close()
	out, stdout, err := os.Pipe()
	e2e.Check(t, err)
	defer stdout.Close()
	if cmd.Stdout = stdout; cmd.Stderr == nil {
		cmd.Stderr = stderr
	} else {
		cmd.Stderr = stdout
	}
	p.stdin, err = cmd.StdinPipe()
	e2e.Check(t, err)
	e2e.Check(t, cmd.Start())
	go func() {
		defer out.Close()
		defer close(p.lines)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			p.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		if log := p.log(); t.Failed() {
			t.Logf("stderr of %q:\n%s", cmd.Args, log[max(0, len(log)-6000):])
		}
	})
	return p
}

func (p *zkProgram) log() string {
	text, err := os.ReadFile(p.stderr)
	e2e.Check(p.t, err)
	return string(text)
}

func (p *zkProgram) awaitLog(part string) {
	p.t.Helper()
	e2e.Eventually(p.t, "stderr has "+part, func() bool { return strings.Contains(p.log(), part) })
}

func (p *zkProgram) say(line string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.stdin, line)
	e2e.Check(p.t, err)
}

func (p *zkProgram) next() string {
	p.t.Helper()
	select {
	case line, open := <-p.lines:
		if !open {
			p.t.Fatalf("%q ended early", p.Args)
		}
		return line
	case <-time.After(90 * time.Second):
		p.t.Fatalf("%q printed no further line", p.Args)
		return ""
	}
}

func (p *zkProgram) expect(lines ...string) {
	p.t.Helper()
	for _, want := range lines {
		if got := p.next(); got != want {
			p.t.Fatalf("%q printed %q, want %q", p.Args, got, want)
		}
	}
}

func (p *zkProgram) expectStatus(want int) {
	p.t.Helper()
	_ = p.Wait() // the status is kept
	if got := p.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("%q exited with %d, want %d", p.Args, got, want)
	}
}

// zkFailOver kills the coordinator, and brings it back once another has taken over.
func zkFailOver(c *e2e.Cluster) {
	old := c.Holder("coordinator")
	old.Kill()
	c.Holder("coordinator")
	old.Start()
	c.WaitHealthy()
}
