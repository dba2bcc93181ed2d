package group_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// counters adds one to a counter for each command, and answers its new value. A
// command that is lost, repeated or reordered therefore shows in the answers.
type counters struct {
	values map[uint64]uint64
	dirty  state.Dirty
}

type bump struct {
	Counter uint64
	Padding []byte
}

func newCounters() *counters { return &counters{values: map[uint64]uint64{}} }

func (c *counters) Apply(_ state.Moment, cmd []byte) (any, error) {
	var b bump
	if err := state.Decode(cmd, &b); err != nil {
		return nil, err
	}
	c.values[b.Counter]++
	c.dirty.Mark(1, b.Counter)
	return c.values[b.Counter], nil
}

func (c *counters) Drain(limit int, put func(state.Key, []byte)) bool {
	return c.dirty.Drain(limit, put, func(k state.Key) []byte { return state.Encode([]any{c.values[k.ID], marker}) })
}

// marker lets a test find a record in the checkpoint file.
const marker = "a counter"

func (c *counters) Load(key state.Key, value []byte) error {
	var record []any
	err := state.Decode(value, &record)
	c.values[key.ID] = record[0].(uint64)
	return err
}

func (c *counters) Reset()        { *c = *newCounters() }
func (c *counters) Loaded() error { return nil }

const (
	add = group.Write[bump, uint64]("add")
	get = group.Read[uint64, uint64]("get")
)

type cluster struct {
	*grouptest.Cluster
	t        testing.TB
	groups   []*group.Group
	machines []*counters
}

func start(t *testing.T, nodes, checkpointBytes int) *cluster {
	t.Parallel()
	network := grouptest.New(t, nodes)
	network.CheckpointBytes = checkpointBytes
	return newCluster(t, network)
}

func newCluster(t testing.TB, network *grouptest.Cluster) *cluster {
	nodes := len(network.Nodes)
	c := &cluster{Cluster: network, t: t, machines: make([]*counters, nodes)}
	c.groups = c.Group("test", func(i int) state.Machine {
		c.machines[i] = newCounters()
		return c.machines[i]
	})
	for i := range nodes {
		c.serve(i)
	}
	return c
}

func (c *cluster) serve(i int) {
	g, m := c.groups[i], c.machines[i]
	add.Serve(g, func(_ context.Context, _ group.Call, b bump) ([]byte, error) { return state.Encode(b), nil })
	get.Serve(g, func(_ trust.Caller, counter uint64) (uint64, error) { return m.values[counter], nil })
}

func (c *cluster) restart(i int) {
	c.Stop(c.groups[i])
	c.machines[i] = newCounters()
	c.groups[i] = c.Start(i, "test", c.machines[i])
	c.serve(i)
}

func (c *cluster) leader() int {
	var leader peer.ID
	grouptest.Eventually(c.t, "there is a leader", func() bool {
		leader = c.groups[len(c.groups)-1].Leader(c.t.Context())
		return leader != 0
	})
	return int(leader) - 1
}

// bumpAll adds one to counters 1..n from node i, with commands of the given size.
func (c *cluster) bumpAll(i, n, size int) {
	c.t.Helper()
	var wg sync.WaitGroup
	for counter := range n {
		wg.Add(1)
		c.check(c.groups[i].Submit(c.t.Context(), state.Encode(bump{uint64(counter + 1), make([]byte, size)}), func(_ any, err error) {
			if err != nil {
				c.t.Error(err)
			}
			wg.Done()
		}))
	}
	wg.Wait()
}

// wantAll checks node i's own copy of counters 1..n, after a read barrier.
func (c *cluster) wantAll(i, n int, want uint64) {
	c.t.Helper()
	grouptest.Eventually(c.t, "the node is a replica", func() bool { return c.groups[i].Status().Replica })
	c.check(c.groups[i].Sync(c.t.Context()))
	c.groups[i].View(func() {
		for counter := range uint64(n) {
			if got := c.machines[i].values[counter+1]; got != want {
				c.t.Errorf("node %d has %d in counter %d, want %d", i, got, counter+1, want)
				return
			}
		}
	})
}

