package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"bigc/node/api"
)

// waiting is a `bigc run` in the background. Its script may call `arrive` to be
// counted, and `gate` to wait until the test lets it on.
type waiting struct {
	t              *testing.T
	cmd            *exec.Cmd
	dir            string
	stdout, stderr bytes.Buffer
}

func startJob(t *testing.T, n *Node, script string, flags ...string) *waiting {
	w := &waiting{t: t, dir: TempDir(t)}
	const prelude = `arrive() { echo $BIGC_ADDR $$ $PPID >>$0/arrived; }; gate() { until [ -e $0/gate ]; do sleep 0.02; done; }; `
	w.cmd = n.Command(slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-c", prelude + script, w.dir})...)
	w.cmd.Stdout, w.cmd.Stderr = &w.stdout, &w.stderr
	Check(t, w.cmd.Start())
	return w
}

type arrival struct {
	node        string
	pid, keeper int
}

// arrivals waits for n tasks to arrive, and returns all that have.
func (w *waiting) arrivals(n int) (all []arrival) {
	w.t.Helper()
	Eventually(w.t, fmt.Sprint(n, " tasks start"), func() bool {
		data, _ := os.ReadFile(filepath.Join(w.dir, "arrived"))
		all = nil
		for line := range strings.Lines(string(data)) {
			var a arrival
			if _, err := fmt.Sscanf(line, "%s %d %d\n", &a.node, &a.pid, &a.keeper); err == nil {
				all = append(all, a)
			}
		}
		return len(all) >= n
	})
	return all
}

func (w *waiting) openGate() { Check(w.t, os.WriteFile(filepath.Join(w.dir, "gate"), nil, 0o644)) }

func (w *waiting) result() Result {
	_ = w.cmd.Wait() // the status says it
	return Result{w.stdout.String(), w.stderr.String(), w.cmd.ProcessState.ExitCode()}
}

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	Eventually(t, fmt.Sprint("process ", pid, " ends"), func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || bytes.Contains(stat, []byte(") Z "))
	})
}

func awaitTidy(t *testing.T, n *Node) {
	t.Helper()
	for _, dir := range []string{"tasks/sandboxes", "tasks/spool"} {
		Eventually(t, dir+" is empty", func() bool {
			left, err := os.ReadDir(filepath.Join(n.Dir, dir))
			return err == nil && len(left) == 0
		})
	}
}

func wantResult(t *testing.T, got, want Result) {
	t.Helper()
	if got != want {
		t.Errorf("got status %d, stdout %.200q and stderr %.400q; want %d, %.200q and %q",
			got.Status, got.Stdout, got.Stderr, want.Status, want.Stdout, want.Stderr)
	}
}

func lastJob(t *testing.T, n *Node) (job api.Job, id string) {
	jobs := JSON[[]api.Job](t, n.Run("job", "ls", "--json"))
	job = jobs[len(jobs)-1]
	return job, strconv.FormatUint(job.ID, 10)
}

const inputBlock = 4096

func putText(t *testing.T, n *Node, name, text string) {
	local := filepath.Join(t.TempDir(), "text")
	Check(t, os.WriteFile(local, []byte(text), 0o644))
	n.Run("fs", "put", "--block-size", strconv.Itoa(inputBlock), local, name)
}

func namesIn(t *testing.T, n *Node, dir string) (names []string) {
	for _, info := range JSON[[]api.FileInfo](t, n.Run("fs", "ls", "--json", dir)) {
		names = append(names, path.Base(info.Path))
	}
	return names
}

// wantParts checks that dir holds _SUCCESS, so many parts and nothing else, and returns the parts joined.
func wantParts(t *testing.T, n *Node, dir string, parts int) string {
	t.Helper()
	want, cat := []string{"_SUCCESS"}, []string{"fs", "cat"}
	for i := range parts {
		want = append(want, fmt.Sprintf("part-%05d", i))
		cat = append(cat, path.Join(dir, want[i+1]))
	}
	if got := namesIn(t, n, dir); !slices.Equal(got, want) {
		t.Fatalf("%s holds %v, want %v", dir, got, want)
	}
	return n.Run(cat...)
}

func numberedLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func TestRun(t *testing.T) {
	t.Parallel()
	n := Start(t, 1, "--cpus=4").Nodes[0]
	sh := func(script string, flags ...string) Result {
		return n.Try(slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-c", script})...)
	}
	if _, err := os.Stat(filepath.Join(n.Dir, "tasks/keeper/socket")); err == nil {
		t.Error("a node that has run nothing has a keeper")
	}

	t.Run("one task", func(t *testing.T) {
		wantResult(t, n.Try("run", "--", "printf", "[%s]", "", "a b", "\xff", "--count=2", "--", "$HOME", "x,y"),
			Result{Stdout: "[][a b][\xff][--count=2][--][$HOME][x,y]"})
		wantResult(t, sh(`printf 'a\0b'; printf c >&2; exit 42`), Result{"a\x00b", "c", 42})
		wantResult(t, sh(`kill -KILL $$`), Result{"", "bigc: killed by SIGKILL\n", 137})
		wantResult(t, n.Try("run", "--", "seq", "1000000"), Result{Stdout: numberedLines(1000000)})
		wantResult(t, sh(`bigc run -- echo nested`), Result{Stdout: "nested\n"})
		missing := n.Try("run", "--", "no-such-command")
		if WantRefusal(t, missing, "no-such-command", "not found"); missing.Status != 127 {
			t.Errorf("a missing command gave status %d", missing.Status)
		}
		if r := sh("exit 3", "--output=/silent"); r.Status != 3 || !strings.Contains(r.Stderr, "/silent is incomplete") {
			t.Errorf("a silent failure with an output gave %+v", r)
		}
		if r := n.Try("run", "--count=9", "--", "./local.sh"); strings.Count(r.Stderr, "empty directory") != 1 {
			t.Errorf("one cause should be given once: %+v", r)
		}
	})

	t.Run("array", func(t *testing.T) {
		r := sh(`printf $((BIGC_TASK_INDEX + 1)); sleep 0.01; head -c 100000 /dev/zero | tr '\0' x`, "--count=20")
		want := strings.ReplaceAll(numberedLines(20), "\n", strings.Repeat("x", 100000)+"\n")
		_, id := lastJob(t, n)
		for _, got := range []string{r.Stdout, n.Run("job", "logs", id), n.Run("job", "logs", "-f", id)} {
			if !slices.Equal(sortedLines(got), sortedLines(want)) {
				t.Errorf("the lines are not whole, in %d bytes of %d", len(got), len(want))
			}
		}
		wantResult(t, n.Try("job", "logs", id, "--task=6"), Result{Stdout: "7" + strings.Repeat("x", 100000)})

		r = sh(`exit $((BIGC_TASK_INDEX < 3 ? 0 : BIGC_TASK_INDEX))`, "--count=5")
		_, id = lastJob(t, n)
		job := JSON[api.Job](t, n.Run("job", "status", "--json", id))
		if r.Status != 3 || !strings.Contains(r.Stderr, "3 of 5 tasks succeeded, 2 failed") || job.State != "failed" || len(job.Failures) != 2 {
			t.Errorf("got %+v and %+v", r, job)
		}
	})

	t.Run("ending early", func(t *testing.T) {
		for status, end := range map[int]func(*waiting){
			130: func(w *waiting) { Check(t, w.cmd.Process.Signal(os.Interrupt)) },
			143: func(*waiting) { _, id := lastJob(t, n); n.Run("job", "kill", id) },
		} {
			w := startJob(t, n, "arrive; gate", "--count=1000000")
			tasks := w.arrivals(4)
			end(w)
			r := w.result()
			if job, _ := lastJob(t, n); r.Status != status || job.State != "killed" || syscall.Kill(tasks[0].pid, 0) == nil {
				t.Errorf("got %+v and %+v, want status %d and no task left", r, job, status)
			}
		}
		yes := n.Command("run", "--", "yes")
		out, err := yes.StdoutPipe()
		Check(t, err)
		Check(t, yes.Start())
		Check(t, out.Close())
		_ = yes.Wait()
		if job, _ := lastJob(t, n); yes.ProcessState.ExitCode() != 141 || job.State != "killed" {
			t.Errorf("with a closed stdout: %v and %+v", yes.ProcessState, job)
		}
	})

	t.Run("interrupted while nobody reads", func(t *testing.T) {
		yes := n.Command("run", "--", "yes")
		out, err := yes.StdoutPipe()
		Check(t, err)
		Check(t, yes.Start())
		_, err = out.Read(make([]byte, 1))
		Check(t, err)
		_, id := lastJob(t, n)
		Eventually(t, "the task is far ahead of the pipe", func() bool {
			segments, _ := os.ReadDir(filepath.Join(n.Dir, "tasks/logs", id))
			return len(segments) > 1
		})
		Check(t, yes.Process.Signal(os.Interrupt))
		Eventually(t, "the job is killed", func() bool { job, _ := lastJob(t, n); return job.State == "killed" })
		if _ = yes.Wait(); yes.ProcessState.ExitCode() != 130 {
			t.Errorf("got %v", yes.ProcessState)
		}
	})

	t.Run("refusals", func(t *testing.T) {
		WantRefusal(t, sh("true", "--cpus=5"), "no node", "4 cpus")
		WantRefusal(t, sh("true", "--mem=900T"), "no node")
		WantRefusal(t, sh("true", "--count=0"), "from 1 to")
		WantRefusal(t, sh("true", "--output="), "not a path")
		WantRefusal(t, sh("true", "--input=/absent", "--output=/unmade"), "/absent", "not found", "bigc fs put")
		WantRefusal(t, n.Try("fs", "ls", "/unmade"), "not found")
		WantRefusal(t, n.Try("job", "logs", "9999"), "no job 9999")
	})

	awaitTidy(t, n)
}

func TestInputAndOutput(t *testing.T) {
	t.Parallel()
	n := Start(t, 1, "--cpus=4").Nodes[0]
	line := func(length int, end string) string { return strings.Repeat("x", length-len(end)) + end }
	for name, c := range map[string]struct {
		text  string
		parts []int // the bytes that each task reads
	}{
		"empty":         {"", []int{0}},
		"crlf":          {line(inputBlock+1, "\r\n") + "b\r\n", []int{inputBlock + 1, 3}},
		"no-newline":    {line(inputBlock-1, "\n") + "abc", []int{inputBlock + 2, 0}},
		"long-line":     {"a\n" + line(2*inputBlock, "\n") + "b\n", []int{2*inputBlock + 2, 0, 2}},
		"on-the-border": {line(inputBlock, "\n") + line(inputBlock, "\n"), []int{inputBlock, inputBlock}},
	} {
		putText(t, n, "/in/"+name, c.text)
		n.Run("run", "--input", "/in/"+name, "--output", "/out/"+name, "--", "sh", "-c", "cat; printf '|'")
		want, rest := "", c.text
		for _, size := range c.parts {
			want, rest = want+rest[:size]+"|", rest[size:]
		}
		if got := wantParts(t, n, "/out/"+name, len(c.parts)); got != want {
			t.Errorf("%s: the parts are %q", name, strings.ReplaceAll(got, strings.Repeat("x", 100), "."))
		}
	}

	for name, text := range map[string]string{"a": "1\n", "b": "2\n", "_skipped": "no\n", ".hidden/c": "no\n"} {
		putText(t, n, "/dir/"+name, text)
	}
	race := make([]Result, 2)
	var racing sync.WaitGroup
	for i := range race {
		racing.Go(func() { race[i] = n.Try("run", "--input=/dir", "--output=/raced", "--", "cat") })
	}
	racing.Wait()
	slices.SortFunc(race, func(a, b Result) int { return a.Status - b.Status })
	wantResult(t, race[0], Result{})
	WantRefusal(t, race[1], "/raced already exists")
	if got := wantParts(t, n, "/raced", 2); got != "1\n2\n" {
		t.Errorf("a directory gave %q", got)
	}
	WantRefusal(t, n.Try("run", "--input=/out", "--", "cat"), "is a directory")

	r := n.Try("run", "--input=/dir", "--output=/failed", "--cpus=4", "--", "grep", "1")
	if names := namesIn(t, n, "/failed"); r.Status != 1 || !slices.Equal(names, []string{"part-00000"}) {
		t.Errorf("a failed job gave %+v and left %v", r, names)
	}

	// The second task's file changes while the first is running.
	w := startJob(t, n, "arrive; gate; cat", "--input=/dir", "--output=/changed", "--cpus=4")
	w.arrivals(1)
	n.Run("fs", "rm", "/dir/b")
	putText(t, n, "/dir/b", "3\n")
	w.openGate()
	if r := w.result(); r.Status != 1 || !strings.Contains(r.Stderr, "replaced") || len(w.arrivals(1)) != 1 {
		t.Errorf("with its input replaced, a job gave %+v", r)
	}

	// A part that was committed is gone by the time the last one is.
	w = startJob(t, n, "[ $BIGC_TASK_INDEX = 0 ] || { arrive; gate; }", "--count=2", "--output=/gapped", "--cpus=4")
	w.arrivals(1)
	n.Run("fs", "rm", "/gapped/part-00000")
	w.openGate()
	WantRefusal(t, w.result(), "/gapped/part-00000", "removed")
	if names := namesIn(t, n, "/gapped"); !slices.Equal(names, []string{"part-00001"}) {
		t.Errorf("an output that lacks a part holds %v", names)
	}
	awaitTidy(t, n)
}

func TestJobOutlivesTheRMsNode(t *testing.T) {
	t.Parallel()
	c := Start(t, 3, "--cpus=1")
	victim, text := c.Holder("rm"), numberedLines(20000)
	putText(t, victim, "/numbers", text)
	// The client talks to the victim too. Each attempt signs its part.
	w := startJob(t, victim, "arrive; gate; cat; echo by $BIGC_ADDR", "--input=/numbers", "--output=/copy")
	w.arrivals(3)
	victim.Kill()
	w.openGate()
	if r := w.result(); r.Status != 0 || r.Stdout != "" {
		t.Fatalf("got %+v", r)
	}
	parts := len(text)/inputBlock + 1
	got := wantParts(t, c.Any(), "/copy", parts)
	unsigned := slices.DeleteFunc(slices.Collect(strings.Lines(got)), func(l string) bool { return strings.HasPrefix(l, "by ") })
	if strings.Join(unsigned, "") != text || strings.Count(got, "by ") != parts {
		t.Error("the output is not the input")
	}
	if job, _ := lastJob(t, c.Any()); job.Tasks.Reruns != 1 || len(w.arrivals(parts)) != parts+1 {
		t.Errorf("only the victim's task should have run again: %+v", job)
	}

	// Its twin finished meanwhile, and must leave no trace when the node returns.
	victim.Start()
	awaitTidy(t, victim)
	if wantParts(t, victim, "/copy", parts) != got {
		t.Error("the twin changed the output")
	}
}

func TestArrayPrintsEachLineOnceThroughAFailover(t *testing.T) {
	t.Parallel()
	c := Start(t, 3, "--cpus=2")
	victim := c.Holder("rm")
	w := startJob(t, c.Other(victim), "echo $((BIGC_TASK_INDEX + 1)); arrive; [ $BIGC_TASK_INDEX != 299 ] || gate", "--count=300")
	w.arrivals(100)
	victim.Kill()
	w.openGate()
	if r := w.result(); r.Status != 0 || !slices.Equal(sortedLines(r.Stdout), sortedLines(numberedLines(300))) {
		t.Errorf("got status %d, %d lines and %q", r.Status, strings.Count(r.Stdout, "\n"), r.Stderr)
	}
}

func TestUnreadableInputIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	n := Start(t, 1).Nodes[0]
	putText(t, n, "/text", "line\n")
	Check(t, os.RemoveAll(filepath.Join(n.Dir, "blocks")))
	r := n.Try("run", "--input=/text", "--output=/out", "--", "cat")
	if names := namesIn(t, n, "/out"); r.Status != 1 || !strings.Contains(r.Stderr, "read /text") || len(names) > 0 {
		t.Errorf("got %+v, and %v is left", r, names)
	}
}

