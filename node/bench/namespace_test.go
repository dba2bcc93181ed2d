//go:build bench

package bench

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/node/api"
	"bigc/node/e2e"
)

var manyFiles = flag.Int("files", 10_000_000, "how many files TestNamespace stores")

// bigDirectory of the files lie in one directory, and the rest in directories of a batch each.
const bigDirectory = 1_000_000

// TestNamespace fills three nodes with files of one byte and one replica. Each node
// then holds the whole namespace, and the index of a third of the replicas.
func TestNamespace(t *testing.T) {
	c := e2e.Start(t, 3, "--lost-after=5m")
	figures := table{title: fmt.Sprintf("%d one-block files on 3 nodes", *manyFiles)}
	defer figures.print()
	report := func(workload, unit string, value float64) { figures.add(workload, "nodes", figure{unit, value}) }
	resident := func() (most float64) {
		for _, n := range c.Nodes {
			most = max(most, residentMB(t, n.Pid()))
		}
		return most
	}
	failOver := func(when string) {
		dying, electing := killNameNode(t, c)
		report(when, "ms for a process to end", millis(dying))
		report(when, "ms from then to a write", millis(electing))
	}

	failOver("empty")
	empty, began := resident(), time.Now()
	fill(t, c)
	perFile := func() float64 { return (resident() - empty) * 1e6 / float64(*manyFiles) }
	report("filling", "files/s", float64(*manyFiles)/time.Since(began).Seconds())
	report("full", "resident bytes a file", perFile())
	failOver("full")

	for _, n := range c.Nodes {
		n.Kill()
	}
	began = time.Now()
	for _, n := range c.Nodes {
		n.Launch()
	}
	for _, n := range c.Nodes {
		e2e.Eventually(t, n.Addr+" serves files", func() bool { return n.Try("fs", "cat", filePath(*manyFiles-1)).Stdout == "x" })
	}
	report("restarted", "ms until all serve", millis(time.Since(began)))
	report("restarted", "resident bytes a file", perFile())

	for _, work := range []struct {
		name string
		args []string
	}{{"ls", []string{"ls", "/big"}}, {"du", []string{"du", "-s", "/"}}, {"rm -r", []string{"rm", "-r", "--skip-trash", "/big"}}} {
		took, stall := beside(t, c.Nodes[0], func() {
			cmd := c.Nodes[1].Command(append([]string{"fs"}, work.args...)...)
			e2e.Check(t, cmd.Run())
		})
		report(work.name, "ms", millis(took))
		report(work.name, "ms of the slowest other write", millis(stall))
	}
}

func filePath(i int) string {
	if i < bigDirectory {
		return fmt.Sprintf("/big/part-%07d.parquet", i)
	}
	return fmt.Sprintf("/table/day=%05d/part-%05d.parquet", i/api.MaxBatchFiles, i%api.MaxBatchFiles)
}

func fill(t *testing.T, c *e2e.Cluster) {
	var next atomic.Int64
	var writers errgroup.Group
	for _, n := range slices.Repeat(c.Nodes, 2) {
		client := n.Client()
		writers.Go(func() error {
			for {
				var batch []api.SmallPut
				end := int(next.Add(api.MaxBatchFiles))
				for i := end - api.MaxBatchFiles; i < min(end, *manyFiles); i++ {
					batch = append(batch, api.SmallPut{Path: filePath(i), Replication: 1, Contents: api.NewContents([]byte("x"))})
				}
				if batch == nil {
					return nil
				}
				faults, err := api.FSStore.Call(t.Context(), client, batch)
				if failed := cmp.Or(faults...); failed != nil {
					return failed
				}
				if err != nil {
					return err
				}
			}
		})
	}
	e2e.Check(t, writers.Wait())
}

func touch(ctx context.Context, client *api.Client) error {
	_, err := api.FSMkdir.Call(ctx, client, api.FSMkdirRequest{Path: "/probe", ExistOK: true})
	return err
}

// killNameNode times kill -9 and the next write, and brings the node back. The kernel frees
// a process's memory before it closes the connections by which the others notice.
func killNameNode(t *testing.T, c *e2e.Cluster) (dying, electing time.Duration) {
	leader := c.Holder("namenode")
	client := c.Other(leader).Client()
	e2e.Check(t, touch(t.Context(), client))
	began := time.Now()
	leader.Kill()
	dying = time.Since(began)
	e2e.Check(t, touch(t.Context(), client))
	electing = time.Since(began) - dying
	leader.Start()
	c.WaitHealthy()
	return dying, electing
}

// beside times work, and the slowest of another client's writes until a while after it.
func beside(t *testing.T, n *e2e.Node, work func()) (took, stall time.Duration) {
	client := n.Client()
	var done atomic.Bool
	var prober errgroup.Group
	prober.Go(func() error {
		for !done.Load() {
			began := time.Now()
			if err := touch(t.Context(), client); err != nil {
				return err
			}
			stall = max(stall, time.Since(began))
			time.Sleep(2 * time.Millisecond)
		}
		return nil
	})
	began := time.Now()
	work()
	took = time.Since(began)
	time.Sleep(3 * time.Second) // what was deleted is freed afterwards
	done.Store(true)
	e2e.Check(t, prober.Wait())
	return took, stall
}
