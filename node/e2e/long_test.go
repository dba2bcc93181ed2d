//go:build interop

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// The nodes come back over five times the wait after which one dead node is lost.
func TestLongThirtyNodesReturnFromAStaggeredColdStart(t *testing.T) {
	c, files := Start(t, 30, "--lost-after=8s"), ledgerOfFiles{}
	for _, n := range c.Nodes {
		files.put(t, n, 1_000_000, func() {}, "--block-size=256K")
	}
	awaitCleanFsck(t, c.Any())
	voting, before := voters(c.Any().Status()), allReplicas(c.Nodes...)
	for _, n := range c.Nodes {
		n.Kill()
	}

	// The voters are first, so there are leaders to be tempted for all of the time.
	order := slices.Clone(c.Nodes)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	slices.SortStableFunc(order, func(a, b *Node) int { return slices.Index(voting[1:], b.Addr) - slices.Index(voting[1:], a.Addr) })
	for _, n := range order {
		n.Start()
		time.Sleep(40 * time.Second / 30)
	}
	s := c.WaitHealthy()
	files.verify(t, c.Any())
	if after := allReplicas(c.Nodes...); !slices.Equal(before, after) || len(before) != 30*4*3 || !slices.Equal(voters(s), voting) {
		t.Errorf("%d replicas became %d, and the voters %v became %v", len(before), len(after), voting, voters(s))
	}
	for _, n := range c.Nodes {
		if strings.Contains(n.Log(), "is lost") {
			t.Errorf("%s gave up on a node", n.Addr)
		}
	}
}

func TestLongABusyMachineCausesNoElection(t *testing.T) {
	c := Start(t, 3, "--lost-after=1m")
	before := terms(c)
	for range 4 * runtime.NumCPU() {
		spin := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
		spin.SysProcAttr = diesWithTest()
		Check(t, spin.Start())
		t.Cleanup(func() { _ = spin.Wait() })
	}
	files, rounds := ledgerOfFiles{}, 0
	for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); rounds++ {
		n := c.Nodes[rounds%3]
		n.Run("zk", "create", fmt.Sprint("/round-", rounds))
		n.Run("fs", "rm", "--skip-trash", files.put(t, n, 4<<20, func() {}))
		n.Run("run", "--", "true")
		clear(files)
	}
	if after := terms(c); !slices.Equal(before, after) || len(after) != 9 {
		t.Errorf("the terms went from %v to %v", before, after)
	}
	t.Logf("%d rounds of a znode, a 4 MiB file and a job", rounds)
}

func terms(c *Cluster) (all []string) {
	for _, n := range c.Nodes {
		all = append(all, metricLines(n, "bigc_raft_term")...)
	}
	return all
}

// slowDisk delays each of a node's syncs, until the test ends.
func slowDisk(t *testing.T, n *Node, delay time.Duration) {
	strace := exec.CommandContext(t.Context(), "strace", "-f", "-o", os.DevNull, "-e", "trace=fdatasync",
		"-e", fmt.Sprint("inject=fdatasync:delay_enter=", delay.Microseconds()), "-p", fmt.Sprint(n.Pid()))
	strace.SysProcAttr = diesWithTest()
	stderr, err := strace.StderrPipe()
	Check(t, errors.Join(err, strace.Start()))
	t.Cleanup(func() { _ = strace.Wait() })
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "attached") {
		t.Fatalf("strace said %q", line)
	}
}

func TestLongSlowDisksCauseNoElection(t *testing.T) {
	const delay = 6 * time.Second
	c := Start(t, 3, "--lost-after=1m")
	before := terms(c)
	for _, n := range c.Nodes {
		slowDisk(t, n, delay)
	}
	began := time.Now()
	for _, n := range c.Nodes {
		n.Run("zk", "create", "/"+n.Addr)
		n.Run("fs", "mkdir", "/"+n.Addr)
	}
	if after := terms(c); !slices.Equal(before, after) || time.Since(began) < 6*delay {
		t.Errorf("in %s the terms went from %v to %v", time.Since(began), before, after)
	}
}

func TestLongALeaderWhoseDiskHangsHandsOver(t *testing.T) {
	c := Start(t, 3, "--lost-after=1m")
	stuck := c.Holder("coordinator")
	slowDisk(t, stuck, 10*time.Minute)
	c.Other(stuck).Run("zk", "create", "/written")
	if c.Other(stuck).Status().Roles.Coordinator == stuck.Addr {
		t.Error("it still leads")
	}
}