func TestRestartedNodeAdoptsItsTasks(t *testing.T) {
	t.Parallel()
	n := Start(t, 1, "--cpus=3").Nodes[0]
	putText(t, n, "/text", "stored\n")
	endsMeanwhile := startJob(t, n, "echo before; arrive; gate; echo after; exit 7")
	commitsLater := startJob(t, n, "arrive; gate; cat", "--input=/text", "--output=/copy")
	runsOn := startJob(t, n, "arrive; gate; echo late; exit 9")
	runsOn.arrivals(1)
	early := []arrival{endsMeanwhile.arrivals(1)[0], commitsLater.arrivals(1)[0]}
	n.Kill()
	endsMeanwhile.openGate()
	commitsLater.openGate()
	for _, task := range early {
		awaitExit(t, task.pid)
	}
	n.Start()
	wantResult(t, endsMeanwhile.result(), Result{"before\nafter\n", "", 7})
	wantResult(t, commitsLater.result(), Result{})
	runsOn.openGate()
	wantResult(t, runsOn.result(), Result{"late\n", "", 9})
	if got := wantParts(t, n, "/copy", 1); got != "stored\n" {
		t.Errorf("the adopted task's output is %q", got)
	}
	for _, w := range []*waiting{endsMeanwhile, commitsLater, runsOn} {
		if tasks := w.arrivals(1); len(tasks) != 1 {
			t.Errorf("a task ran again: %v", tasks)
		}
	}
	n.Stop()
	awaitExit(t, early[0].keeper)
}