func (c *cluster) files(i int, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(c.Nodes[i].Dir, "test", pattern))
	c.check(err)
	return paths
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func TestSubmissionsApplyOnceAndInOrderThroughFailovers(t *testing.T) {
	c := start(t, 3, 0)
	c.check(c.groups[0].Configure(t.Context(), group.Members{Voters: []peer.ID{1, 2, 3}}))
	for round := range uint64(3) {
		leader := c.leader()
		proposer := c.groups[(leader+1)%3]
		const n = 20000
		var wg sync.WaitGroup
		for want := uint64(1); want <= n; want++ {
			wg.Add(1)
			c.check(proposer.Submit(t.Context(), state.Encode(bump{Counter: round + 1}), func(got any, err error) {
				if got != want || err != nil {
					t.Errorf("command %d gave %v, %v", want, got, err)
				}
				wg.Done()
			}))
			if want == n/2 {
				c.Stop(c.groups[leader])
			}
		}
		wg.Wait()
		c.restart(leader)
		for i := range 3 {
			c.wantAll(i, int(round)+1, n)
		}
	}
}

func TestWritesFromAFrontDoorApplyOnceThroughFailovers(t *testing.T) {
	c := start(t, 4, 0)
	door := c.groups[3]
	var stop atomic.Bool
	var total atomic.Uint64
	var wg sync.WaitGroup
	for counter := range uint64(16) {
		wg.Go(func() {
			for want := uint64(1); !stop.Load(); want++ {
				if got, err := add.Do(t.Context(), door, trust.System, bump{Counter: counter}); got != want || err != nil {
					t.Errorf("write %d gave %d, %v", want, got, err)
					stop.Store(true)
				}
				total.Add(1)
			}
		})
	}
	for range 4 {
		before := total.Load()
		grouptest.Eventually(t, "writes flow", func() bool { return total.Load() > before+200 || stop.Load() })
		leader := c.leader()
		c.Stop(c.groups[leader])
		before = total.Load()
		grouptest.Eventually(t, "writes resume", func() bool { return total.Load() > before+50 || stop.Load() })
		c.restart(leader)
	}
	stop.Store(true)
	wg.Wait()
}

// Only a commit index that was never synced says that the last entries were
// committed, while the checkpoint already holds them.
func TestRestartFromACheckpointAheadOfTheSyncedCommit(t *testing.T) {
	c := start(t, 1, 1)
	for round := range uint64(5) {
		c.bumpAll(0, 3000, 0)
		c.restart(0)
		c.wantAll(0, 3000, round+1)
	}
}

func TestSoleVoterReadsItsOwnWritesStraightAfterARestart(t *testing.T) {
	c := start(t, 1, 0)
	for round := range uint64(10) {
		c.bumpAll(0, 1, 0)
		c.restart(0)
		c.wantAll(0, 1, round+1)
	}
}

func TestCheckpointsTruncateTheLog(t *testing.T) {
	c := start(t, 1, 1<<20)
	for range 5 {
		c.bumpAll(0, 100, 80<<10)
	}
	grouptest.Eventually(t, "the first segments are gone", func() bool {
		segments := c.files(0, "*/log/*.wal")
		return len(segments) <= 2 && filepath.Base(segments[0]) > "0000000000000002"
	})
	c.restart(0)
	c.wantAll(0, 100, 5)
}

func TestAFollowerLeftBehindCatchesUpByASnapshot(t *testing.T) {
	c := start(t, 3, 64<<10)
	before := c.files(2, "*")
	c.Stop(c.groups[2])
	c.Update(2, func(n *peer.Node) { n.Alive = false })
	for range 10 {
		c.bumpAll(0, 5000, 0)
	}
	c.restart(2)
	c.Update(2, func(n *peer.Node) { n.Alive = true })
	c.bumpAll(0, 5000, 0)
	c.wantAll(2, 5000, 11)
	if after := c.files(2, "*"); len(after) != 1 || slices.Equal(before, after) {
		t.Errorf("its directory went from %v to %v, want one new generation", before, after)
	}
	c.restart(2)
	c.wantAll(2, 5000, 11)
}

