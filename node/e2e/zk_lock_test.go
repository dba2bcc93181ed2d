//go:build linux

package e2e_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/api"
	"bigc/node/e2e"
)

// zkStubborn prints its fencing number, its parent, and an orphan of its own that ignores SIGTERM.
const zkStubborn = `trap "" TERM; echo $BIGC_FENCE; echo $PPID; (sleep 600 & echo $!); sleep 600`

func (p *zkProgram) number() int {
	p.t.Helper()
	n, err := strconv.Atoi(p.next())
	e2e.Check(p.t, err)
	return n
}

func TestZKLockPassesThrough(t *testing.T) {
	t.Parallel()
	n := e2e.Start(t, 1).Any()
	lock := func(script string) *zkProgram {
		return zkLaunch(t, n.Command("zk", "lock", "--name", "ann\x1b", "/locks/a", "--", "sh", "-c", script, "a b;\xff"))
	}
	first := lock(`echo "$0"; read line; echo "$line"; trap 'exit 7' USR1; echo trapped; sleep 600 & wait`)
	first.say("typed")
	first.expect("a b;\xff", "typed", "trapped")
	if name := n.Run("zk", "holder", "/locks/a"); name != `ann\x1b`+"\n" {
		t.Errorf("the holder is %q", name)
	}
	if r := n.Try("zk", "lock", "--wait", "0", "/locks/a", "--", "echo", "ran"); r.Status != 75 || r.Stdout != "" {
		t.Errorf("with the lock held: %+v", r)
	}
	impatient, second := lock("echo ran"), lock("echo second; exec sleep 600")
	impatient.awaitLog("waiting for /locks/a")
	e2e.Check(t, impatient.Process.Signal(syscall.SIGTERM))
	impatient.expectStatus(130)
	second.awaitLog("waiting for /locks/a")
	e2e.Check(t, first.Process.Signal(syscall.SIGUSR1))
	first.expectStatus(7)
	second.expect("second")

	// go-zookeeper's lock waits for this one, and this one for it.
	conn := zkConnect(t, 30*time.Second, n)
	theirs, locked := zk.NewLock(conn, "/locks/a", zkOpen), make(chan error, 1)
	go func() { locked <- theirs.Lock() }()
	e2e.Eventually(t, "go-zookeeper has queued", func() bool { names, _, _ := conn.Children("/locks/a"); return len(names) == 3 })
	third := lock("echo third")
	if third.awaitLog("waiting for"); len(locked) > 0 {
		t.Fatal("go-zookeeper did not wait")
	}
	e2e.Check(t, second.Process.Signal(syscall.SIGTERM))
	second.expectStatus(128 + 15)
	e2e.Check(t, <-locked)
	third.awaitLog("which /locks/a/_c_")
	e2e.Check(t, theirs.Unlock())
	third.expect("third")
	third.expectStatus(0)

	n.Run("zk", "create", "--acl", "world:anyone:r", "/closed")
	for hint, args := range map[string][]string{
		"no one holds":     {"holder", "/locks/a"},
		"check the comman": {"lock", "/locks/a", "--", "/no/such/program"},
		"from 4s to 40s":   {"lock", "--timeout", "1s", "/locks/a", "--", "true"},
		"start it with /":  {"elect", "a", "--", "true"},
		"ACL forbids":      {"lock", "--as", "nobody", "/closed", "--", "true"},
	} {
		e2e.WantRefusal(t, n.Try(append([]string{"zk"}, args...)...), hint)
	}
}

