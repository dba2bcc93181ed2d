package keeper

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"bigc/consensus/group/grouptest"
	"bigc/sched/joblog"
	"bigc/sched/task"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "keeper" {
		if err := Main(Dir(os.Args[2])); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	m.Run()
}

// node plays a keeper's node. Each attempt is a job of its own, with the same number.
type node struct {
	t    *testing.T
	dir  Dir
	conn *Conn
	as   *Account
}

func newNode(t *testing.T) *node {
	// Longer than a socket's address, and under a parent that only its owner can enter.
	parent := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	n := &node{t: t, dir: Dir(filepath.Join(parent, "tasks"))}
	n.check(os.Mkdir(parent, 0o700))
	n.check(n.dir.Make())
	t.Cleanup(func() { n.check(Shutdown(n.dir)) })
	n.connect()
	return n
}

func (n *node) check(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) connect() *Inventory {
	self, err := os.Executable()
	n.check(err)
	conn, inventory, err := Connect(n.dir, []string{self, "keeper"})
	n.check(err)
	n.conn = conn
	return inventory
}

func (n *node) start(id task.AttemptID, args ...string) {
	spec := task.Spec{Attempt: id, Job: task.JobID(id), Args: args, Env: []string{"PATH=/usr/bin:/bin"}}
	n.conn.Send(Order{Start: &Start{Spec: spec, As: n.as}})
}

func (n *node) exit() task.Exit {
	n.t.Helper()
	for {
		report, err := n.conn.Receive()
		if n.check(err); report.End != nil {
			return report.End.Exit
		}
	}
}

func (n *node) output(id task.AttemptID) (text string) {
	page, err := joblog.Read(n.dir.Logs(), task.JobID(id), 0)
	n.check(err)
	for _, r := range page.Records {
		text += string(r.Data)
	}
	return text
}

// pids runs a script, and returns the numbers on the first line that it prints.
func (n *node) pids(id task.AttemptID, script string) (pids []int) {
	n.start(id, "sh", "-c", script)
	grouptest.Eventually(n.t, "the task prints", func() bool { return strings.Contains(n.output(id), "\n") })
	for field := range strings.FieldsSeq(n.output(id)) {
		pid, err := strconv.Atoi(field)
		n.check(err)
		pids = append(pids, pid)
	}
	return pids
}

func (n *node) awaitGone(pids ...int) {
	n.t.Helper()
	for _, pid := range pids {
		grouptest.Eventually(n.t, fmt.Sprint("process ", pid, " ends"), func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestStatuses(t *testing.T) {
	n := newNode(t)
	for i, c := range []struct {
		args   []string
		status int
		output string
	}{
		{[]string{"printf", "[%s]", "", "a b", "\xff"}, 0, "[][a b][\xff]"},
		{[]string{"sh", "-c", "cat; mkdir -p a/b; touch a/b/c; chmod 0 a/b a .; exit 7"}, 7, ""},
		{[]string{"sh", "-c", "kill -KILL $$"}, 137, ""},
		{[]string{"no-such-command"}, 127, ""},
		{[]string{"/etc/passwd"}, 126, ""},
	} {
		id := task.AttemptID(i + 1)
		n.start(id, c.args...)
		if exit := n.exit(); exit.Outcome != task.Exited || exit.Status != c.status || n.output(id) != c.output {
			t.Errorf("%q: %+v with output %q", c.args, exit, n.output(id))
		}
	}
	grouptest.Eventually(t, "the sandboxes are gone", func() bool {
		left, err := Attempts(n.dir.sandboxes())
		return err == nil && len(left) == 0
	})
}

// daemon starts a process that has left its task's session and parent, and prints its pid.
const daemon = `mkfifo up; (setsid sh -c 'echo $$ >up; exec sleep 300' &); cat up; `

func TestAllThatATaskStartedEndsWithIt(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	bystander := n.pids(1, daemon+"sleep 300")[0]

	left := n.pids(2, "sleep 300 & printf '%s ' $!; "+daemon)
	if exit := n.exit(); !exit.Succeeded() {
		t.Fatalf("%+v", exit)
	}
	n.awaitGone(left...)

	// timeout moves to a process group of its own.
	stopped := n.pids(3, `env -i timeout 300 sh -c 'echo $PPID $$; exec sleep 300'; true`)
	n.conn.Send(Order{Stop: 3})
	n.exit()
	n.awaitGone(stopped...)

	if syscall.Kill(bystander, 0) != nil {
		t.Error("the daemon of a running task was killed")
	}
	n.check(Shutdown(n.dir))
	n.awaitGone(bystander)
}

func TestStopIsNeverASuccess(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for i, trap := range []string{"exit 0", ""} {
		id := task.AttemptID(i + 1)
		pids := n.pids(id, fmt.Sprintf(`trap %q TERM; sleep 300 & echo $$ $!; wait`, trap))
		if n.conn.Send(Order{Stop: id}); n.exit().Outcome != task.Lost {
			t.Errorf("a task with the trap %q was not reported lost", trap)
		}
		n.awaitGone(pids...)
	}
}

func TestTaskAndExitOutliveTheNode(t *testing.T) {
	n := newNode(t)
	pids := n.pids(1, `trap 'echo bye; exit 5' USR1; sleep 300 & echo $$ $PPID; wait`)
	n.conn.Close()
	if inventory := n.connect(); len(inventory.Running) != 1 {
		t.Fatalf("the next node finds %+v", inventory)
	}
	n.conn.Close()
	n.check(syscall.Kill(pids[0], syscall.SIGUSR1))
	n.awaitGone(pids...) // the keeper too, with no task and no node
	if !n.dir.InUse() {
		t.Fatal("a node would not look for the exit")
	}
	if ended := n.connect().Ended; len(ended) != 1 || ended[0].Exit.Status != 5 || !strings.HasSuffix(n.output(1), "bye\n") {
		t.Fatalf("the next keeper has %+v and the output %q", ended, n.output(1))
	}
	if n.start(1, "true"); n.exit().Status != 5 {
		t.Fatal("the attempt ran twice")
	}
	n.conn.Send(Order{Forget: 1})
	n.conn.Send(Order{Quit: true})
	grouptest.Eventually(t, "nothing is left to adopt", func() bool { return !n.dir.InUse() })
}

func TestTasksOfAKilledKeeperAreLost(t *testing.T) {
	n := newNode(t)
	pids := n.pids(1, `sleep 300 & echo $PPID $$ $!; wait`)
	n.check(syscall.Kill(pids[0], syscall.SIGKILL))
	if ended := n.connect().Ended; len(ended) != 1 || ended[0].Exit.Outcome != task.Lost {
		t.Fatalf("the next keeper has %+v", ended)
	}
	n.awaitGone(pids...)
}

func TestDeletingTheDirectoryEndsEverything(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	pids := n.pids(1, `sleep 300 & echo $PPID $$ $!; wait`)
	n.check(os.RemoveAll(string(n.dir)))
	n.awaitGone(pids...)
}

func TestRunsAsAnotherUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can switch users")
	}
	n := newNode(t)
	n.as = &Account{UID: 4001, GID: 4002, Groups: []uint32{4003}}
	n.start(1, "sh", "-ec", `echo mine >file; echo $(id -u) $(id -G) $(cat file) $(ls /proc/self/fd) >/dev/stderr; ! ls .. ../../logs 2>&-`)
	if exit := n.exit(); !exit.Succeeded() || n.output(1) != "4001 4002 4003 mine 0 1 2 3\n" {
		t.Fatalf("%+v with output %q", exit, n.output(1))
	}
}
