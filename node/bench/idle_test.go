//go:build bench

package bench

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/node/e2e"
)

var idleFor = flag.Duration("idle", 20*time.Second, "how long idle nodes are measured")

// idleCost is one process's share of a core, in percent, and its resident megabytes.
type idleCost struct{ cpu, memory float64 }

func measureIdle(t *testing.T, pids ...int) (costs []idleCost) {
	time.Sleep(5 * time.Second) // for the gossip about the start to die down
	before := make([]time.Duration, len(pids))
	for i, pid := range pids {
		before[i] = cpuTime(t, pid)
	}
	time.Sleep(*idleFor)
	for i, pid := range pids {
		costs = append(costs, idleCost{100 * (cpuTime(t, pid) - before[i]).Seconds() / idleFor.Seconds(), residentMB(t, pid)})
	}
	return costs
}

func residentMB(t *testing.T, pid int) float64 {
	var size, resident int
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	e2e.Check(t, err)
	_, err = fmt.Sscan(string(statm), &size, &resident)
	e2e.Check(t, err)
	return float64(resident*os.Getpagesize()) / 1e6
}

// cpuTime adds up the time that the threads of these processes have run.
func cpuTime(t *testing.T, pids ...int) (total time.Duration) {
	for _, pid := range pids {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		e2e.Check(t, err)
		for _, thread := range threads {
			var ran time.Duration
			stat, _ := os.ReadFile(thread) // the thread may just have ended
			_, _ = fmt.Sscan(string(stat), &ran)
			total += ran
		}
	}
	return total
}

func TestDev(t *testing.T) {
	var starts []time.Duration
	var cost idleCost
	for trial := range 9 {
		n := e2e.New(t).Plan()
		cmd := e2e.Command(t, "dev", "--bind", n.Addr)
		stderr, err := cmd.StderrPipe()
		e2e.Check(t, err)
		began := time.Now()
		e2e.Check(t, cmd.Start())
		line, err := bufio.NewReader(stderr).ReadString('\n')
		if !strings.Contains(line, "ready") {
			t.Fatalf("it said %q, %v", line, err)
		}
		e2e.Check(t, writeOnce(n.Addr+":2181", 0))
		if starts = append(starts, time.Since(began)); trial == 0 {
			cost = measureIdle(t, cmd.Process.Pid)[0]
		}
		e2e.Check(t, cmd.Process.Signal(os.Interrupt))
		e2e.Check(t, cmd.Wait())
	}
	slices.Sort(starts)
	fmt.Printf("\nbigc dev: first write acknowledged %d ms after the start (median; most %d ms); idle at %.2f%% of a core and %.0f MB\n\n",
		starts[len(starts)/2].Milliseconds(), starts[len(starts)-1].Milliseconds(), cost.cpu, cost.memory)
}

func TestIdleCluster(t *testing.T) {
	fmt.Printf("\nan idle node\n\n%-9s %15s %15s %9s %9s\n", "", "mean % of core", "most % of core", "mean MB", "most MB")
	for _, size := range []int{3, 30} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			var pids []int
			for _, n := range e2e.Start(t, size, "--lost-after=1m").Nodes {
				pids = append(pids, n.Pid())
			}
			var mean, most idleCost
			for _, c := range measureIdle(t, pids...) {
				mean = idleCost{mean.cpu + c.cpu/float64(size), mean.memory + c.memory/float64(size)}
				most = idleCost{max(most.cpu, c.cpu), max(most.memory, c.memory)}
			}
			fmt.Printf("%2d nodes  %15.2f %15.2f %9.0f %9.0f\n", size, mean.cpu, most.cpu, mean.memory, most.memory)
		})
	}
	fmt.Println()
}
