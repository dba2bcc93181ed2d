//go:build bench

package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/node/e2e"
)

// load is a closed loop of requests on znodes that each connection has to itself.
type load struct {
	connections, inFlight int
	znodes, size          int // for each connection; of each value
	// request returns the i-th of a cycle of rounds*znodes requests.
	request func(i int, path, value string) []byte
	rounds  int
}

// The connections are spread over the servers.
const connections, inFlight = 12, 64

func setData(size int) load {
	return load{connections, inFlight, 1000, size, func(_ int, path, value string) []byte { return set(path, value) }, 1}
}

// mixed makes one request in every so many a write, or none if that is 0.
func mixed(size, every int) load {
	l := setData(size)
	l.request = func(i int, path, value string) []byte {
		if every > 0 && i%every == 0 {
			return set(path, value)
		}
		return get(path, false)
	}
	return l
}

func deleteAndCreate() load {
	l := setData(100)
	l.rounds, l.request = 2, func(i int, path, value string) []byte {
		if i < l.znodes {
			return remove(path)
		}
		return create(path, value)
	}
	return l
}

func (l load) with(connections, inFlight, znodes int) load {
	l.connections, l.inFlight, l.znodes = connections, inFlight, znodes
	return l
}

// on makes the load's znodes, and measures it for d.
func (l load) on(t *testing.T, e ensemble, d time.Duration) throughput {
	sessions, value := e.dial(t, l.connections), strings.Repeat("x", l.size)
	defer hangUp(t, sessions)
	root := newRoot(t, sessions[0])
	path := func(c, i int) string { return fmt.Sprintf("%s/%d-%d", root, c, i%l.znodes) }
	e.playOnce(t, sessions, l.inFlight, l.znodes, func(c, i int) []byte { return create(path(c, i), value) })
	scripts := scriptsOf(sessions, l.rounds*l.znodes, func(c, i int) []byte { return l.request(i, path(c, i), value) })
	return e.play(t, sessions, scripts, l.inFlight, math.MaxInt32, d)
}

var roots atomic.Int64

// newRoot makes a znode that no other workload uses.
func newRoot(t *testing.T, s *zkSession) string {
	root := fmt.Sprint("/bench-", roots.Add(1))
	e2e.Check(t, s.do(create(root, "")))
	return root
}

func scriptsOf(sessions []*zkSession, n int, request func(c, i int) []byte) (scripts []script) {
	for c := range sessions {
		scripts = append(scripts, newScript(n, func(i int) []byte { return request(c, i) }))
	}
	return scripts
}

// throughput is what a load achieved, and the CPU time that all servers spent on one request.
type throughput struct {
	rate          float64
	p50, p99, cpu time.Duration
}

// playOnce has each session make n requests.
func (e ensemble) playOnce(t *testing.T, sessions []*zkSession, inFlight, n int, request func(c, i int) []byte) throughput {
	return e.play(t, sessions, scriptsOf(sessions, n, request), inFlight, n, time.Hour)
}

func (e ensemble) play(t *testing.T, sessions []*zkSession, scripts []script, inFlight, limit int, d time.Duration) throughput {
	latencies := make([][]time.Duration, len(sessions))
	cpu, began := e.cpuTime(t), time.Now()
	atOnce(t, len(sessions), len(sessions), func(c int) (err error) {
		latencies[c], err = sessions[c].play(scripts[c], inFlight, limit, began.Add(d))
		return err
	})
	took := time.Since(began)
	cpu = e.cpuTime(t) - cpu
	all := slices.Concat(latencies...)
	slices.Sort(all)
	return throughput{float64(len(all)) / took.Seconds(), all[len(all)/2], all[len(all)*99/100], cpu / time.Duration(len(all))}
}

// dialsAtOnce stays within the servers' listen queues.
const dialsAtOnce = 1000

func (e ensemble) dial(t *testing.T, n int) []*zkSession {
	sessions := make([]*zkSession, n)
	atOnce(t, n, dialsAtOnce, func(c int) (err error) {
		sessions[c], err = dialSession(e[c%len(e)].addr, 5*time.Minute)
		return err
	})
	return sessions
}

// hangUp closes the sessions, so that their expiry does not burden the next workload.
func hangUp(t *testing.T, sessions []*zkSession) {
	atOnce(t, len(sessions), dialsAtOnce, func(c int) error {
		_ = sessions[c].do(closeSession()) // ZooKeeper may close the connection first
		return sessions[c].Close()
	})
}

// atOnce runs do for 0 to n-1, at most limit of them at a time.
func atOnce(t *testing.T, n, limit int, do func(i int) error) {
	t.Helper()
	var running errgroup.Group
	running.SetLimit(limit)
	for i := range n {
		running.Go(func() error { return do(i) })
	}
	e2e.Check(t, running.Wait())
}
