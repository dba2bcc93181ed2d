package coordinator

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/state/statetest"
	"bigc/consensus/trust"
)

// world is a roster under a leader whose every move of the groups succeeds.
type world struct {
	*Machine
	t    *testing.T
	down map[peer.ID]bool
	last peer.ID
}

func newMember(id peer.ID, rack string) Member {
	return Member{Node: peer.Node{ID: id, Rack: rack, IP: netip.AddrFrom4([4]byte{10, 0, 0, byte(id)})}, Level: 1}
}

func newWorld(t *testing.T, racks string) *world {
	w := &world{Machine: NewMachine(NewTree()), t: t, down: map[peer.ID]bool{}, last: 1}
	w.Found(trust.Authority{}, newMember(1, racks[:1]))
	for _, rack := range racks[1:] {
		w.add(string(rack))
	}
	return w
}

func (w *world) roster() Roster        { return w.registry.roster.clone() }
func (w *world) alive(id peer.ID) bool { return !w.down[id] }
func (w *world) voters() []peer.ID     { return w.registry.roster.reached().Voters }

func (w *world) try(c change) error {
	_, err := w.Apply(state.Moment{Time: time.Unix(1000, 0)}, c.encode())
	return err
}

// do applies a change, and follows the plans until the voters are settled.
func (w *world) do(c change) {
	w.t.Helper()
	if err := w.try(c); err != nil {
		w.t.Fatal(err)
	}
	for step := 0; ; step++ {
		before, plan := w.voters(), planVoters(w.roster(), w.alive)
		if sameMembers(plan, w.registry.roster.reached()) {
			return
		}
		staying := len(slices.DeleteFunc(slices.Clone(before), func(id peer.ID) bool { return !slices.Contains(plan.Voters, id) }))
		swap := len(plan.Voters) == len(before) && staying >= len(before)-1
		resize := staying == min(len(before), len(plan.Voters)) && len(before)+len(plan.Voters)-2*staying == 2
		if step > 10 || (!swap && !resize) {
			w.t.Fatalf("step %d goes from %v to %v", step, before, plan.Voters)
		}
		if err := errors.Join(w.try(change{Want: &plan}), w.try(change{Settled: &plan})); err != nil {
			w.t.Fatal(err)
		}
	}
}

func (w *world) add(rack string) {
	w.last++
	w.do(change{Register: new(newMember(w.last, rack))})
}

func (w *world) lose(id peer.ID, lost bool) {
	w.down[id] = lost
	w.do(change{Lost: map[peer.ID]bool{id: lost}})
}

func TestVotersGrowAndSpreadOverRacks(t *testing.T) {
	for racks, want := range map[string]string{
		"a": "a", "ab": "a", "aaa": "aaa", "aaab": "aab", "aabc": "abc", "aaaaa": "aaaaa", "aaaaabc": "aaabc", "aaaaabbcc": "aabbc",
	} {
		w, got := newWorld(t, racks), []byte{}
		for _, id := range w.voters() {
			got = append(got, racks[id-1])
		}
		learners := w.registry.roster.reached().Learners
		if slices.Sort(got); string(got) != want || (len(learners) > 0) != (len(racks) == 2) {
			t.Errorf("nodes in %s: voters in %s and learners %v, want %s", racks, got, learners, want)
		}
	}
}

func TestOnlyRemovalLowersTheCount(t *testing.T) {
	w := newWorld(t, "abcab")
	w.lose(4, true)
	w.lose(5, true)
	if len(w.voters()) != 5 {
		t.Errorf("after two deaths the voters are %v", w.voters())
	}
	w.do(change{Leave: 5})
	if r := w.roster(); !slices.Equal(w.voters(), []peer.ID{1, 2, 3}) || !slices.Equal(r.Removed, []peer.ID{5}) {
		t.Errorf("after a removal: %+v", r)
	}
	if err := w.try(change{Register: new(newMember(5, "b"))}); !errors.Is(err, ErrRemoved) {
		t.Errorf("the removed node registered: %v", err)
	}
}

func TestARemovalNeedsAQuorumAfterIt(t *testing.T) {
	w := newWorld(t, "abcabc")
	voters := w.voters()
	w.down[voters[0]], w.down[voters[1]] = true, true
	spare := slices.IndexFunc(w.roster().Members, func(m Member) bool { return !m.Node.Voter })
	if err := checkRemoval(w.roster(), voters[2], w.alive); err != nil {
		t.Errorf("with a spare to take its place: %v", err)
	}
	w.down[peer.ID(spare+1)] = true
	w.down[voters[3]] = true
	if err := checkRemoval(w.roster(), voters[2], w.alive); !errors.Is(err, fault.Conflict) {
		t.Errorf("with three voters and the spare down: %v", err)
	}
}

