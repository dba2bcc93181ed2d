package namespace

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/state/statetest"
	"bigc/consensus/trust"
)

var (
	root  = trust.System
	alice = trust.Caller{User: "alice", Groups: []string{"staff"}}
	bob   = trust.Caller{User: "bob", Groups: []string{"staff"}}
	carol = trust.Caller{User: "carol"}
)

type scene struct {
	*Namespace
	t  testing.TB
	at state.Moment
}

func newScene(t testing.TB) *scene {
	return &scene{New(), t, state.Moment{Time: time.Unix(1e9, 0)}}
}

func (s *scene) try(who trust.Caller, c Command) (any, error) {
	c.Caller = who
	return s.Apply(s.at, state.Encode(c))
}

func (s *scene) do(who trust.Caller, c Command) any {
	s.t.Helper()
	result, err := s.try(who, c)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

func (s *scene) refuse(kind fault.Kind, who trust.Caller, c Command) {
	s.t.Helper()
	if _, err := s.try(who, c); !errors.Is(err, kind) {
		s.t.Fatalf("got %v, want %q", err, kind)
	}
}

// begin creates a file and adds a block on nodes 1, 2 and 3.
func (s *scene) begin(who trust.Caller, path string) Seal {
	s.t.Helper()
	id := s.do(who, Command{Create: &Create{Path: path, Parents: true}}).(Info).ID
	b := s.do(who, Command{AddBlock: &AddBlock{Previous: Seal{File: id}, Pipeline: []peer.ID{1, 2, 3}}}).(Block)
	return Seal{File: id, Block: b.ID, Stamp: b.Stamp, Length: 10}
}

func (s *scene) put(who trust.Caller, path string) Replica {
	s.t.Helper()
	last := s.begin(who, path)
	s.do(who, Command{Complete: &Complete{Last: last, Minimum: 2}})
	return Replica{last.Block, last.Stamp}
}

func (s *scene) restamp(who trust.Caller, last Seal, pipeline ...peer.ID) Block {
	s.t.Helper()
	return s.do(who, Command{Restamp: &Restamp{Block: last.Block, Holder: last.Holder, Stamp: s.stamp(), Pipeline: pipeline}}).(Block)
}

func (s *scene) stamp() Stamp { return s.do(root, Command{Reserve: &Reserve{}}).(Stamp) }

// observe judges a replica of a block that put made.
func (s *scene) observe(r Replica, node peer.ID, c Condition) {
	s.do(root, Command{Mend: &Mend{Observe: []Observe{{Replica: r, Node: node, Condition: c, Length: 10}}}})
}

func (s *scene) wantNodes(id BlockID, want ...peer.ID) {
	s.t.Helper()
	if b, _ := s.Block(id); !slices.Equal(b.Nodes, want) {
		s.t.Fatalf("block %d is on %v, want %v", id, b.Nodes, want)
	}
}

func mkdir(path string) Command    { return Command{Mkdir: &Mkdir{Path: path}} }
func remove(path string) Command   { return Command{Delete: &Delete{Path: path, Recursive: true}} }
func move(from, to string) Command { return Command{Rename: &Rename{From: from, To: to}} }
func replace(from, to string) Command {
	return Command{Rename: &Rename{From: from, To: to, Overwrite: true}}
}
func chmod(path string, mode Mode) Command { return Command{Chmod: &Chmod{path, mode}} }

func TestHomes(t *testing.T) {
	s := newScene(t)
	s.refuse(fault.Denied, alice, mkdir("/data"))
	s.refuse(fault.Denied, alice, mkdir("/user/bob"))
	s.refuse(fault.Denied, alice, Command{Create: &Create{Path: "/user/alice"}})
	s.put(alice, "/user/alice/notes/a")
	s.refuse(fault.Denied, bob, mkdir("/user/alice/x"))
	if _, err := s.Open(bob, "/user/alice/notes/a"); err != nil {
		t.Fatal(err)
	}
	s.do(alice, chmod("/user/alice", 0o700))
	if _, err := s.Stat(bob, "/user/alice/notes/absent"); !errors.Is(err, fault.Denied) {
		t.Fatalf("bob looked into a closed home: %v", err)
	}
}

func TestStickyTmp(t *testing.T) {
	s := newScene(t)
	s.put(alice, "/tmp/a")
	s.put(bob, "/tmp/b")
	s.do(alice, chmod("/tmp/a", 0o666))
	s.refuse(fault.Denied, bob, remove("/tmp/a"))
	s.refuse(fault.Denied, bob, move("/tmp/a", "/tmp/c"))
	s.refuse(fault.Denied, bob, replace("/tmp/b", "/tmp/a"))
	s.refuse(fault.Denied, bob, Command{Create: &Create{Path: "/tmp/a", Overwrite: true}})
	s.refuse(fault.Denied, bob, chmod("/tmp/a", 0o777))
	s.do(alice, remove("/tmp/a"))

	s.do(alice, mkdir("/tmp/shared"))
	s.do(alice, chmod("/tmp/shared", 0o777))
	s.put(bob, "/tmp/shared/private/f")
	s.refuse(fault.Denied, alice, remove("/tmp/shared"))
	s.do(root, remove("/tmp/shared"))
}

func TestGroupsAndOwners(t *testing.T) {
	s := newScene(t)
	s.put(alice, "/tmp/a")
	s.refuse(fault.Denied, alice, Command{Chown: &Chown{Path: "/tmp/a", Owner: "bob"}})
	s.refuse(fault.Denied, alice, Command{Chown: &Chown{Path: "/tmp/a", Group: "wheel"}})
	s.refuse(fault.Invalid, root, Command{Chown: &Chown{Path: "/tmp/a", Owner: "a\nb"}})
	s.refuse(fault.Invalid, alice, chmod("/tmp/a", 0o4755))
	s.do(alice, Command{Chown: &Chown{Path: "/tmp/a", Group: "staff"}})
	s.do(alice, chmod("/tmp/a", 0o040))
	for who, may := range map[*trust.Caller]bool{&alice: false, &bob: true, &carol: false, &root: true} {
		if _, err := s.Open(*who, "/tmp/a"); (err == nil) != may {
			t.Errorf("%s opens a file of mode 040: %v", who.User, err)
		}
	}
}

func TestReplacingAFileDoesNotOpenItUp(t *testing.T) {
	s := newScene(t)
	s.put(alice, "/tmp/a")
	s.do(alice, Command{Chown: &Chown{Path: "/tmp/a", Group: "staff"}})
	s.do(alice, chmod("/tmp/a", 0o660))
	id := s.do(alice, Command{Create: &Create{Path: "/tmp/a", Overwrite: true}}).(Info).ID
	s.do(alice, Command{Complete: &Complete{Last: Seal{File: id}}})
	if info, err := s.Stat(alice, "/tmp/a"); err != nil || info.ID != id || info.Mode != 0o640 || info.Group != "staff" {
		t.Fatalf("the new file is %+v: %v", info, err)
	}
}

func TestATreeDeepenedByRenamesCanBeDeleted(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	s, chain := newScene(t), strings.Repeat("/x", 900)
	s.do(alice, mkdir("/tmp/deep"))
	for range 20 {
		s.do(alice, mkdir("/tmp/new"+chain))
		s.do(alice, move("/tmp/deep", "/tmp/new"+chain+"/x"))
		s.do(alice, move("/tmp/new", "/tmp/deep"))
	}
	for s.do(alice, remove("/tmp/deep")); s.Reapable(); {
		s.do(root, Command{Reap: &Reap{}})
	}
	if s.inodesByID.count != int(homesID) {
		t.Fatalf("%d inodes are left", s.inodesByID.count)
	}
}

func TestRename(t *testing.T) {
	s := newScene(t)
	s.put(root, "/a/f")
	old := s.put(root, "/b/g")
	s.refuse(fault.Exists, root, move("/a/f", "/b/g"))
	s.refuse(fault.Exists, root, replace("/a/f", "/a/f"))
	s.refuse(fault.Invalid, root, remove("/"))
	s.refuse(fault.Invalid, root, move("/a", "/a/x"))
	s.refuse(fault.Invalid, root, move("/", "/x"))
	s.refuse(fault.NotFound, root, move("/a", "/x/y"))
	s.refuse(fault.IsDirectory, root, replace("/a/f", "/a"))
	s.refuse(fault.NotDirectory, root, replace("/a", "/b/g"))
	s.refuse(fault.NotEmpty, root, replace("/a", "/b"))
	if s.do(root, replace("/a/f", "/b/g")); !s.Condemned(1, old.Block) {
		t.Fatal("the replaced file's block was kept")
	}
}

func TestBadPaths(t *testing.T) {
	s := newScene(t)
	for _, path := range []string{"", "a", "//", "/a/", "/a/../b", "/a:b", "/\x00", "/\xff"} {
		s.refuse(fault.Invalid, root, mkdir(path))
	}
	s.refuse(fault.TooLarge, root, mkdir("/"+strings.Repeat("x", maxName+1)))
	s.refuse(fault.TooLarge, root, mkdir(strings.Repeat("/x", maxDepth+1)))
	s.do(root, mkdir("/50% +#中文"))
}

func TestCompleteIsDecidedAtTheEnd(t *testing.T) {
	s := newScene(t)
	last := s.begin(alice, "/tmp/d/f")
	complete := Command{Complete: &Complete{Last: last, Minimum: 2}}
	s.refuse(fault.NoLease, bob, complete)

	b := s.restamp(alice, last, 2)
	s.refuse(fault.Conflict, alice, complete)
	complete.Complete.Last.Stamp = b.Stamp
	s.refuse(fault.Unavailable, alice, complete)

	s.do(alice, Command{Seal: &complete.Complete.Last})
	s.observe(b.Replica(), 1, Sound) // which is condemned
	s.observe(b.Replica(), 4, Sound)
	s.wantNodes(b.ID, 2, 4)
	s.do(alice, remove("/tmp/d"))
	s.do(alice, mkdir("/tmp/d"))
	s.refuse(fault.NotFound, alice, complete)
}

func TestTrimKeepsAVerifiedReplica(t *testing.T) {
	s := newScene(t)
	r := s.put(root, "/f")
	s.observe(r, 3, Corrupt)
	for _, keep := range [][]peer.ID{nil, {1}, {3}, {9}} {
		s.do(root, Command{Mend: &Mend{Trim: []Trim{{Replica: r, Keep: keep, Drop: []peer.ID{1}, Length: 10}}}})
		s.wantNodes(r.Block, 1, 2)
	}
	s.do(root, Command{Mend: &Mend{Trim: []Trim{{Replica: r, Keep: []peer.ID{2}, Drop: []peer.ID{1, 3}, Length: 10}}}})
	if got := s.Littered(); !slices.Equal(got, []peer.ID{1, 3}) {
		t.Fatalf("nodes %v are to delete", got)
	}
}

func TestARestoreKeepsUnknownReplicas(t *testing.T) {
	s := newScene(t)
	disk := statetest.Disk{}
	kept := s.put(root, "/kept")
	disk.Checkpoint(s)
	newer := s.put(root, "/newer than the backup")
	disk.Restore(t, s)
	s.at.Incarnation++
	gone := s.put(root, "/gone")
	s.do(root, remove("/gone"))
	s.do(root, Command{Discard: &Discard{Node: 7, Replicas: []Replica{kept, newer, gone}}})
	if got := s.Garbage(7, 9); !slices.Equal(got, []Replica{gone}) || gone.Block <= newer.Block {
		t.Fatalf("condemned %v, want only %v, with an id above %v", got, gone, newer)
	}
}

func TestListingIsPaged(t *testing.T) {
	s := newScene(t)
	var want, got []string
	for i := range 2 * pageEntries {
		want = append(want, fmt.Sprint(i))
		s.do(root, mkdir("/d/"+want[i]))
	}
	for req, pages := (List{Path: "/d"}), 1; ; req.After, pages = got[len(got)-1], pages+1 {
		page, err := s.List(root, req)
		if err != nil || len(page.Entries) != pageEntries || page.Remaining != (2-pages)*pageEntries {
			t.Fatalf("page %d has %d entries, more %v: %v", pages, len(page.Entries), page.More, err)
		}
		for _, e := range page.Entries {
			got = append(got, e.Name)
		}
		if !page.More {
			break
		}
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatal("the pages do not add up to the directory")
	}
}
