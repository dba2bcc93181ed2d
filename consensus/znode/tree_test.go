package znode

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/state/statetest"
)

// rig is a tree with a clock and one server's watches.
type rig struct {
	*Tree
	t       testing.TB
	at      state.Moment
	watches Watches
	who     Identity
	by      Tenure
}

var password = []byte("0123456789abcdef")

func newRig(t testing.TB) *rig {
	r := &rig{Tree: New(), t: t, at: state.Moment{Time: time.UnixMilli(1000)}}
	r.by = r.open()
	return r
}

func (r *rig) apply(cmd []byte) (any, error) {
	r.at.Time = r.at.Time.Add(time.Millisecond)
	result, err := r.Apply(r.at, cmd)
	clear(cmd) // the tree must have copied what it keeps
	for _, e := range r.Effects().Events {
		r.watches.Fire(e)
	}
	return result, err
}

func (r *rig) open() Tenure {
	result, err := r.apply(OpenSession(password, MinTimeout))
	if err != nil {
		r.t.Fatal(err)
	}
	return result.(Tenure)
}

func (r *rig) want(refusal fault.Kind, ops ...Op) []Outcome {
	r.t.Helper()
	result, err := r.apply(AppendWrite(nil, r.by, &r.who, ops))
	if err != nil {
		r.t.Fatal(err)
	}
	if got := result.(*Result).Refusal; got != refusal {
		r.t.Fatalf("%+v: got %q, want %q", ops, got, refusal)
	}
	return slices.Clone(result.(*Result).Done)
}

func (r *rig) do(ops ...Op) []Outcome {
	r.t.Helper()
	return r.want(accepted, ops...)
}

func create(path string, mode Mode, acl ...Grant) Op {
	if acl == nil {
		acl = Open
	}
	return Op{Verb: Create, Path: path, Mode: mode, ACL: acl}
}

func set(path, data string) Op {
	return Op{Verb: SetData, Path: path, Data: []byte(data), Version: AnyVersion}
}

func remove(path string) Op { return Op{Verb: Delete, Path: path, Version: AnyVersion} }

// dump renders all that a client can learn of a tree.
func dump(t *Tree) string {
	var b strings.Builder
	fmt.Fprintln(&b, t.Zxid(), t.Census(), t.logins, t.perishing.Len())
	operator := &Identity{Rank: Operator}
	for path, err := range t.Subtree(operator, "/") {
		e, _ := t.Read(operator, path)
		grants, stat, _ := t.ACL(operator, path)
		fmt.Fprintf(&b, "%s %v %#v %v %v", path, err, e.Data(), grants, stat)
		fmt.Fprintln(&b, "", e.Mode(), e.TTL(), e.Descendants(), e.node.extras().due)
	}
	return b.String()
}

func TestNodeFitsItsSizeClass(t *testing.T) {
	if size := unsafe.Sizeof(node{}); size > 96 {
		t.Fatalf("a node takes %d bytes", size)
	}
}

