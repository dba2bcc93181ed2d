package group_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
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

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomFaults")
	seeds     = flag.Uint64("seeds", 2, "how many seeds TestRandomFaults tries")
)

// A seed fixes the faults and their order. How they fall among the commands is left
// to the scheduler, so a failing seed may need -count to fail again.
func TestRandomFaults(t *testing.T) {
	t.Parallel()
	for n := range *seeds {
		seed := *firstSeed + n
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := newStorm(t, seed)
			defer s.explain()
			for range 6 {
				for range 8 {
					s.strike()
					peer.Pause(t.Context(), time.Duration(s.random.IntN(100))*time.Millisecond) // how long it lasts
				}
				s.recover()
			}
			s.calm()
		})
	}
}

// streams is a machine whose commands are numbered from 1 within each stream, so
// every replica sees for itself a command that is lost, repeated or out of order.
type streams struct {
	counters
	t *testing.T
}

type numbered struct{ Stream, N uint64 }

const (
	extend  = group.Write[numbered, uint64]("extend")
	lengths = group.Read[struct{}, map[uint64]uint64]("lengths")
)

func (m *streams) Apply(_ state.Moment, cmd []byte) (any, error) {
	var c numbered
	err := state.Decode(cmd, &c)
	if last := m.values[c.Stream]; c.N != last+1 {
		m.t.Errorf("in stream %d, command %d follows %d", c.Stream, c.N, last)
	}
	m.values[c.Stream] = c.N
	m.dirty.Mark(1, c.Stream)
	return c.N, err
}

const stormNodes = 5

// storm is a cluster under load, and the faults that it is suffering.
type storm struct {
	*grouptest.Cluster
	t         *testing.T
	random    *rand.Rand
	members   []peer.Node
	processes [stormNodes]*process // nil while the node is down
	deafTo    [stormNodes][]peer.ID
	endMove   func()

	lastStream atomic.Uint64
	mu         sync.Mutex
	acked      map[uint64]uint64
}

// process is one boot of a node, with the clients that use it.
type process struct {
	*group.Group
	machine    *streams
	endClients func()
	unanswered atomic.Int64
	// How much has worked, so that the end can wait for more of each.
	submits, writes, reads atomic.Int64
}

func newStorm(t *testing.T, seed uint64) *storm {
	s := &storm{
		Cluster: grouptest.New(t, stormNodes), t: t, random: rand.New(rand.NewPCG(seed, 0)),
		endMove: func() {}, acked: map[uint64]uint64{},
	}
	s.CheckpointBytes, s.Unwatched = 8<<10, seed%2 == 0
	for i := range stormNodes {
		s.Update(i, func(n *peer.Node) { n.Voter = true }) // any of them may come to lead
	}
	s.members = slices.Clone(s.Nodes[0].Transport.Book().Nodes())
	var machines []*streams
	for i, g := range s.Group("test", func(i int) state.Machine {
		machines = append(machines, &streams{*newCounters(), t})
		return machines[i]
	}) {
		s.attend(i, g, machines[i])
	}
	return s
}

// strike adds a fault or takes one away.
func (s *storm) strike() {
	i := s.random.IntN(stormNodes)
	switch s.random.IntN(12) {
	case 0:
		s.stop(i)
	case 1:
		s.stop(s.leader(i))
	case 2, 3, 4:
		s.stop(i)
		s.start(i)
	case 5:
		s.cut(i, s.random.IntN(stormNodes))
	case 6:
		leader := s.leader(i)
		for other := range stormNodes {
			s.cut(leader, other)
			s.cut(other, leader)
		}
	case 7, 8:
		var want group.Members
		voters := 1 + s.random.IntN(stormNodes)
		for n, node := range s.random.Perm(stormNodes) {
			if learner := s.random.IntN(2) == 0; n < voters {
				want.Voters = append(want.Voters, peer.ID(node+1))
			} else if learner {
				want.Learners = append(want.Learners, peer.ID(node+1))
			}
		}
		s.move(i, want)
	default:
		s.heal()
	}
	s.publish()
}

// recover ends all faults. Writes must then work again through every node.
func (s *storm) recover() {
	s.heal()
	s.publish()
	for i, p := range s.processes {
		writes := p.writes.Load()
		grouptest.Eventually(s.t, fmt.Sprint("node ", i, " writes"), func() bool { return p.writes.Load() > writes })
	}
}

// calm makes every node a voter. Each must then serve, and all must agree.
func (s *storm) calm() {
	s.endMove()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	if err := s.processes[0].Configure(ctx, group.Members{Voters: []peer.ID{1, 2, 3, 4, 5}}); err != nil {
		s.t.Fatalf("the members did not settle: %v", err)
	}
	for i, p := range s.processes {
		submits, reads := p.submits.Load(), p.reads.Load()
		grouptest.Eventually(s.t, fmt.Sprint("node ", i, " serves"), func() bool {
			return p.submits.Load() > submits && p.reads.Load() > reads
		})
	}
	for _, p := range s.processes {
		p.endClients()
	}
	for _, p := range s.processes {
		grouptest.Eventually(s.t, "every submission is answered", func() bool { return p.unanswered.Load() == 0 })
	}
	grouptest.Eventually(s.t, "the replicas are equal", func() bool {
		first := s.read(ctx, s.processes[0])
		return first != nil && !slices.ContainsFunc(s.processes[1:], func(p *process) bool { return !maps.Equal(first, s.read(ctx, p)) })
	})
}

