//go:build interop && linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/node/api"
)

// A split is one way to break a cluster of five around the holder of a role.
type split struct {
	name   string
	routes []route
	// served must go on working, and stranded must acknowledge nothing. A host that is
	// neither may work or not, depending on who is elected.
	served, stranded []*host
}

func between(from, to []*host) (routes []route) {
	for _, a := range from {
		for _, b := range to {
			routes = append(routes, route{a, b})
		}
	}
	return routes
}

func apart(a, b []*host) []route { return append(between(a, b), between(b, a)...) }

func splits(hosts []*host, holder *host) []split {
	alone, rest := []*host{holder}, except(hosts, holder)
	pair := []*host{holder, rest[0]}
	return []split{
		{"cut off", apart(alone, rest), rest, alone},
		{"cut off with a follower", apart(pair, rest[1:]), rest[1:], pair},
		{"deaf", between(rest, alone), rest, alone},
		{"mute", between(alone, rest), rest, alone},
		{"left with a bridge", apart(alone, rest[1:]), rest, nil},
		{"two halves and a bridge", apart(pair, rest[2:]), rest[1:2], nil},
	}
}

// A write asks a role for a name that no two can both get, and prints it.
type write struct {
	role, make, find string
}

var writes = []write{
	{"coordinator", "bigc zk create /%s", "bigc zk get %s"},
	{"namenode", "bigc fs mkdir /%[1]s; echo /%[1]s", "bigc fs ls %s"},
	// The RM chooses the name, a job's id. Unlike `bigc run`, the API answers as soon as the job is accepted.
	{"rm", `: %s; job=$(curl -fsS 127.0.0.1:7470` + string(api.JobSubmit) + ` -d '{"args": ["dHJ1ZQ=="], "count": 1, "cpus": 0.1, "memory": 1048576}')
		echo "$job" | tr -dc 0-9`, "bigc job status %s | grep 'state *succeeded'"},
}

func TestInteropPartitions(t *testing.T) {
	for _, role := range []string{"coordinator", "namenode", "rm"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			partitions(t, role)
		})
	}
}

func TestLongMajorityResumesWithinFiveSeconds(t *testing.T) {
	for _, role := range []string{"coordinator", "namenode", "rm"} {
		t.Run(role, func(t *testing.T) {
			if slowest := partitions(t, role); slowest > 5*time.Second {
				t.Errorf("the majority took %s to resume", slowest)
			}
		})
	}
}

// Gossip reaches the worker by way of the others, so it is never lost.
func TestLongTasksLeaveANodeThatOnlyTheRMCannotReach(t *testing.T) {
	l := newLAN(t)
	hosts := l.cluster(4, "BIGC_CPUS=1")
	status := awaitWhole(t, hosts)
	worker := status.Nodes[slices.IndexFunc(status.Nodes, func(n api.Node) bool { return !n.Voter })]
	client := hostAt(hosts, status.Roles.Coordinator)
	client.want("4", "bigc run --count 4 -- sh -c 'hostname; sleep 2' | sort -u | wc -l")
	l.cut(apart([]*host{hostAt(hosts, status.Roles.RM)}, []*host{hostAt(hosts, worker.Addr)})...)
	client.want("4", "timeout 90 bigc run --count 4 -- hostname | wc -l")
}

// partitions puts one cluster through every split, and returns the longest stall on a majority's side.
func partitions(t *testing.T, role string) (slowest time.Duration) {
	l := newLAN(t)
	hosts := l.cluster(5, "")
	acknowledged := ledger{t: t, by: map[string]string{}}
	status := awaitWhole(t, hosts)
	for round := range splits(hosts, hosts[0]) {
		holder := hostAt(hosts, map[string]string{"coordinator": status.Roles.Coordinator, "namenode": status.Roles.NameNode, "rm": status.Roles.RM}[role])
		s := splits(hosts, holder)[round]
		l.cut(s.routes...)
		began := time.Now()

		// The others ask while the old holder still believes in itself, and keep
		// asking until after its successor has answered.
		var doubtful []*attempt
		for _, h := range except(hosts, s.served...) {
			doubtful = append(doubtful, attemptWrites(h, fmt.Sprint("shared", round))...)
		}
		client := s.served[round%len(s.served)]
		var stall time.Duration
		for _, a := range attemptWrites(client, fmt.Sprint("own", round)) {
			if <-a.done; a.Status != 0 {
				t.Fatalf("%s: the %s refused %s: %s", s.name, a.role, client.addr, a.Stderr)
			}
			stall = max(stall, a.ended.Sub(began))
			acknowledged.note(a)
		}
		rivals := attemptWrites(client, fmt.Sprint("shared", round))
		client.run(fmt.Sprintf("echo %s | bigc fs put - /file%d", s.name, round))
		stored := time.Since(began)
		if len(s.stranded) > 0 {
			// A task that is placed on a stranded node before gossip misses it waits until that node is lost.
			Eventually(t, "the stranded are missed", func() bool {
				return !slices.ContainsFunc(onEach(s.served, (*host).status), func(seen api.Status) bool { return seen.Up() != len(s.served) })
			})
			client.want("8", "bigc run --count 8 -- hostname | wc -l")
		}
		for _, a := range rivals {
			<-a.done
		}
		for _, h := range s.stranded {
			if seen := h.status(); seen.Cluster == "" || seen.Healthy || seen.Roles != (api.Roles{}) {
				t.Errorf("%s: %s reports %+v", s.name, h.addr, seen)
			}
		}
		for _, a := range doubtful {
			select {
			case <-a.done:
				if a.Status == 0 && slices.Contains(s.stranded, a.at) {
					t.Errorf("%s: %s acknowledged a write for the %s", s.name, a.at.addr, a.role)
				}
			default:
			}
		}

		l.cut()
		mended := time.Now()
		for _, a := range append(doubtful, rivals...) {
			<-a.done
			acknowledged.note(a)
		}
		status = awaitWhole(t, hosts)
		t.Logf("%-24s writes after %.1f s, a file stored after %.1f s, whole %.1f s after mending",
			s.name+":", stall.Seconds(), stored.Seconds(), time.Since(mended).Seconds())
		slowest = max(slowest, stall, stored)
		holder.want(s.name, fmt.Sprint("bigc fs cat /file", round))
	}
	for _, h := range hosts {
		acknowledged.check(h)
	}
	return slowest
}

// attempt is one write, which is never repeated.
type attempt struct {
	write
	Result
	at    *host
	ended time.Time
	done  chan struct{}
}

func attemptWrites(h *host, name string) (attempts []*attempt) {
	for _, w := range writes {
		a := &attempt{write: w, at: h, done: make(chan struct{})}
		go func() {
			defer close(a.done)
			a.Result = h.try(fmt.Sprintf(w.make, name))
			a.ended = time.Now()
		}()
		attempts = append(attempts, a)
	}
	return attempts
}

// ledger holds who was given each name. Two holders of a role that were both obeyed
// would give a name twice, or lose one when the log of either is dropped.
type ledger struct {
	t  *testing.T
	by map[string]string // by the script that finds the name
}

func (l ledger) note(a *attempt) {
	if a.Status != 0 {
		return
	}
	find := fmt.Sprintf(a.find, strings.TrimSpace(a.Stdout))
	if other, twice := l.by[find]; twice {
		l.t.Errorf("the %s gave %s to both %s and %s", a.role, a.Stdout, other, a.at.addr)
	}
	l.by[find] = a.at.addr
}

func (l ledger) check(h *host) {
	h.await(strings.Join(slices.Sorted(maps.Keys(l.by)), "\n"))
}