// The learner ignores any snapshot that does not list it, and the leader's last
// checkpoint is from before it was added.
func TestANewLearnerGetsASnapshotThatListsIt(t *testing.T) {
	c := start(t, 4, 0)
	c.bumpAll(0, 100, 0)
	c.check(c.groups[0].Configure(t.Context(), group.Members{Voters: []peer.ID{1, 2, 3}, Learners: []peer.ID{4}}))
	c.wantAll(3, 100, 1)
	c.bumpAll(3, 100, 0)
	c.wantAll(1, 100, 2)
}

// Raft drops the second of two pending changes without a word, and a leader that
// removes itself leaves the group without one.
func TestAllVotersCanBeReplacedAtOnce(t *testing.T) {
	c := start(t, 6, 0)
	c.bumpAll(0, 10, 0)
	for i := 3; i < 6; i++ {
		c.Update(i, func(n *peer.Node) { n.Voter = true })
	}
	want := []peer.ID{4, 5, 6}
	c.check(c.groups[1].Configure(t.Context(), group.Members{Voters: want}))
	for i := range 3 {
		c.Stop(c.groups[i])
	}
	c.wantAll(4, 10, 1)
	if s := c.groups[4].Status(); !slices.Equal(s.Voters, want) || len(s.Learners) > 0 {
		t.Errorf("members are %+v, want the voters %v", s, want)
	}
}

// No leader writes to it any more, so its own log lists it for ever.
func TestAVoterReplacedWhileDownHoldsNoReplica(t *testing.T) {
	c := start(t, 4, 0)
	c.Stop(c.groups[2])
	c.Update(3, func(n *peer.Node) { n.Voter = true })
	c.check(c.groups[0].Configure(t.Context(), group.Members{Voters: []peer.ID{1, 2, 4}}))
	c.Update(2, func(n *peer.Node) { n.Voter = false })
	c.restart(2)
	if s := c.groups[2].Status(); s.Replica {
		t.Fatalf("its status is %+v", s)
	}
	if err := c.groups[2].Sync(t.Context()); !errors.Is(err, fault.Unavailable) {
		t.Errorf("got %v, want Unavailable", err)
	}
}

func TestTheLastVoterCannotBeRemoved(t *testing.T) {
	c := start(t, 1, 0)
	if err := c.groups[0].Configure(t.Context(), group.Members{Learners: []peer.ID{1}}); !errors.Is(err, fault.Invalid) {
		t.Fatalf("got %v, want a refusal", err)
	}
	c.bumpAll(0, 1, 0)
}

func TestALearnerThatIsBehindIsNotPromoted(t *testing.T) {
	c := start(t, 4, 0)
	c.Stop(c.groups[3])
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { _ = c.groups[0].Configure(ctx, group.Members{Voters: []peer.ID{1, 2, 4}}) })
	grouptest.Eventually(t, "it is a learner", func() bool { return len(c.groups[0].Status().Learners) == 1 })
	for range 100 {
		c.bumpAll(0, 1, 0)
	}
	cancel()
	wg.Wait()
	if voters := c.groups[0].Status().Voters; slices.Contains(voters, 4) {
		t.Errorf("voters are %v", voters)
	}
}