func TestStat(t *testing.T) {
	r := newRig(t)
	r.do(create("/a", Persistent))
	r.do(set("/a", "xyz"))
	for _, want := range []string{"/a/0000000000", "/a/0000000001"} {
		if got := r.do(create("/a/", EphemeralSequential))[0]; got.Path != want || got.Stat.EphemeralOwner != r.by.Session {
			t.Fatalf("created %+v, want %s", got, want)
		}
		r.do(remove(want))
	}
	got := r.do(Op{Verb: SetACL, Path: "/a", ACL: Open})[0].Stat
	want := Stat{Czxid: 2, Mzxid: 3, Pzxid: 7, Ctime: 1002, Mtime: 1003, Version: 1, Cversion: 4, Aversion: 1, DataLength: 3}
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	r.do(create("/a", Persistent), create("/a/e", Ephemeral), create("/locked", Persistent, Grant{Read, "world", "anyone"}))
	before := dump(r.Tree)
	for refusal, ops := range map[fault.Kind][]Op{
		fault.Exists:   {create("/", 0), create("/a", 0), create("/zookeeper", 0)},
		fault.NotFound: {create("/b/c", 0), create("/a//b", 0), create("a/b", 0), remove("/b"), remove("/a/"), set("/b", "")},
		fault.Invalid: {
			create("", 0), create("a", 0), create("/a/", 0), create("//a", 0), create("/a/..", 0), create("/\x01", 0),
			create("/\xff", 0), create("/😀", 0), create("/b", TTL), create("/b", 7), create("/b", -1),
			remove("/"), remove("/zookeeper/config"), set("/a/", ""),
		},
		fault.InvalidACL: {
			{Verb: Create, Path: "/b"}, create("/b", 0, Grant{All, "auth", ""}), create("/b", 0, Grant{All, "world", "me"}),
			create("/b", 0, Grant{All, "ip", "1.2.3.4/33"}), create("/b", 0, Grant{All, "digest", "me"}),
			create("/b", 0, Grant{All, "sasl", "a@b@c"}), create("/b", 0, Grant{All, "digest", "me:" + strings.Repeat("x", maxACLSize)}),
		},
		fault.Denied: {
			create("/locked/b", 0), remove("/locked/missing"), set("/locked", ""), {Verb: SetACL, Path: "/locked", ACL: Open},
			create("/bigc", 0), create("/zookeeper/a", 0), set("/zookeeper", ""),
		},
		fault.BadVersion:      {{Verb: Delete, Path: "/a", Version: 1}, {Verb: Check, Path: "/a", Version: 1}},
		fault.NotEmpty:        {remove("/a")},
		fault.EphemeralParent: {create("/a/e/b", 0)},
		fault.Unsupported:     {create("/zookeeper/quota/a", 0)},
	} {
		for _, op := range ops {
			r.want(refusal, op)
		}
	}
	if after := dump(r.Tree); after != before {
		t.Fatalf("refused writes changed\n%s\ninto\n%s", before, after)
	}
}

func TestRanks(t *testing.T) {
	r := newRig(t)
	r.do(create("/locked", Persistent, Grant{Read, "world", "anyone"}))
	r.who.Rank = Operator
	r.do(set("/locked", "x"))
	r.want(fault.Denied, create("/bigc", Persistent))
	r.who.Rank = Cluster
	r.do(create("/bigc", Persistent), create("/bigc/a", Persistent), set("/zookeeper/config", "x"))
	r.who.Rank = Client
	r.want(fault.Denied, remove("/bigc/a"))
	r.do(create("/bigcat", Persistent))
}

func TestACLSchemes(t *testing.T) {
	r := newRig(t)
	if err := r.who.Authenticate("digest", []byte("ann:secret")); err != nil {
		t.Fatal(err)
	}
	lan := Grant{Read, "ip", "10.1.0.0/16"}
	r.do(create("/a", Persistent, Grant{All, "auth", ""}, lan, lan))
	r.do(set("/a", "by ann"))

	neighbour := &Identity{Addr: netip.MustParseAddr("10.1.2.3")}
	if got, _, _ := r.ACL(neighbour, "/a"); !slices.Equal(got, []Grant{{All, "digest", "ann:x"}, lan}) {
		t.Errorf("a reader sees %v", got)
	}
	if got, _, _ := r.ACL(&r.who, "/a"); got[0].ID != r.who.Digests[0] {
		t.Errorf("the administrator sees %v", got)
	}
	stranger := &Identity{Addr: netip.MustParseAddr("10.2.2.3")}
	_ = stranger.Authenticate("digest", []byte("ann:guess"))
	if _, err := r.Read(stranger, "/a"); !errors.Is(err, fault.Denied) {
		t.Errorf("a stranger's read: %v", err)
	}
	r.who = *neighbour
	r.do(Op{Verb: Check, Path: "/a", Version: 1})
	r.want(fault.Denied, set("/a", "by a reader"))
}

