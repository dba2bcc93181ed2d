//go:build bench

package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"bigc/node/e2e"
	"bigc/node/e2e/apachezk"
)

var (
	warmUp  = flag.Duration("warm", 45*time.Second, "how long ZooKeeper is loaded before it is measured")
	measure = flag.Duration("measure", 12*time.Second, "how long each of the main workloads is measured")
)

func TestMain(m *testing.M) { e2e.Main(m) }

// zkWorkloads run in this order on one ensemble.
var zkWorkloads = []struct {
	name string
	run  func(*testing.T, ensemble) []figure
}{
	{"set-100B", steady(setData(100), 1)},
	{"delete-create", steady(deleteAndCreate(), 1)},
	{"set-1KiB", steady(setData(1024), 1)},
	{"get", steady(mixed(100, 0), 2)},
	{"mix-90-10", steady(mixed(100, 10), 1)},
	{"one-write", oneWrite},
	{"1000-setting", steady(setData(100).with(1000, 1, 1), 2)},
	{"1000-getting", steady(mixed(100, 0).with(1000, 1, 1), 3)},
	{"1000-sessions", briefSessions},
	{"10000-watchers", watchers},
	{"100000-children", manyChildren},
	{"set-500KB", steady(setData(500_000).with(connections, 2, 4), 2)},
	{"get-500KB", steady(mixed(500_000, 0).with(connections, 2, 4), 3)},
}

// TestZooKeeper runs one system after the other, so that neither takes CPU from the other.
// To run a part, name it: -run TestZooKeeper/bigc, or -run 'TestZooKeeper//^(get|million)$'.
func TestZooKeeper(t *testing.T) {
	table := table{title: fmt.Sprintf("3 nodes, fsync on; %d connections with %d in flight, unless the workload says otherwise", connections, inFlight)}
	defer table.print()
	for _, system := range zkSystems {
		t.Run(system.name, func(t *testing.T) {
			var e ensemble
			for _, w := range zkWorkloads {
				outer := t
				t.Run(w.name, func(t *testing.T) {
					if e == nil {
						e = system.start(outer, roomyJVM...)
						warm(t, e, time.Duration(system.warmth*float64(*warmUp)))
					}
					table.add(w.name, system.name, w.run(t, e)...)
				})
			}
			for _, s := range e {
				s.Kill()
			}
			// A JVM grows into the heap that it is given, so memory is compared with the default one.
			t.Run("million", func(t *testing.T) { table.add("million", system.name, millionZnodes(t, system.start(t))...) })
		})
	}
}

// roomyJVM has a heap for the last 500 large writes, which ZooKeeper keeps, and a
// cache of replies for all the znodes that are read.
var roomyJVM = []string{"-Xms3g", "-Xmx3g", "-Dzookeeper.maxResponseCacheSize=16384"}

var zkSystems = []struct {
	name   string
	warmth float64 // its share of the warm-up
	start  func(t *testing.T, jvm ...string) ensemble
}{
	{"zookeeper", 1, func(t *testing.T, jvm ...string) (e ensemble) {
		for _, s := range apachezk.Start(t, 3, jvm...) {
			e = append(e, server{s.Addr, s})
		}
		return e
	}},
	{"bigc", 0.04, func(t *testing.T, _ ...string) (e ensemble) {
		for _, n := range e2e.Start(t, 3, "--lost-after=1m").Nodes {
			e = append(e, server{n.Addr + ":2181", n})
		}
		return e
	}},
}

// warm takes the JIT compiler through every kind of request.
func warm(t *testing.T, e ensemble, d time.Duration) {
	for _, l := range []load{setData(100), deleteAndCreate(), mixed(100, 10)} {
		l.on(t, e, d/3+time.Millisecond)
	}
}

// steady measures a load for a fraction of the usual time.
func steady(l load, fraction time.Duration) func(*testing.T, ensemble) []figure {
	return func(t *testing.T, e ensemble) []figure {
		got := l.on(t, e, *measure/fraction)
		return []figure{{"requests/s", got.rate}, {"p50 ms", millis(got.p50)}, {"p99 ms", millis(got.p99)}, {"server CPU µs/request", 1e3 * millis(got.cpu)}}
	}
}

// oneWrite has a single request in flight, through the leader and through a follower.
func oneWrite(t *testing.T, e ensemble) (figures []figure) {
	for _, through := range []string{"leader", "follower"} {
		rotated := e
		for isLeader(t, rotated[0].addr) != (through == "leader") {
			rotated = append(rotated[1:len(e):len(e)], rotated[0])
		}
		got := setData(100).with(1, 1, 100).on(t, rotated, *measure/3)
		figures = append(figures, figure{"p50 ms at the " + through, millis(got.p50)}, figure{"p99 ms at the " + through, millis(got.p99)},
			figure{"server CPU µs at the " + through, 1e3 * millis(got.cpu)})
	}
	return figures
}

// ensemble is three servers of either system.
type ensemble []server

type server struct {
	addr string
	process
}

type process interface {
	Pid() int
	Kill()
	Launch()
}

func (e ensemble) cpuTime(t *testing.T) (total time.Duration) {
	for _, s := range e {
		total += cpuTime(t, s.Pid())
	}
	return total
}

// residentMB is that of the largest server.
func (e ensemble) residentMB(t *testing.T) (most float64) {
	for _, s := range e {
		most = max(most, residentMB(t, s.Pid()))
	}
	return most
}
