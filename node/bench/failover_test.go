//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"bigc/node/e2e"
)

const failovers = 5

// TestFailover times the gap in writes when the leader of three servers is killed or
// frozen. Each trial has a cluster of its own, which has taken writes for a while.
func TestFailover(t *testing.T) {
	var rows []string
	medians := map[string]time.Duration{}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		for _, system := range zkSystems {
			var stalls []time.Duration
			for range failovers {
				t.Run(system.name, func(t *testing.T) { stalls = append(stalls, stall(t, system.start(t), signal)) })
			}
			slices.Sort(stalls)
			medians[fmt.Sprint(system.name, signal)] = stalls[len(stalls)/2]
			rows = append(rows, fmt.Sprintf("%-10s %-17s %9d %9d %9d", system.name, signal,
				stalls[0].Milliseconds(), stalls[len(stalls)/2].Milliseconds(), stalls[len(stalls)-1].Milliseconds()))
		}
	}
	fmt.Printf("\nwrite stall after the leader of 3 fails, %d trials each\n\n%-28s %9s %9s %9s\n%s\n", failovers, "", "least ms", "median ms", "most ms", strings.Join(rows, "\n"))
	fmt.Printf("\nafter kill -9, bigc stalls for %.2f of ZooKeeper's time\n\n",
		medians[fmt.Sprint("bigc", syscall.SIGKILL)].Seconds()/medians[fmt.Sprint("zookeeper", syscall.SIGKILL)].Seconds())
}

// stall returns the time from the signal to the first write that a survivor
// acknowledges. Clients' own back-off is left out: a new one tries every 10 ms.
func stall(t *testing.T, servers ensemble, signal syscall.Signal) time.Duration {
	setData(100).on(t, servers, 3*time.Second)
	leader := slices.IndexFunc(servers, func(s server) bool { return isLeader(t, s.addr) })
	pid := servers[leader].Pid()
	survivors := slices.Delete(slices.Clone(servers), leader, leader+1)

	ctx, done := context.WithTimeout(t.Context(), time.Minute)
	defer done()
	var tries sync.WaitGroup
	defer tries.Wait()
	written := make(chan time.Time, 1)
	e2e.Check(t, syscall.Kill(pid, signal))
	defer syscall.Kill(pid, syscall.SIGKILL) //nolint:errcheck // it may be dead already
	began := time.Now()
	for i := 0; ; i++ {
		tries.Go(func() {
			if writeOnce(survivors[i%2].addr, i) == nil {
				select {
				case written <- time.Now():
				default:
				}
			}
		})
		select {
		case at := <-written:
			return at.Sub(began)
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			t.Fatal("writes did not resume")
		}
	}
}

// writeOnce opens a session and creates a znode. It gives up soon, so that tries do not pile up.
func writeOnce(addr string, id int) error {
	s, err := dialSession(addr, 400*time.Millisecond)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.do(create(fmt.Sprint("/probe-", id), ""))
}

func isLeader(t *testing.T, addr string) bool {
	conn, err := net.Dial("tcp", addr)
	e2e.Check(t, err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "srvr")
	answer, _ := io.ReadAll(conn)
	return strings.Contains(string(answer), "Mode: leader")
}