func TestVotersSettleThroughAnyHistory(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		w, disk := newWorld(t, "a"), statetest.Disk{}
		for range 40 {
			r := w.roster()
			id := r.Members[rng.IntN(len(r.Members))].Node.ID
			switch rng.IntN(6) {
			case 0, 1:
				w.add(fmt.Sprint("rack", rng.IntN(4)))
			case 2:
				if len(w.voters()) > 1 || id != w.voters()[0] {
					w.lose(id, !w.down[id])
				}
			case 3:
				if checkRemoval(r, id, w.alive) == nil {
					if w.do(change{Leave: id}); w.registry.roster.Member(id) != nil {
						t.Fatalf("seed %d: %v was not removed from %+v", seed, id, w.roster())
					}
				}
			case 4:
				disk.Checkpoint(w)
				if disk.Restore(t, w); !reflect.DeepEqual(state.Encode(r), state.Encode(w.roster())) {
					t.Fatalf("seed %d: the roster changed on disk", seed)
				}
			}
			r = w.roster()
			spare := slices.ContainsFunc(r.Members, func(m Member) bool { return !m.Node.Voter && !m.Node.Lost })
			lostVoter := slices.ContainsFunc(r.Members, func(m Member) bool { return m.Node.Voter && m.Node.Lost })
			if n := len(w.voters()); (spare && lostVoter) || n%2 == 0 || n > voterCount(len(r.Members)) {
				t.Fatalf("seed %d: %+v", seed, r)
			}
		}
	}
}

func TestTheLevelRisesOnlyOnceEveryVoterKnowsIt(t *testing.T) {
	w := newWorld(t, "abc")
	for id := peer.ID(1); id <= 3; id++ {
		if level := w.roster().Level; level != 1 {
			t.Fatalf("the level is %d with %d of 3 voters upgraded", level, id-1)
		}
		m := w.roster().Members[id-1]
		m.Level = 2
		w.do(change{Register: &m})
	}
	if err := w.try(change{Register: new(newMember(4, "a"))}); w.roster().Level != 2 || !errors.Is(err, fault.Unsupported) {
		t.Errorf("the level is %d, and an old build joining got %v", w.roster().Level, err)
	}
}

func TestTheGraceIsLongerAfterAColdStartOrAMassLoss(t *testing.T) {
	const grace = time.Minute
	start := time.Unix(0, 0)
	up, died, neverSeen := absence{seen: true}, absence{true, start}, absence{false, start}
	for name, c := range map[string]struct {
		nodes []absence
		reign time.Duration
		wait  time.Duration
	}{
		"one of three":        {[]absence{died, up, up}, 0, grace},
		"a rack of three":     {[]absence{died, died, up, up, up, up}, 0, grace},
		"more than a third":   {[]absence{died, died, up, up, up}, 0, LongGrace * grace},
		"late after a start":  {[]absence{neverSeen, up, up}, 0, LongGrace * grace},
		"under a late leader": {[]absence{died, up, up}, time.Hour, time.Hour + grace},
	} {
		var r Roster
		absences := map[peer.ID]absence{}
		for i, a := range c.nodes {
			r.Members, absences[peer.ID(i+1)] = append(r.Members, newMember(peer.ID(i+1), "a")), a
		}
		at := func(d time.Duration) map[peer.ID]bool {
			return judge(r, absences, start.Add(c.reign), start.Add(d), grace)
		}
		if early, due := at(c.wait-time.Second), at(c.wait); len(early) > 0 || !due[1] || due[3] {
			t.Errorf("%s: %v just before %s, and then %v", name, early, c.wait, due)
		}
		r.Members[0].Node.Lost, absences[1] = true, up
		if back := at(0); !maps.Equal(back, map[peer.ID]bool{1: false}) {
			t.Errorf("%s: on its return %v", name, back)
		}
	}
}

func TestRolesSpreadOverIdleVoters(t *testing.T) {
	for _, c := range []struct{ leaders, voters, want []peer.ID }{
		{[]peer.ID{1, 1, 1}, []peer.ID{1, 2, 3}, []peer.ID{1, 3, 2}},
		{[]peer.ID{1, 1, 1}, []peer.ID{1, 2}, []peer.ID{1, 1, 2}},
		{[]peer.ID{1, 2, 3}, []peer.ID{1, 2, 3, 4, 5}, []peer.ID{1, 2, 3}},
	} {
		for role, to := spreadRoles(c.leaders, c.voters); to != 0; role, to = spreadRoles(c.leaders, c.voters) {
			c.leaders[role] = to
		}
		if !slices.Equal(c.leaders, c.want) {
			t.Errorf("got %v, want %v", c.leaders, c.want)
		}
	}
}

func TestARestoreFollowsEveryIncarnationThatIsHeardOf(t *testing.T) {
	era, err := NextEra(Roster{}, []Word{{Roster: Roster{Era: group.Era{Incarnation: 4}}}}, time.Unix(1, 0))
	if era.Incarnation != 5 || err != nil {
		t.Errorf("got %+v, %v", era, err)
	}
}

func FuzzRegistry(f *testing.F) {
	f.Add(change{Register: new(newMember(9, "z"))}.encode()[1:])
	f.Add(change{Settled: &group.Members{Voters: []peer.ID{1, 7}}}.encode()[1:])
	f.Add(change{AddToken: &Token{User: "u"}}.encode()[1:])
	f.Add(change{Leave: 2}.encode()[1:])
	f.Fuzz(func(t *testing.T, cmd []byte) {
		w, disk := newWorld(t, "abc"), statetest.Disk{}
		before := state.Encode(w.roster())
		_, err := w.Apply(state.Moment{}, append([]byte{registryCommand}, cmd...))
		disk.Checkpoint(w)
		if disk.Restore(t, w); err != nil && !slices.Equal(before, state.Encode(w.roster())) {
			t.Errorf("a command that failed (%v) changed the roster", err)
		}
	})
}
