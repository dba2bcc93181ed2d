//go:build interop

package e2e_test

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/e2e"
)

// zkCandidate stands in an election. It reports each turn of events as its name
// and a word, and returns a way to make it withdraw.
type zkCandidate func(t *testing.T, nodes []*e2e.Node, name string, report chan<- string) (withdraw func())

func TestInteropZKElectionWithGoZookeeper(t *testing.T) {
	zkElection(t, func(t *testing.T, nodes []*e2e.Node, name string, report chan<- string) func() {
		conn := zkConnect(t, 10*time.Second, nodes...)
		go func() {
			if err := zk.NewLock(conn, "/election", zkOpen).LockWithData([]byte(name)); err != nil {
				report <- fmt.Sprint(name, " ", err)
				return
			}
			report <- name + " leading"
		}()
		return conn.Close
	})
}

// A kazoo candidate withdraws by kill -9, so its successor waits for the session to expire.
func TestInteropZKElectionWithKazoo(t *testing.T) {
	t.Parallel()
	zkElection(t, func(t *testing.T, nodes []*e2e.Node, name string, report chan<- string) func() {
		cmd := zkExample(t, nodes, "election.py", name)
		cmd.Stderr = t.Output()
		out, err := cmd.StdoutPipe()
		e2e.Check(t, err)
		e2e.Check(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		go func() {
			for lines := bufio.NewScanner(out); lines.Scan(); {
				report <- name + " " + lines.Text()
			}
		}()
		return func() { e2e.Check(t, cmd.Process.Kill()) }
	})
}

func zkElection(t *testing.T, stand zkCandidate) {
	c := e2e.Start(t, 3)
	reports := make(chan string, 16)
	expect := func(want string) {
		t.Helper()
		select {
		case got := <-reports:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("timed out waiting for %q", want)
		}
	}
	// Each node has a candidate that can reach no other, so one of them sits on the
	// coordinator, and must wait for it to return. The others live through an election.
	var withdraw []func()
	for i, n := range c.Nodes {
		withdraw = append(withdraw, stand(t, []*e2e.Node{n}, fmt.Sprint("c", i), reports))
		zkAwaitWaiting(t, c, i+1)
	}
	// These two know all nodes, and move.
	for i := 3; i < 5; i++ {
		withdraw = append(withdraw, stand(t, c.Nodes, fmt.Sprint("c", i), reports))
		zkAwaitWaiting(t, c, i+1)
	}
	expect("c0 leading")

	for i := range 4 {
		if i%2 == 0 {
			old := c.Holder("coordinator")
			old.Kill()
			c.Holder("coordinator")
			old.Start()
			zkAwaitWaiting(t, c, 5-i)
		}
		if len(reports) > 0 {
			t.Fatalf("while c%d led: %s", i, <-reports)
		}
		withdraw[i]()
		expect(fmt.Sprintf("c%d leading", i+1))
	}
}

// zkAwaitWaiting waits until n candidates are connected and have their znodes, and
// all but the leader watch their predecessor.
func zkAwaitWaiting(t *testing.T, c *e2e.Cluster, n int) {
	t.Helper()
	e2e.Eventually(t, fmt.Sprint(n, " candidates stand"), func() bool {
		connections, watches := 0, 0
		for _, node := range c.Nodes {
			metrics := zkMetrics(t, node)
			if metrics["zk_ephemerals_count"] != n {
				return false
			}
			connections, watches = connections+metrics["zk_num_alive_connections"], watches+metrics["zk_watch_count"]
		}
		return connections == n && watches == n-1
	})
}

func zkMetrics(t *testing.T, n *e2e.Node) map[string]int {
	conn, err := net.Dial("tcp", zkAddrs(n)[0])
	e2e.Check(t, err)
	defer conn.Close()
	_, err = fmt.Fprint(conn, "mntr")
	e2e.Check(t, err)
	metrics := map[string]int{}
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), "\t")
		metrics[name], _ = strconv.Atoi(value)
	}
	return metrics
}