func TestZKLockStopsItsCommandFirst(t *testing.T) {
	t.Parallel()
	n := e2e.Start(t, 1).Any()
	for name, mishap := range map[string]func(cli, guard int) error{
		"killed":       func(cli, _ int) error { return syscall.Kill(cli, syscall.SIGKILL) },
		"frozen":       func(cli, _ int) error { return syscall.Kill(cli, syscall.SIGSTOP) },
		"guard-killed": func(_, guard int) error { return syscall.Kill(guard, syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			holder := zkLaunch(t, n.Command("zk", "lock", "--timeout", "6s", "/"+name, "--", "sh", "-c", zkStubborn))
			fence, guard, orphan := holder.number(), holder.number(), holder.number()
			next := zkLaunch(t, n.Command("zk", "lock", "/"+name, "--", "sh", "-c", `kill -0 $0 || echo alone; echo $BIGC_FENCE`, strconv.Itoa(orphan)))
			next.awaitLog("waiting for")
			e2e.Check(t, mishap(holder.Process.Pid, guard))
			if next.expect("alone"); next.number() <= fence {
				t.Errorf("the fencing number did not rise above %d", fence)
			}
			if name == "frozen" {
				e2e.Check(t, holder.Process.Signal(syscall.SIGCONT))
				holder.expectStatus(75)
			}
		})
	}
}

// The kernel hangs up on the stopped processes of a job at the moment that it becomes orphaned.
func TestZKLockLeavesTheRestOfACronJobAlone(t *testing.T) {
	t.Parallel()
	lock := e2e.Start(t, 1).Any().Command("zk", "lock", "/a", "--", "true")
	job := exec.CommandContext(t.Context(), "sh", "-c",
		`sleep 600 & kill -STOP $!; "$@"; kill -TERM $!; kill -CONT $!; wait $!; echo $?`, "sh", lock.Path)
	job.Args, job.Env, job.SysProcAttr = append(job.Args, lock.Args[1:]...), lock.Env, &syscall.SysProcAttr{Setsid: true}
	if r := e2e.Capture(t, job); r.Stdout != "143\n" {
		t.Errorf("the stopped process did not live to see SIGTERM: %+v", r)
	}
}

// A shell that execs the lock command leaves it children that are none of its business.
func TestZKLockSparesTheChildrenThatItInherits(t *testing.T) {
	t.Parallel()
	n := e2e.Start(t, 1).Any()
	for script, status := range map[string]int{"true": 0, "kill -9 $PPID; sleep 600": 128 + 9} {
		lock := n.Command("zk", "lock", "/a", "--", "sh", "-c", script)
		shell := exec.Command("sh", "-c", `exec 5<&0; (read line <&5; echo "$line") & exec "$@"`, "sh", lock.Path)
		shell.Args, shell.Env = append(shell.Args, lock.Args[1:]...), lock.Env
		typed, keys, err := os.Pipe()
		e2e.Check(t, err)
		var out bytes.Buffer
		shown, screen, err := os.Pipe()
		e2e.Check(t, err)
		shell.Stdin, shell.Stdout = typed, screen
		if err := shell.Run(); shell.ProcessState.ExitCode() != status {
			t.Errorf("%s: %v", script, err)
		}
		_, err = keys.WriteString("still here\n")
		e2e.Check(t, errors.Join(err, keys.Close(), typed.Close(), screen.Close()))
		if _, err := out.ReadFrom(shown); out.String() != "still here\n" {
			t.Errorf("%s: the shell's child printed %q, %v", script, &out, err)
		}
		shown.Close()
	}
}

func TestZKElectSurvivesItsNodeAndStandsAgain(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 3)
	home := c.Holder("coordinator")
	leader := zkLaunch(t, home.Command("zk", "elect", "/leader", "--", "sh", "-c", `trap 'echo stopped; exit' TERM; echo $BIGC_FENCE; sleep 600 & wait`))
	fence := leader.number()
	home.Kill()
	n := c.Holder("coordinator")
	if held := e2e.JSON[api.ZKStanding](t, n.Run("zk", "holder", "--json", "/leader")); held.Fence != int64(fence) {
		t.Fatalf("the lead went from %d to %+v", fence, held)
	}
	n.Run("zk", "rm", "-r", "/leader")
	leader.expect("stopped")
	if leader.awaitLog("its znode was deleted"); leader.number() <= fence {
		t.Errorf("the fencing number did not rise above %d", fence)
	}
	e2e.Check(t, leader.Process.Signal(syscall.SIGTERM))
	leader.expect("stopped")
}