func TestRemovedNodeEndsItsTasks(t *testing.T) {
	t.Parallel()
	c := Start(t, 1, "--cpus=1")
	first, second := c.Nodes[0], c.Add()
	c.WaitHealthy()
	w := startJob(t, first, "arrive; gate", "--count=2")
	tasks := w.arrivals(2)
	first.Run("node", "remove", second.Addr)
	second.Wait()
	awaitExit(t, tasks[slices.IndexFunc(tasks, func(a arrival) bool { return a.node == second.Addr })].pid)
	w.openGate()
	if r := w.result(); r.Status != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestRestoredBackupRunsNoOldJobAndStopsNewerOnes(t *testing.T) {
	t.Parallel()
	c := Start(t, 1, "--cpus=2")
	n, backup := c.Nodes[0], filepath.Join(TempDir(t), "backup")
	old := startJob(t, n, "arrive; gate", "--output=/old")
	old.arrivals(1)
	_, id := lastJob(t, n)
	n.Run("backup", backup)
	n.Run("job", "kill", id)
	old.result()
	old.openGate()
	newer := startJob(t, n, "arrive; gate")
	unknown := newer.arrivals(1)[0]
	n.Kill()
	if r := restore(t, n, backup); r.Status != 0 {
		t.Fatalf("got %+v", r)
	}
	n.Start()

	awaitExit(t, unknown.pid)
	r := newer.result()
	if WantRefusal(t, r, "no longer knows", "restored"); strings.Contains(r.Stderr, "may still be running") {
		t.Errorf("got %+v", r)
	}
	var job api.Job
	Eventually(t, "the old job ends", func() bool { job, _ = lastJob(t, n); return job.Done() })
	if job.State != "failed" || !strings.Contains(job.Reason, "restored") || len(old.arrivals(1)) != 1 || len(namesIn(t, n, "/old")) > 0 {
		t.Errorf("a job that was killed after the backup came back: %+v", job)
	}
	awaitTidy(t, n)
}

func TestDevEndsItsTasks(t *testing.T) {
	t.Parallel()
	n := New(t).Plan()
	dev := Command(t, "dev", "--bind", n.Addr, "--dir", n.Dir)
	Check(t, dev.Start())
	Eventually(t, "dev serves", func() bool { return n.Status().Healthy })
	task := startJob(t, n, "arrive; gate").arrivals(1)[0]
	Check(t, dev.Process.Signal(os.Interrupt))
	Check(t, dev.Wait())
	if syscall.Kill(task.pid, 0) == nil {
		t.Error("the task outlived bigc dev")
	}
	awaitExit(t, task.keeper)
}

func TestTasksRunAsTheirSubmitter(t *testing.T) {
	t.Parallel()
	nobody, err := user.Lookup("nobody")
	if os.Geteuid() != 0 || err != nil {
		t.Skip("needs root, and the account nobody")
	}
	c := New(t)
	n := c.Plan()
	n.Env = []string{"SECRET=of the node"}
	Check(t, os.Chmod(filepath.Dir(n.Dir), 0o700))
	n.Start()
	c.WaitHealthy()
	uid, err := strconv.Atoi(nobody.Uid)
	Check(t, err)
	asNobody := func(args ...string) Result {
		cmd := n.Command(args...)
		cmd.Dir, cmd.SysProcAttr.Credential = "/", &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
		return Capture(t, cmd)
	}

	wantResult(t, asNobody("run", "--", "sh", "-c", `echo mine >f; echo $(id -un) $(id -G) $(cat f) $SECRET >/dev/stdout; bigc run -- id -un`),
		Result{Stdout: "nobody " + nobody.Gid + " mine\nnobody\n"})

	n.Run("run", "--", "echo", "password")
	_, id := lastJob(t, n)
	WantRefusal(t, asNobody("job", "logs", id), "nobody may not")
	WantRefusal(t, asNobody("job", "kill", id), "nobody may not")
	if seen := asNobody("job", "ls", "--json").Stdout + asNobody("job", "status", id).Stdout; strings.Contains(seen, "password") || !strings.Contains(seen, "root") {
		t.Errorf("another user sees %s", seen)
	}

	putText(t, n, "/tmp/text", "line\n")
	WantRefusal(t, asNobody("run", "--input=/tmp/text", "--output=/forbidden", "--", "cat"), "nobody")
	wantResult(t, asNobody("run", "--input=/tmp/text", "--output=/tmp/copy", "--", "cat", "/dev/stdin"), Result{})
	for _, info := range JSON[[]api.FileInfo](t, n.Run("fs", "ls", "--json", "/tmp/copy")) {
		if info.Owner != "nobody" {
			t.Errorf("%s belongs to %s", info.Path, info.Owner)
		}
	}
	n.Run("fs", "chmod", "600", "/tmp/text")
	WantRefusal(t, asNobody("run", "--input=/tmp/text", "--", "cat"), "nobody", "/tmp/text")
	WantRefusal(t, n.Try("--as=stranger", "run", "--", "true"), "no account named")
}
