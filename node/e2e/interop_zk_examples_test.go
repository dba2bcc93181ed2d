//go:build interop

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bigc/node/e2e"
)

// zkExample returns a program from testdata/examples. The election has its test in interop_zk_test.go.
func zkExample(t *testing.T, nodes []*e2e.Node, program string, args ...string) *exec.Cmd {
	args = append([]string{"-B", filepath.Join(e2e.Root(), "testdata", "examples", program)}, args...)
	cmd := exec.CommandContext(t.Context(), zkSetting(t, "INTEROP_PYTHON"), args...)
	cmd.Env = []string{"ZK_HOSTS=" + strings.Join(zkAddrs(nodes...), ",")}
	return cmd
}

// kazoo's lock and `bigc zk lock` take turns at one counter.
func TestInteropExampleLock(t *testing.T) {
	t.Parallel()
	c, file := e2e.Start(t, 1), filepath.Join(t.TempDir(), "counter")
	var rivals []*zkProgram
	for range 3 {
		rivals = append(rivals, zkLaunch(t, zkExample(t, c.Nodes, "lock.py", file, "40")))
	}
	e2e.Eventually(t, "the counting starts", func() bool { _, err := os.Stat(file); return err == nil })
	for range 10 {
		c.Any().Run("zk", "lock", "/locks/counter", "--", "sh", "-c", `n=$(cat "$0"); sleep 0.05; echo $((n + 1)) >"$0"`, file)
	}
	for _, rival := range rivals {
		rival.expectStatus(0)
	}
	if count, err := os.ReadFile(file); strings.TrimSpace(string(count)) != "130" {
		t.Fatalf("the counter is %q, %v", count, err)
	}
}

func TestInteropExampleQueue(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 1)
	stuck := zkLaunch(t, zkExample(t, c.Nodes, "work_queue.py", "work", "600"))
	zkLaunch(t, zkExample(t, c.Nodes, "work_queue.py", "put", "a", "b", "c")).expectStatus(0)
	stuck.expect("took a")
	worker := zkLaunch(t, zkExample(t, c.Nodes, "work_queue.py", "work", "0"))
	worker.expect("took b", "finished b", "took c", "finished c")
	e2e.Check(t, stuck.Process.Kill())
	worker.expect("took a", "finished a")
}

func TestInteropExampleDiscovery(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 1)
	serve := func(name string) *zkProgram {
		instance := zkLaunch(t, zkExample(t, c.Nodes, "discovery.py", "serve", name, c.Any().Addr))
		instance.expect("registered")
		return instance
	}
	first, caller := serve("a"), zkLaunch(t, zkExample(t, c.Nodes, "discovery.py", "call"))
	wantCalls := func(want string) {
		t.Helper()
		var got []string
		for range want {
			caller.say("")
			got = append(got, caller.next())
		}
		if slices.Sort(got); strings.Join(got, "") != want {
			t.Fatalf("the calls went to %q, want %s", got, want)
		}
	}
	wantCalls("aa")
	serve("b")
	caller.awaitLog("2 instances")
	wantCalls("aabb")
	e2e.Check(t, first.Process.Kill())
	first.expectStatus(-1)
	wantCalls("bbbb")
	caller.awaitLog("2 instances\n1 instances")
}