func TestADeposedLeadersCommandNeverApplies(t *testing.T) {
	c := start(t, 3, 0)
	old := c.leader()
	ctx, cancel := context.WithCancel(t.Context())
	var reign *group.Reign
	c.groups[old].Lead(ctx, func(_ context.Context, r *group.Reign) {
		reign = r
		cancel()
	})
	c.groups[old].Resign(t.Context())
	if _, err := reign.Commit(t.Context(), state.Encode(bump{Counter: 1})); !errors.Is(err, fault.NotLeader) {
		t.Errorf("got %v, want NotLeader", err)
	}
	c.wantAll(old, 1, 0)
	if s := c.groups[old].Status(); s.Leader == peer.ID(old+1) || !reign.Fence.Before(group.Fence{Term: s.Term}) {
		t.Errorf("after resigning in %+v the status is %+v", reign.Fence, s)
	}
}

func TestAMinorityAcknowledgesNothingAndPushesBack(t *testing.T) {
	c := start(t, 3, 0)
	c.Stop(c.groups[1])
	c.Stop(c.groups[2])
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	var applied atomic.Int64
	var err error
	accepted := int64(0)
	for cmd := state.Encode(bump{1, make([]byte, 1<<20)}); err == nil && accepted < 100; {
		if err = c.groups[0].Submit(ctx, cmd, func(any, error) { applied.Add(1) }); err == nil {
			accepted++
		}
	}
	if err == nil || applied.Load() > 0 || c.groups[0].Sync(ctx) == nil {
		t.Fatalf("took %d MiB (%v) and applied %d without a quorum", accepted, err, applied.Load())
	}
	c.restart(1)
	grouptest.Eventually(t, "all that it took is applied", func() bool { return applied.Load() == accepted })
	c.wantAll(0, 1, uint64(accepted))
}

func TestATornLastWriteIsDropped(t *testing.T) {
	c := start(t, 1, 0)
	c.bumpAll(0, 10, 0)
	c.check(c.groups[0].Submit(t.Context(), state.Encode(bump{99, bytes.Repeat([]byte("torn"), 2000)}), func(any, error) {}))
	c.check(c.groups[0].Sync(t.Context()))
	grouptest.Eventually(t, "it is applied", func() bool {
		n, _ := get.Do(t.Context(), c.groups[0], trust.System, 99)
		return n == 1
	})
	c.Stop(c.groups[0])
	segment := c.files(0, "*/log/*.wal")[0]
	data, err := os.ReadFile(segment)
	c.check(err)
	c.check(os.Truncate(segment, int64(bytes.Index(data, []byte("torntorn"))+100)))
	c.restart(0)
	c.wantAll(0, 10, 1)
	c.bumpAll(0, 10, 0)
	c.restart(0)
	c.wantAll(0, 10, 2)
}

func TestAFlippedBitRefusesToLoad(t *testing.T) {
	for pattern, checkpointBytes := range map[string]int{"*/log/*.wal": 0, "*/state.db": 1} {
		t.Run(filepath.Base(pattern), func(t *testing.T) {
			c := start(t, 1, checkpointBytes)
			path := c.files(0, pattern)[0]
			grouptest.Eventually(t, "the marker is on disk", func() bool {
				_, err := add.Do(t.Context(), c.groups[0], trust.System, bump{1, []byte(marker)})
				c.check(err)
				data, _ := os.ReadFile(path)
				return bytes.Count(data, []byte(marker)) > 1
			})
			c.Stop(c.groups[0])
			data, err := os.ReadFile(path)
			c.check(err)
			c.check(os.WriteFile(path, bytes.ReplaceAll(data, []byte(marker), []byte("c counter")), 0o600))
			_, err = group.Open(group.Config{
				Name: "test", Dir: filepath.Join(c.Nodes[0].Dir, "test"), Transport: c.Nodes[0].Transport, Machine: newCounters(),
			})
			if !errors.Is(err, fault.Corrupt) {
				t.Errorf("got %v, want Corrupt", err)
			}
		})
	}
}

