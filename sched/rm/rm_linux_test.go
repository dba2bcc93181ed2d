package rm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/sched/allocator"
	"bigc/sched/job"
	"bigc/sched/keeper"
	"bigc/sched/nodemanager"
	"bigc/sched/task"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "keeper" {
		if err := keeper.Main(keeper.Dir(os.Args[2])); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	m.Run()
}

var slot = allocator.Resources{MilliCPUs: 1000, Memory: 1 << 20}

// cluster has three nodes with room for one task each, and no file system.
type cluster struct {
	*grouptest.Cluster
	t      *testing.T
	groups []*group.Group
	rms    []*RM
	rm     *RM    // the one that is asked; at first, the last node's
	shared string // a directory that the tasks know as $D
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{Cluster: grouptest.New(t, 3), t: t, shared: t.TempDir()}
	machines := []*job.Machine{job.NewMachine(), job.NewMachine(), job.NewMachine()}
	c.groups = c.Group("rm", func(i int) state.Machine { return machines[i] })
	self, err := os.Executable()
	c.check(err)
	me, err := user.Current()
	c.check(err)
	for i, n := range c.Nodes {
		dir := keeper.Dir(filepath.Join(n.Dir, "tasks"))
		manager, err := nodemanager.Open(nodemanager.Config{
			Dir: dir, Keeper: []string{self, "keeper"}, Capacity: slot, User: me.Username, Transport: n.Transport,
			Env: []string{"PATH=/usr/bin:/bin", "D=" + c.shared, "NODE=" + strconv.Itoa(i)},
		})
		c.check(err)
		rm := New(c.groups[i], machines[i], n.Transport, nil)
		var running sync.WaitGroup
		running.Go(func() { rm.Run(t.Context()) })
		t.Cleanup(func() {
			running.Wait()
			manager.Close()
			c.check(keeper.Shutdown(dir))
		})
		c.rms, c.rm = append(c.rms, rm), rm
	}
	return c
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// gated starts tasks that each note their start, and end once the gate is opened.
func (c *cluster) gated(count int) task.JobID {
	const script = `echo $BIGC_TASK_INDEX $NODE $$ >>$D/starts; until [ -e $D/gate ]; do sleep 0.02; done`
	id, err := c.rm.Submit(c.t.Context(), trust.System, &job.Spec{Args: []string{"sh", "-c", script}, Count: count, Size: slot})
	c.check(err)
	return id
}

func (c *cluster) openGate() { c.check(os.WriteFile(filepath.Join(c.shared, "gate"), nil, 0o600)) }

type start struct{ index, node, pid int }

// starts waits for n tasks to have started, and returns all that have.
func (c *cluster) starts(n int) (all []start) {
	c.t.Helper()
	grouptest.Eventually(c.t, fmt.Sprint(n, " tasks start"), func() bool {
		data, _ := os.ReadFile(filepath.Join(c.shared, "starts"))
		all = nil
		for line := range strings.Lines(string(data)) {
			var s start
			if _, err := fmt.Sscanf(line, "%d %d %d\n", &s.index, &s.node, &s.pid); err == nil {
				all = append(all, s)
			}
		}
		return len(all) >= n
	})
	return all
}

func (c *cluster) await(id task.JobID, want job.State) job.Job {
	c.t.Helper()
	var s job.Summary
	grouptest.Eventually(c.t, "the job ends", func() bool {
		var err error
		s, err = c.rm.Status(c.t.Context(), trust.System, id, new(s.Job.Milestone()))
		c.check(err)
		return s.Job.Done()
	})
	if s.Job.State() != want {
		c.t.Fatalf("the job %s: %+v", s.Job.State(), s.Job)
	}
	return s.Job
}

func (c *cluster) awaitGone(pid int) {
	c.t.Helper()
	grouptest.Eventually(c.t, "the task's process ends", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestFailoverRunsNothingTwice(t *testing.T) {
	c := newCluster(t)
	id := c.gated(30)
	c.starts(3)
	c.Stop(c.groups[0])
	c.openGate() // these exits find no RM
	c.await(id, job.Succeeded)
	seen := map[int]bool{}
	for _, s := range c.starts(30) {
		if seen[s.index] {
			t.Errorf("task %d ran twice", s.index)
		}
		seen[s.index] = true
	}
}

func TestDeposedLeaderIsRefused(t *testing.T) {
	c := newCluster(t)
	c.gated(3)
	c.starts(3)
	if _, err := nodemanager.Dial(t.Context(), c.Nodes[0].Transport, 2, group.Fence{}); !errors.Is(err, fault.Fenced) {
		t.Fatalf("an old fence got %v", err)
	}
}

func TestLostNodesTaskRunsElsewhereAndItsTwinIsStopped(t *testing.T) {
	c := newCluster(t)
	id := c.gated(1)
	first := c.starts(1)[0]
	c.Update(first.node, func(n *peer.Node) { n.Lost = true })
	second := c.starts(2)[1]
	if second.node == first.node || syscall.Kill(first.pid, 0) != nil {
		t.Fatalf("%+v should be running beside %+v", second, first)
	}
	c.Update(first.node, func(n *peer.Node) { n.Lost = false })
	c.awaitGone(first.pid)
	c.gated(2)
	c.starts(4) // the twin's room is offered again
	c.openGate()
	if j := c.await(id, job.Succeeded); j.Reruns != 1 {
		t.Fatalf("%d reruns", j.Reruns)
	}
}

func TestRemovedNodesTaskRunsElsewhere(t *testing.T) {
	c := newCluster(t)
	c.Update(0, func(n *peer.Node) { n.Gateway = true }) // keep tasks off the leader
	c.rm = c.rms[0]
	id := c.gated(1)
	first := c.starts(1)[0]
	c.Remove(first.node)
	if second := c.starts(2)[1]; second.node == first.node {
		t.Fatalf("the task ran again on the removed node")
	}
	c.openGate()
	c.await(id, job.Succeeded)
}

func TestNodeThatSeemsDownGetsNothingNewAndKeepsItsTask(t *testing.T) {
	c := newCluster(t)
	long := c.gated(3)
	c.starts(3)
	c.Update(1, func(n *peer.Node) { n.Alive = false })
	short := c.gated(10)
	c.openGate()
	c.await(short, job.Succeeded)
	if later := c.starts(13)[3:]; slices.ContainsFunc(later, func(s start) bool { return s.node == 1 }) {
		t.Errorf("tasks went to a node that is not alive: %v", later)
	}
	c.Update(1, func(n *peer.Node) { n.Alive = true })
	if j := c.await(long, job.Succeeded); j.Reruns != 0 {
		t.Errorf("%d reruns", j.Reruns)
	}
}

func TestKillStopsRunningAndQueuedJobs(t *testing.T) {
	c := newCluster(t)
	running := c.gated(100)
	starts := c.starts(3)
	queued := c.gated(1)
	stranger := trust.Caller{User: "stranger"}
	_, logErr := c.rm.Log(t.Context(), stranger, LogRequest{Job: running, Node: 1})
	if err := c.rm.Kill(t.Context(), stranger, running); !errors.Is(err, fault.Denied) || !errors.Is(logErr, fault.Denied) {
		t.Fatalf("a stranger's kill: %v; and read: %v", err, logErr)
	}
	for _, id := range []task.JobID{queued, running} {
		c.check(c.rm.Kill(t.Context(), trust.System, id))
		c.await(id, job.Killed)
	}
	for _, s := range starts {
		c.awaitGone(s.pid)
	}
	if all := c.starts(3); len(all) != 3 {
		t.Fatalf("more tasks started than there is room for: %v", all)
	}
}

func TestKilledKeepersTaskRunsAgain(t *testing.T) {
	c := newCluster(t)
	const script = `mkdir $D/once 2>&- && kill -KILL $PPID && sleep 300; true`
	id, err := c.rm.Submit(t.Context(), trust.System, &job.Spec{Args: []string{"sh", "-c", script}, Count: 1, Size: slot})
	c.check(err)
	if j := c.await(id, job.Succeeded); j.Reruns != 1 {
		t.Fatalf("%d reruns", j.Reruns)
	}
}

func TestImpossibleJobsAreRefused(t *testing.T) {
	c := newCluster(t)
	for _, r := range []struct {
		caller trust.Caller
		size   allocator.Resources
		kind   fault.Kind
		says   string
	}{
		{trust.System, slot.Plus(slot), fault.TooLarge, "offers only 1 cpus"},
		{trust.Caller{User: "no-such-user"}, slot, fault.Denied, "no-such-user"},
		{trust.Caller{User: "root", Claimed: true}, slot, fault.Denied, "must be proved"},
	} {
		_, err := c.rm.Submit(context.Background(), r.caller, &job.Spec{Args: []string{"true"}, Count: 1, Size: r.size})
		if !errors.Is(err, r.kind) || !strings.Contains(err.Error(), r.says) {
			t.Errorf("%+v got %v", r, err)
		}
	}
}
