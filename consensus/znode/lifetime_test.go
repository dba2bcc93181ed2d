package znode

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/state/statetest"
)

func createTTL(path string, ttl time.Duration) Op {
	return Op{Verb: Create, Path: path, Mode: TTL, TTL: ttl.Milliseconds(), ACL: Open}
}

func (r *rig) restart() {
	disk := statetest.Disk{}
	disk.Checkpoint(r.Tree)
	disk.Restore(r.t, r.Tree)
}

// reapAfter lets time pass, and requires that just these paths are then reaped.
func (r *rig) reapAfter(d time.Duration, want ...string) {
	r.t.Helper()
	r.at.Time = r.at.Time.Add(d)
	ripe := r.Ripe(r.at.Time)
	_, err := r.apply(Reap())
	var got []string
	for _, e := range r.Effects().Events {
		if e.Type == NodeDeleted {
			got = append(got, e.Path)
		}
	}
	if err != nil || !slices.Equal(got, want) || ripe != (len(want) > 0) {
		r.t.Fatalf("reaped %q (ripe: %t, %v), want %q", got, ripe, err, want)
	}
}

func TestReaping(t *testing.T) {
	r := newRig(t)
	r.do(create("/unused", Container), create("/outer", Container), create("/outer/inner", Container), create("/outer/inner/a", 0))
	r.do(createTTL("/written", time.Hour), createTTL("/idle", time.Hour), createTTL("/parent", time.Hour), create("/parent/a", 0))
	r.want(fault.NotFound, remove("/parent/a"), createTTL("/never", time.Second), remove("/missing"))
	r.restart()
	r.reapAfter(59 * time.Minute)
	r.do(set("/written", "again"))
	r.reapAfter(2*time.Minute, "/idle")

	r.do(remove("/outer/inner/a"), remove("/parent/a"))
	r.reapAfter(reapGrace / 2)
	r.do(create("/parent/a", 0))
	r.reapAfter(reapGrace, "/outer/inner")
	r.reapAfter(2*reapGrace, "/outer")
	r.reapAfter(time.Hour, "/written")
}

func TestSessionsEndInBoundedSteps(t *testing.T) {
	r := newRig(t)
	small := r.by
	r.do(slices.Repeat([]Op{create("/small", EphemeralSequential)}, 10_000)...)
	r.by = r.open()
	r.do(slices.Repeat([]Op{create("/large", EphemeralSequential)}, 50_000)...)

	before := r.Zxid()
	if over, err := r.apply(CloseSession(small)); over != true || r.Zxid() != before+1 {
		t.Fatalf("10,000 ephemerals did not go in one change: %v, %v", over, err)
	}
	if over, err := r.apply(CloseSession(r.by)); over != false || r.Census().Ephemerals < 30_000 {
		t.Fatalf("the first step gave %v, %v, and left %+v", over, err, r.Census())
	}
	r.restart()
	if _, err := r.apply(AppendWrite(nil, r.by, &r.who, []Op{create("/late", Ephemeral)})); !errors.Is(err, fault.SessionExpired) {
		t.Fatalf("a write of a half-closed session: %v", err)
	}
	for silent := new(Expiry).Silent(r.Tree, r.at.Time); len(silent) > 0; {
		done, _ := r.apply(ExpireSessions(silent))
		silent = silent[done.(int):]
	}
	if r.Census() != New().Census() {
		t.Fatalf("left %+v", r.Census())
	}
}

func imported(path string, mode Mode, past Past) Op {
	return Op{Verb: Import, Path: path, Mode: mode, ACL: Open, Past: &past}
}

func TestImportKeepsThePast(t *testing.T) {
	r := newRig(t)
	parent := Stat{Czxid: 10, Mzxid: 20, Pzxid: 30, Ctime: 1, Mtime: 2, Version: 3, Aversion: 4, Cversion: 13, NumChildren: 1}
	first := imported("/a", Container, Past{Stat: parent, Sequence: parent.Sequence(), Seen: 7 << 32})
	r.want(fault.Denied, first)
	r.who.Rank = Operator
	before := dump(r.Tree)
	r.want(fault.Exists, imported("/", 0, Past{Stat: parent, Sequence: 99}), first, first)
	r.want(fault.Invalid, imported("/e", Ephemeral, Past{}))
	r.want(fault.Invalid, imported("/a", 0, Past{Seen: math.MaxInt64}))
	if after := dump(r.Tree); after != before {
		t.Fatalf("refused imports changed\n%s\ninto\n%s", before, after)
	}

	r.do(first)
	r.reapAfter(importGrace / 2)
	r.do(imported("/a/b", 0, Past{Stat: Stat{Czxid: 30, Mzxid: 30, Pzxid: 30}, Counted: true}))
	r.restart()
	if e, _ := r.Read(&r.who, "/a"); e.Stat() != parent || e.Mode() != Container || r.Zxid() <= 7<<32 {
		t.Fatalf("at zxid %#x, mode %d with %+v", r.Zxid(), e.Mode(), e.Stat())
	}
	if got := r.do(create("/a/", Sequential))[0].Path; got != "/a/0000000007" {
		t.Fatalf("the next child is %s", got)
	}
}

func TestImportedRootSurvivesARestart(t *testing.T) {
	r := newRig(t)
	r.who.Rank = Operator
	r.do(imported("/", 0, Past{Stat: Stat{Czxid: 5, Mzxid: 5, Pzxid: 5}}))
	before := dump(r.Tree)
	if r.restart(); dump(r.Tree) != before {
		t.Fatalf("stored\n%s\nloaded\n%s", before, dump(r.Tree))
	}
}

func TestRestoreJumpsAboveAnImportedZxid(t *testing.T) {
	r := newRig(t)
	r.who.Rank = Operator
	r.do(imported("/a", 0, Past{Seen: 5 << 48}))
	r.restart()
	r.Restored(state.Moment{Incarnation: 1})
	if r.Zxid() <= 6<<48 {
		t.Fatalf("restored to zxid %#x", r.Zxid())
	}
}

func TestVersionSkipsTheWildcard(t *testing.T) {
	r := newRig(t)
	r.who.Rank = Operator
	r.do(imported("/a", 0, Past{Stat: Stat{Version: AnyVersion - 1}}))
	if got := r.do(set("/a", ""))[0].Stat.Version; got != 0 {
		t.Fatalf("version %d", got)
	}
}