func TestAMultiCannotGrowWithoutBoundThroughAuth(t *testing.T) {
	r, who := newRig(t), &Identity{}
	for i := range 50 {
		if err := who.Authenticate("digest", fmt.Appendf(nil, "%01000d:password", i)); err != nil {
			t.Fatal(err)
		}
	}
	ops := slices.Repeat([]Op{create("/n", Sequential, Grant{All, "auth", ""})}, 1000)
	result, err := r.apply(AppendWrite(nil, Tenure{}, who, ops))
	if got := result.(*Result); err != nil || got.Refusal != fault.InvalidACL || len(got.Done) < 100 {
		t.Errorf("got %q after %d ops, %v", got.Refusal, len(got.Done), err)
	}
}

func TestTenureFencesTheOldConnection(t *testing.T) {
	r := newRig(t)
	r.do(create("/e", Ephemeral))
	old := r.by
	if _, err := r.apply(ResumeSession(old.Session, []byte("guess"), MinTimeout)); !errors.Is(err, fault.SessionExpired) {
		t.Fatalf("resume with a wrong password: %v", err)
	}
	result, err := r.apply(ResumeSession(old.Session, password, MinTimeout))
	if err != nil || !slices.Equal(r.Effects().Displaced, []SessionID{old.Session}) {
		t.Fatalf("resume: %v, %+v", err, r.Effects())
	}
	for _, late := range [][]byte{AppendWrite(nil, old, &r.who, []Op{remove("/e")}), CloseSession(old)} {
		if _, err := r.apply(late); !errors.Is(err, fault.SessionMoved) {
			t.Fatalf("a late command: %v", err)
		}
	}
	if _, _ = r.apply(ExpireSessions([]Tenure{old})); r.Census().Ephemerals != 1 {
		t.Fatal("a session expired although it was resumed")
	}
	if _, _ = r.apply(ExpireSessions([]Tenure{result.(Tenure)})); r.Census() != New().Census() {
		t.Fatalf("expiry left %+v", r.Census())
	}
}

func TestRestoreEndsSessionsAndLiftsNumbers(t *testing.T) {
	r := newRig(t)
	r.at.Incarnation = 1
	if _, err := r.apply(ResumeSession(r.by.Session, password, MinTimeout)); !errors.Is(err, fault.SessionExpired) {
		t.Fatalf("resume across a restore: %v", err)
	}
	if id := r.open().Session; state.IncarnationOf(uint64(id)) != 1 || state.IncarnationOf(uint64(r.Zxid())) != 1 {
		t.Fatalf("session %x at zxid %x", id, r.Zxid())
	}
}

func TestExpiry(t *testing.T) {
	r := newRig(t)
	quiet, lively := r.by, r.open()
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	var leader, successor Expiry
	leader.Silent(r.Tree, at(100))
	leader.Silent(r.Tree, at(102))
	leader.Heard(lively, at(103))
	if got := leader.Silent(r.Tree, at(104)); got != nil {
		t.Fatalf("silent too early: %v", got)
	}
	if got := leader.Silent(r.Tree, at(105)); !slices.Equal(got, []Tenure{quiet}) {
		t.Fatalf("silent: %v", got)
	}
	if got := leader.Silent(r.Tree, at(150)); slices.Contains(got, lively) {
		t.Fatal("a leader that was stalled blames the client")
	}
	if got := leader.Silent(r.Tree, at(151)); !slices.Contains(got, lively) {
		t.Fatal("a stall saves a session for good")
	}
	if got := successor.Silent(r.Tree, at(200)); got != nil {
		t.Fatalf("a new leader expires %v at once", got)
	}
}

