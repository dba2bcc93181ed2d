package job

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/state/statetest"
	"bigc/consensus/trust"
	"bigc/sched/task"
)

var (
	alice = trust.Caller{User: "alice"}
	bob   = trust.Caller{User: "bob"}
	now   = state.Moment{Time: time.Unix(1e9, 0).UTC()}
)

type rig struct {
	*Machine
	t *testing.T
}

func array(count int) *Spec {
	return &Spec{Owner: alice, Args: []string{"true"}, Size: smallestTask, Count: count}
}

func (r rig) do(cmd Command) any {
	r.t.Helper()
	result, err := r.Apply(now, state.Encode(cmd))
	if err != nil {
		r.t.Fatal(err)
	}
	return result
}

func (r rig) submit(s *Spec) *Job { return r.jobs[r.do(Command{Submit: s}).(task.JobID)] }
func (r rig) step(s Step) Stepped { return r.do(Command{Step: &s}).(Stepped) }

func (r rig) launch(j *Job, index int) task.AttemptID {
	return r.step(Step{Launches: []Attempt{{Job: j.ID, Index: index, Node: 1}}}).Launched[0].ID
}

func (r rig) exit(e task.Exit) Stepped { return r.step(Step{Exits: []task.Exit{e}}) }

func (r rig) want(j *Job, s State) {
	r.t.Helper()
	if j.State() != s {
		r.t.Fatalf("job is %s, want %s: %+v", j.State(), s, j)
	}
}

func TestArrayRunsOnPastAFailure(t *testing.T) {
	r := rig{NewMachine(), t}
	j := r.submit(array(3))
	r.want(j, Queued)
	r.exit(task.Exit{Attempt: r.launch(j, 2), Status: 9})
	r.exit(task.Exit{Attempt: r.launch(j, 0)})
	r.want(j, Running)
	r.exit(task.Exit{Attempt: r.launch(j, 1), Status: 7})
	r.want(j, Failed)
	if want := []Failure{{Index: 1, Node: 1, Status: 7}, {Index: 2, Node: 1, Status: 9}}; !slices.Equal(j.Failures, want) {
		t.Fatalf("failures %v, want %v", j.Failures, want)
	}
}

func TestLostTaskRunsAgainButNotForEver(t *testing.T) {
	r := rig{NewMachine(), t}
	j := r.submit(array(1))
	for range 10 {
		r.exit(task.Exit{Attempt: r.launch(j, 0), Outcome: task.Refused})
	}
	for range maxAttempts - 1 {
		lost := r.launch(j, 0)
		if len(r.exit(task.Exit{Attempt: lost, Outcome: task.Lost}).Requeued) != 1 {
			t.Fatal("a lost task was not requeued")
		}
		r.exit(task.Exit{Attempt: lost}) // its twin reports late
		r.want(j, Queued)
	}
	r.exit(task.Exit{Attempt: r.launch(j, 0), Outcome: task.Lost, Reason: "no disk"})
	r.want(j, Failed)
	if !strings.Contains(j.Failures[0].Reason, "no disk") {
		t.Fatalf("the failure hides its cause: %v", j.Failures)
	}
}

func TestOutputJobEndsWhenSealed(t *testing.T) {
	for seal, want := range map[string]State{"": Succeeded, "denied": Failed} {
		r, spec := rig{NewMachine(), t}, array(1)
		spec.Output = "/out"
		j := r.submit(spec)
		seals := Step{Seals: []Seal{{Job: j.ID, Error: seal}}}
		attempt := r.launch(j, 0)
		r.step(seals) // too early
		r.exit(task.Exit{Attempt: attempt})
		r.do(Command{Kill: &Kill{Job: j.ID, By: alice}}) // too late
		r.want(j, Running)
		r.step(seals)
		r.want(j, want)
	}
}

func TestKill(t *testing.T) {
	r := rig{NewMachine(), t}
	j := r.submit(array(5))
	attempt := r.launch(j, 0)
	if _, err := r.Apply(now, state.Encode(Command{Kill: &Kill{Job: j.ID, By: bob}})); !errors.Is(err, fault.Denied) {
		t.Fatalf("another user's kill: %v", err)
	}
	r.do(Command{Kill: &Kill{Job: j.ID, By: alice}})
	r.want(j, Stopping)
	if got := r.step(Step{Launches: []Attempt{{Job: j.ID, Index: 1, Node: 1}}}); len(got.Declined) != 1 {
		t.Fatalf("a killed job launched a task: %+v", got)
	}
	r.exit(task.Exit{Attempt: attempt, Outcome: task.Lost})
	r.want(j, Killed)
}

func TestOthersSeeNoSecrets(t *testing.T) {
	r, spec := rig{NewMachine(), t}, array(2)
	spec.Args, spec.Input, spec.Output = []string{"secret"}, "/secret", "/secret"
	j := r.submit(spec)
	r.exit(task.Exit{Attempt: r.launch(j, 0), Outcome: task.Lost, Reason: "secret"})
	r.exit(task.Exit{Attempt: r.launch(j, 0), Status: 127, Reason: "secret"})
	for caller, sees := range map[*trust.Caller]bool{&alice: true, &trust.System: true, &bob: false} {
		if bytes.Contains(state.Encode(j.Summary(*caller)), []byte("secret")) != sees {
			t.Errorf("%s got %+v", caller.User, j.Summary(*caller))
		}
	}
}