// The log's reader takes each of these for a torn last write, and its repair would
// drop all the acknowledged entries that follow.
func TestDamageThatLooksLikeATornWriteRefusesToLoad(t *testing.T) {
	for name, damage := range map[string]func(log []byte, at int){
		"a bit in a record with zeros": func(log []byte, at int) { log[at] ^= 1 },
		"a zeroed sector":              func(log []byte, at int) { clear(log[(at+2600)&^511:][:512]) },
		"a bit in a length":            func(log []byte, _ int) { log[16+5] ^= 1 },
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, 1, 0)
			padding := append(append([]byte(marker), make([]byte, 2000)...), bytes.Repeat([]byte{1}, 2000)...)
			c.check(c.groups[0].Submit(t.Context(), state.Encode(bump{99, padding}), func(any, error) {}))
			for range 5 {
				c.bumpAll(0, 1, 0)
			}
			c.Stop(c.groups[0])
			path := c.files(0, "*/log/*.wal")[0]
			log, err := os.ReadFile(path)
			c.check(err)
			damage(log, bytes.Index(log, []byte(marker)))
			c.check(os.WriteFile(path, log, 0o600))
			for range 2 { // the first refusal must not repair it
				_, err = group.Open(group.Config{
					Name: "test", Dir: filepath.Join(c.Nodes[0].Dir, "test"), Transport: c.Nodes[0].Transport, Machine: newCounters(),
				})
				if !errors.Is(err, fault.Corrupt) {
					t.Fatalf("got %v, want Corrupt", err)
				}
			}
		})
	}
}

func TestGuardRefusesAnOlderLeaderAfterARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fence")
	for _, step := range []struct {
		fence group.Fence
		want  error
	}{
		{group.Fence{Term: 5}, nil},
		{group.Fence{Term: 4}, fault.Fenced},
		{group.Fence{Term: 5}, nil},
		{group.Fence{Incarnation: 1, Term: 1}, nil},
		{group.Fence{Term: 9}, fault.Fenced},
	} {
		guard, err := group.OpenGuard(path)
		if err == nil {
			err = guard.Admit(step.fence)
		}
		if !errors.Is(err, step.want) {
			t.Errorf("%+v: got %v, want %v", step.fence, err, step.want)
		}
	}
}

func TestTrimBringsACheckpointEarly(t *testing.T) {
	c := start(t, 1, 0)
	c.bumpAll(0, 20, 100_000)
	grouptest.Eventually(t, "the counters are in the checkpoint", func() bool {
		c.groups[0].Trim()
		data, err := os.ReadFile(c.files(0, "*/state.db")[0])
		return err == nil && bytes.Contains(data, []byte(marker))
	})
	c.restart(0)
	c.wantAll(0, 20, 1)
}

func TestAVoterReadsItsOwnReplicaUnlessItIsBehind(t *testing.T) {
	c := start(t, 4, 0)
	const who = group.Read[struct{}, int]("who")
	for i, g := range c.groups {
		who.Serve(g, func(trust.Caller, struct{}) (int, error) { return i, nil })
	}
	follower := func() int { return (c.leader() + 1) % 3 }
	answers := func(asked, want int) bool {
		got, err := who.Do(t.Context(), c.groups[asked], trust.System, struct{}{})
		c.check(err)
		return got == want
	}
	grouptest.Eventually(t, "a follower answers", func() bool { return answers(follower(), follower()) })
	grouptest.Eventually(t, "the leader answers for a node without a replica", func() bool { return answers(3, c.leader()) })

	stuck := follower()
	var read atomic.Uint64
	var reader sync.WaitGroup
	c.groups[stuck].View(func() { // which keeps it from applying
		reader.Go(func() {
			_, wrote := add.Do(t.Context(), c.groups[stuck], trust.System, bump{Counter: 1})
			n, err := get.Do(t.Context(), c.groups[stuck], trust.System, 1)
			if read.Store(n); n != 1 || wrote != nil || err != nil {
				t.Errorf("got %d, %v, %v", n, wrote, err)
			}
		})
		grouptest.Eventually(t, "it has asked the leader, or leads by chance", func() bool {
			return read.Load() > 0 || c.groups[stuck].Status().Leader == peer.ID(stuck+1)
		})
	})
	reader.Wait()
}