func (s *storm) explain() {
	for i, p := range s.processes {
		if p != nil && s.t.Failed() {
			s.t.Logf("node %d: %+v", i, p.Status())
		}
	}
}

// leader returns the node that last claimed to lead, or else the fallback.
func (s *storm) leader(fallback int) int {
	term := uint64(0)
	for i, p := range s.processes {
		if p == nil {
			continue
		}
		if now := p.Status(); now.Leader == peer.ID(i+1) && now.Term > term {
			fallback, term = i, now.Term
		}
	}
	return fallback
}

func (s *storm) stop(i int) {
	if p := s.processes[i]; p != nil {
		s.Stop(p.Group)
		p.endClients()
		s.processes[i] = nil
		if n := p.unanswered.Load(); n != 0 {
			s.t.Errorf("node %d stopped with %d submissions unanswered", i, n)
		}
	}
}

func (s *storm) start(i int) {
	if s.processes[i] == nil {
		m := &streams{*newCounters(), s.t}
		s.attend(i, s.Start(i, "test", m), m)
	}
}

// cut stops one node from hearing another.
func (s *storm) cut(i, from int) {
	if i != from {
		s.deafTo[i] = append(s.deafTo[i], peer.ID(from+1))
	}
}

func (s *storm) heal() {
	for i := range stormNodes {
		s.deafTo[i] = nil
		s.start(i)
	}
}

// publish writes the faults into the books. A node hangs up on those that its own
// book lists as removed, and the leader keeps no log for those that are not alive.
func (s *storm) publish() {
	for i, p := range s.processes {
		s.members[i].Alive = p != nil
	}
	for i, n := range s.Nodes {
		n.Transport.Book().Set(s.members, s.deafTo[i])
	}
}

// move starts a change of members, and abandons the last one wherever it has got to.
func (s *storm) move(i int, want group.Members) {
	s.endMove()
	s.start(i)
	p := s.processes[i]
	s.endMove = s.repeat(func(ctx context.Context) {
		_ = p.Configure(ctx, want)
		<-ctx.Done()
	})
}

// repeat calls each step over and over, side by side, until end is called.
func (s *storm) repeat(steps ...func(context.Context)) (end func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var wg sync.WaitGroup
	for _, step := range steps {
		wg.Go(func() {
			for peer.Pause(ctx, 5*time.Millisecond) {
				step(ctx)
			}
		})
	}
	end = func() {
		cancel()
		wg.Wait()
	}
	s.t.Cleanup(end)
	return end
}

func (s *storm) attend(i int, g *group.Group, m *streams) {
	extend.Serve(g, func(_ context.Context, _ group.Call, c numbered) ([]byte, error) { return state.Encode(c), nil })
	lengths.Serve(g, func(trust.Caller, struct{}) (map[uint64]uint64, error) { return maps.Clone(m.values), nil })
	p := &process{Group: g, machine: m}
	p.endClients = s.repeat(s.submitter(p), s.writer(p), s.writer(p), func(ctx context.Context) { s.read(ctx, p) }, func(ctx context.Context) {
		s.checked(func() (map[uint64]uint64, error) { return lengths.Do(ctx, g, trust.System, struct{}{}) })
	})
	s.processes[i] = p
}

func (s *storm) submitter(p *process) func(context.Context) {
	next := numbered{s.lastStream.Add(1), 1}
	return func(ctx context.Context) {
		for range 4 {
			c := next
			p.unanswered.Add(1)
			if p.Submit(ctx, state.Encode(c), func(got any, err error) {
				s.answered(c, got, err, &p.submits)
				p.unanswered.Add(-1)
			}) != nil {
				p.unanswered.Add(-1)
				return
			}
			next.N++
		}
	}
}

func (s *storm) writer(p *process) func(context.Context) {
	next := numbered{s.lastStream.Add(1), 1}
	return func(ctx context.Context) {
		got, err := extend.Do(ctx, p.Group, trust.System, next)
		if next.N++; err != nil {
			if ctx.Err() == nil && !errors.Is(err, fault.Unsupported) { // the leader's attend has yet to run
				s.answered(next, nil, err, nil)
			}
			next = numbered{s.lastStream.Add(1), 1} // it may have applied, or may yet
			return
		}
		s.answered(numbered{next.Stream, next.N - 1}, got, nil, &p.writes)
	}
}

func (s *storm) answered(c numbered, got any, err error, worked *atomic.Int64) {
	switch {
	case errors.Is(err, fault.Unavailable):
	case err != nil || got != c.N:
		s.t.Errorf("%+v gave %v, %v", c, got, err)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.acked[c.Stream] = c.N
		worked.Add(1)
	}
}

// read returns a replica's state after a barrier, or nil.
func (s *storm) read(ctx context.Context, p *process) map[uint64]uint64 {
	return s.checked(func() (values map[uint64]uint64, err error) {
		if err = p.Sync(ctx); err == nil {
			p.View(func() { values = maps.Clone(p.machine.values) })
			p.reads.Add(1)
		}
		return values, err
	})
}

// checked returns what read does, which must hold all that any node had acknowledged before.
func (s *storm) checked(read func() (map[uint64]uint64, error)) map[uint64]uint64 {
	s.mu.Lock()
	acked := maps.Clone(s.acked)
	s.mu.Unlock()
	values, err := read()
	if err != nil {
		return nil
	}
	for stream, n := range acked {
		if values[stream] < n {
			s.t.Errorf("read %d in stream %d after %d was acknowledged", values[stream], stream, n)
			break
		}
	}
	return values
}
