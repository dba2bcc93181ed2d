//go:build bench

package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/node/e2e"
	"bigc/node/e2e/apachezk"
)

const connections = 12

var (
	warmUp  = flag.Duration("warm", 45*time.Second, "how long ZooKeeper is loaded before it is measured")
	measure = flag.Duration("measure", 30*time.Second, "how long each system is measured")
)

func TestMain(m *testing.M) { e2e.Main(m) }

// TestSetData runs one system after the other, so that neither takes CPU from the other.
func TestSetData(t *testing.T) {
	var theirs, ours figures
	t.Run("zookeeper", func(t *testing.T) { theirs = loadWithWrites(t, apachezk.Start(t, 3), *warmUp, *measure) })
	t.Run("bigc", func(t *testing.T) { ours = loadWithWrites(t, startBigc(t), 2*time.Second, *measure) })
	fmt.Printf("\nsetData of %d bytes, 3 nodes, fsync on, %d connections with %d in flight, %v\n\n", valueSize, connections, inFlight, *measure)
	fmt.Printf("%-12s %10s %9s %9s %18s\n", "", "writes/s", "p50 ms", "p99 ms", "server CPU µs/op")
	theirs.print("ZooKeeper")
	ours.print("bigc")
	if theirs.rate > 0 && ours.rate > 0 {
		fmt.Printf("\nbigc does %.1f times ZooKeeper's writes per second\n\n", ours.rate/theirs.rate)
	}
}

func startBigc(t *testing.T) (servers []apachezk.Server) {
	for _, n := range e2e.Start(t, 3, "--lost-after=1m").Nodes {
		servers = append(servers, apachezk.Server{Addr: n.Addr + ":2181", PID: n.Pid()})
	}
	return servers
}

type figures struct {
	rate          float64
	p50, p99, cpu time.Duration
}

func (f figures) print(name string) {
	if f.rate > 0 {
		fmt.Printf("%-12s %10.0f %9.1f %9.1f %18.1f\n", name, f.rate, f.p50.Seconds()*1e3, f.p99.Seconds()*1e3, f.cpu.Seconds()*1e6)
	}
}

func loadWithWrites(t *testing.T, servers []apachezk.Server, warmUp, measure time.Duration) figures {
	var pids []int
	for _, s := range servers {
		pids = append(pids, s.PID)
	}
	var writers []*writer
	for i := range connections {
		w, err := dialWriter(servers[i%len(servers)].Addr, i)
		e2e.Check(t, err)
		defer w.conn.Close()
		writers = append(writers, w)
	}
	load := func(d time.Duration) [][]time.Duration {
		var running errgroup.Group
		latencies, end := make([][]time.Duration, len(writers)), time.Now().Add(d)
		for i, w := range writers {
			running.Go(func() (err error) {
				latencies[i], err = w.run(end)
				return err
			})
		}
		e2e.Check(t, running.Wait())
		return latencies
	}
	load(warmUp)
	cpuBefore, began := cpuTime(t, pids...), time.Now()
	latencies := load(measure)
	took, cpu := time.Since(began), cpuTime(t, pids...)-cpuBefore
	all := slices.Concat(latencies...)
	slices.Sort(all)
	return figures{float64(len(all)) / took.Seconds(), all[len(all)/2], all[len(all)*99/100], cpu / time.Duration(len(all))}
}
