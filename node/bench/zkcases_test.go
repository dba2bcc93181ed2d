//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/node/e2e"
)

// medianMillis returns the median of five trials. Each prepares, and returns what is to be timed.
func medianMillis(prepare func(trial int) (timed func())) float64 {
	var times []time.Duration
	for trial := range 5 {
		timed := prepare(trial)
		began := time.Now()
		timed()
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return millis(times[len(times)/2])
}

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

// briefSessions times 1,000 clients that each connect, read once and leave.
func briefSessions(t *testing.T, e ensemble) []figure {
	return []figure{{"ms for all", medianMillis(func(int) func() {
		return func() {
			sessions := e.dial(t, 1000)
			atOnce(t, len(sessions), len(sessions), func(c int) error { return sessions[c].do(get("/", false)) })
			hangUp(t, sessions)
		}
	})}}
}

// watchers times a write until each of 10,000 sessions has had its event.
func watchers(t *testing.T, e ensemble) []figure {
	sessions := e.dial(t, 10_001)
	defer hangUp(t, sessions)
	writer, watching := sessions[0], sessions[1:]
	root := newRoot(t, writer)
	return []figure{{"ms until the last event", medianMillis(func(int) func() {
		atOnce(t, len(watching), dialsAtOnce, func(c int) error { return watching[c].do(syncUp(), get(root, true)) })
		return func() {
			e2e.Check(t, writer.do(set(root, "changed")))
			for _, s := range watching {
				e2e.Check(t, s.expect(eventXid))
			}
		}
	})}}
}

// manyChildren gives one parent 100,000 children, lists them and deletes them.
func manyChildren(t *testing.T, e ensemble) []figure {
	const each = 100_000/connections + 1
	sessions := e.dial(t, connections)
	defer hangUp(t, sessions)
	root, s := newRoot(t, sessions[0]), sessions[0]
	path := func(c, i int) string { return fmt.Sprintf("%s/child-%d-%d", root, c, i) }
	made := e.playOnce(t, sessions, inFlight, each, func(c, i int) []byte { return create(path(c, i), "") })
	list := func() { e2e.Check(t, s.do(children(root))) }
	changed := medianMillis(func(trial int) func() {
		e2e.Check(t, s.do(create(path(connections, trial), "")))
		return list
	})
	unchanged := medianMillis(func(int) func() { return list })
	gone := e.playOnce(t, sessions, inFlight, each, func(c, i int) []byte { return remove(path(c, i)) })
	return []figure{{"creates/s", made.rate}, {"ms to list after a change", changed}, {"ms to list again", unchanged}, {"deletes/s", gone.rate}}
}

// millionZnodes makes a million znodes of 100 bytes under a thousand parents. Then it
// kills all servers, and times their start until each has served the last znode and a write.
func millionZnodes(t *testing.T, e ensemble) []figure {
	const each, parents = 1_000_000/connections + 1, 1000 / connections
	sessions := e.dial(t, connections)
	root, value := newRoot(t, sessions[0]), strings.Repeat("x", 100)
	path := func(c, i int) string {
		if i < parents {
			return fmt.Sprintf("%s/%d-%d", root, c, i)
		}
		return fmt.Sprintf("%s/%d-%d/znode-%d", root, c, i%parents, i)
	}
	made := e.playOnce(t, sessions, inFlight, each, func(c, i int) []byte { return create(path(c, i), value) })
	hangUp(t, sessions)
	loaded := e.residentMB(t)

	for _, s := range e {
		s.Kill()
	}
	began := time.Now()
	for _, s := range e {
		s.Launch()
	}
	for _, server := range e {
		e2e.Eventually(t, server.addr+" serves again", func() bool {
			s, err := dialSession(server.addr, time.Minute)
			if err != nil {
				return false
			}
			defer s.Close()
			return s.do(set(root, ""), get(path(0, each-1), false)) == nil
		})
	}
	return []figure{
		{"creates/s", made.rate}, {"MB resident once made", loaded},
		{"ms to restart", millis(time.Since(began))}, {"MB resident after that", e.residentMB(t)},
	}
}