func randomOp(rng *rand.Rand) Op {
	path := ""
	for range 1 + rng.IntN(3) {
		path += "/" + string(rune('a'+rng.IntN(2)))
	}
	if rng.IntN(20) == 0 {
		path = "/"
	}
	op := Op{
		Verb: []Verb{Create, Create, Delete, Delete, SetData, SetACL, Check}[rng.IntN(7)], Path: path,
		Data:    [][]byte{nil, {}, []byte("data")}[rng.IntN(3)],
		ACL:     [][]Grant{Open, {{All, "world", "anyone"}, {Read, "ip", "::1"}}}[rng.IntN(2)],
		Mode:    []Mode{Persistent, Container, TTL, Ephemeral, Ephemeral, EphemeralSequential}[rng.IntN(6)],
		Version: []int32{AnyVersion, AnyVersion, AnyVersion, 0}[rng.IntN(4)],
	}
	if op.Mode == TTL {
		op.TTL = 1 + rng.Int64N(20_000)
	}
	return op
}

// A replica that keeps restarting from its checkpoint must match one that never
// does, and a refused write must leave no mark on either.
func TestRandomHistoriesSurviveRestarts(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		steady, restarted, disk := newRig(t), newRig(t), statetest.Disk{}
		for step := range 400 {
			ops := make([]Op, 1+rng.IntN(3))
			for i := range ops {
				ops[i] = randomOp(rng)
			}
			before, closing := dump(steady.Tree), rng.IntN(30) == 0
			for _, r := range []*rig{steady, restarted} {
				result, err := r.apply(AppendWrite(nil, r.by, &r.who, ops))
				if err != nil || result.(*Result).Refusal != accepted && dump(r.Tree) != before {
					t.Fatalf("seed %d step %d: refused %+v (%v) changed\n%s\ninto\n%s", seed, step, ops, err, before, dump(r.Tree))
				}
				if closing {
					_, _ = r.apply(CloseSession(r.by))
					r.by = r.open()
				}
				r.at.Time = r.at.Time.Add(time.Second)
				_, _ = r.apply(Reap())
			}
			switch rng.IntN(10) {
			case 0:
				disk.Checkpoint(restarted.Tree)
			case 1:
				disk.Checkpoint(restarted.Tree)
				disk.Restore(t, restarted.Tree)
			}
			if a, b := dump(steady.Tree), dump(restarted.Tree); a != b || steady.last != restarted.last {
				t.Fatalf("seed %d step %d: replicas differ:\n%s\n%s", seed, step, a, b)
			}
		}
	}
}

func FuzzApply(f *testing.F) {
	who := &Identity{Addr: netip.IPv6Loopback(), Digests: []string{"a:b"}}
	f.Add(AppendWrite(nil, Tenure{Session: 1}, who, []Op{create("/a/b", Sequential, Grant{All, "auth", ""}), set("/a", "x"), remove("/a/e")}))
	f.Add(AppendWrite(nil, Tenure{}, &Identity{Rank: Operator}, []Op{imported("/", 0, Past{Seen: 9}), imported("/a/b", Container, Past{Sequence: 3, Counted: true})}))
	f.Add(Reap())
	f.Add(SetLogin("bob", password))
	f.Add(OpenSession(password, MinTimeout))
	f.Add(ResumeSession(1, password, MinTimeout))
	f.Add(CloseSession(Tenure{Session: 1}))
	f.Add(ExpireSessions([]Tenure{{Session: 1}}))
	f.Fuzz(func(t *testing.T, cmd []byte) {
		r, disk, loaded := newRig(t), statetest.Disk{}, New()
		r.do(create("/a", Persistent), create("/a/e", Ephemeral), createTTL("/t", time.Millisecond))
		r.at.Time = r.at.Time.Add(time.Second)
		_, _ = r.apply(slices.Clone(cmd))
		disk.Checkpoint(r.Tree)
		disk.Restore(t, loaded)
		if a, b := dump(r.Tree), dump(loaded); a != b {
			t.Fatalf("stored\n%s\nloaded\n%s", a, b)
		}
	})
}

func FuzzLoad(f *testing.F) {
	f.Add(uint64(20), New().find("/zookeeper/config").appendRecord(nil))
	f.Fuzz(func(t *testing.T, id uint64, record []byte) {
		if err := New().Load(state.Key{Table: tableNodes, ID: id}, record); err != nil && !errors.Is(err, fault.Corrupt) {
			t.Fatal(err)
		}
	})
}