func TestRecordsStaySmall(t *testing.T) {
	r, disk := rig{NewMachine(), t}, statetest.Disk{}
	big := r.submit(array(MaxTasks))
	for index := range 100 {
		r.exit(task.Exit{Attempt: r.launch(big, index)})
	}
	for range maxHistory + 10 {
		r.exit(task.Exit{Attempt: r.launch(r.submit(array(1)), 0)})
	}
	disk.Checkpoint(r)
	if size := len(disk[state.Key{Table: jobTable, ID: uint64(big.ID)}]); size == 0 || size > 100 {
		t.Errorf("ten million queued tasks take %d bytes", size)
	}
	if want := 1 + 2*(maxHistory+1); len(disk) != want {
		t.Errorf("%d records, want %d", len(disk), want)
	}
}

func TestBadSpecsAreRefused(t *testing.T) {
	for name, spoil := range map[string]func(*Spec){
		"no command":   func(s *Spec) { s.Args = nil },
		"NUL":          func(s *Spec) { s.Args = []string{"a\x00"} },
		"long command": func(s *Spec) { s.Args = []string{strings.Repeat("a", maxCommand)} },
		"no tasks":     func(s *Spec) { s.Count = 0 },
		"too many":     func(s *Spec) { s.Count = MaxTasks + 1 },
		"no cpus":      func(s *Spec) { s.Size.MilliCPUs = 0 },
		"stray split":  func(s *Spec) { s.Splits = []Split{{File: 1}} },
	} {
		spec := array(1)
		spoil(spec)
		if _, err := NewMachine().Apply(now, state.Encode(Command{Submit: spec})); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func (m *Machine) dump() []byte {
	all := []any{m.counters, m.Attempts(), m.Busy(), m.AttemptsOn(1), m.Decided(), m.ActiveAfter(0), append([]task.JobID{}, m.history...)}
	for _, j := range m.Jobs() {
		all = append(all, j, j.Spec)
	}
	return state.Encode(all)
}

// A replica that keeps restarting from its checkpoint stays equal to one that
// never does, and every task is in exactly one place.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		steady, restarted, disk := rig{NewMachine(), t}, rig{NewMachine(), t}, statetest.Disk{}
		for range 400 {
			cmd := randomCommand(rng, steady.Machine)
			steady.do(cmd)
			restarted.do(cmd)
			if rng.IntN(10) == 0 {
				disk.Checkpoint(restarted)
				disk.Restore(t, restarted)
				if !bytes.Equal(steady.dump(), restarted.dump()) {
					t.Fatalf("seed %d: replicas differ after %+v", seed, cmd)
				}
			}
			for _, j := range steady.ActiveAfter(0) {
				if j.Verdict == "" && j.Pending.Len()+j.Running+j.Succeeded+j.Failed != j.Spec.Count {
					t.Fatalf("seed %d: tasks do not add up: %+v", seed, j)
				}
			}
		}
		if len(steady.history) == 0 {
			t.Fatalf("seed %d: no job ended", seed)
		}
	}
}

func randomCommand(rng *rand.Rand, m *Machine) Command {
	active := m.ActiveAfter(0)
	if len(active) == 0 || rng.IntN(20) == 0 {
		spec := array(1 + rng.IntN(6))
		spec.Output = []string{"", "/out"}[rng.IntN(2)]
		return Command{Submit: spec}
	}
	j := active[rng.IntN(len(active))]
	if rng.IntN(40) == 0 {
		return Command{Kill: &Kill{Job: j.ID, By: alice}}
	}
	step := &Step{Launches: []Attempt{{Job: j.ID, Index: rng.IntN(7), Node: peer.ID(1 + rng.IntN(3))}}, Seals: []Seal{{Job: j.ID}}}
	for _, a := range m.Attempts() {
		if rng.IntN(4) == 0 {
			step.Exits = append(step.Exits, task.Exit{Attempt: a.ID, Outcome: task.Outcome(max(rng.IntN(8)-4, 0)), LogEnd: rng.Int64N(9)})
		}
	}
	return Command{Step: step}
}

func FuzzApply(f *testing.F) {
	f.Add(state.Encode(Command{Submit: array(2)}))
	f.Add(state.Encode(Command{Kill: &Kill{Job: 1, By: alice}}))
	f.Add(state.Encode(Command{Step: &Step{Exits: []task.Exit{{Attempt: 1}}, Launches: []Attempt{{Job: 1, Index: 1}}, Seals: []Seal{{Job: 1}}}}))
	f.Fuzz(func(t *testing.T, cmd []byte) {
		r, disk := rig{NewMachine(), t}, statetest.Disk{}
		r.launch(r.submit(array(3)), 0)
		_, _ = r.Apply(now, cmd)
		before := r.dump()
		disk.Checkpoint(r)
		if disk.Restore(t, r); !bytes.Equal(before, r.dump()) {
			t.Fatal("the records do not hold the whole state")
		}
	})
}
