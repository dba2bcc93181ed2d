package namespace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

func TestQuotas(t *testing.T) {
	s := newScene(t)
	s.do(alice, mkdir("/tmp/q"))
	quota := Command{SetQuota: &SetQuota{"/tmp/q", 3, 3 * 600}}
	s.refuse(fault.Denied, alice, quota)
	s.do(root, quota)
	s.refuse(fault.NameQuota, alice, mkdir("/tmp/q/a/b/c"))

	file := s.do(alice, Command{Create: &Create{Path: "/tmp/q/a/f", Parents: true, Visible: true, BlockSize: 512}}).(Info)
	add := Command{AddBlock: &AddBlock{Previous: Seal{File: file.ID}, Pipeline: []peer.ID{1}}}
	b := s.do(alice, add).(Block)
	add.AddBlock.Previous = Seal{File: file.ID, Block: b.ID, Stamp: b.Stamp, Length: 512}
	s.refuse(fault.SpaceQuota, alice, add)
	s.do(alice, complete(add.AddBlock.Previous))
	s.refuse(fault.SpaceQuota, alice, Command{SetReplication: &SetReplication{"/tmp/q/a/f", 4}})

	s.do(alice, move("/tmp/q/a/f", "/tmp/q/f")) // at the limit, but nothing is added
	s.put(alice, "/tmp/g")
	s.refuse(fault.NameQuota, alice, move("/tmp/g", "/tmp/q/g"))
	s.do(alice, replace("/tmp/g", "/tmp/q/f"))
	if got, _ := s.Summary(alice, "/tmp/q"); got != (Summary{1, 2, 10, 30, 3, 1800}) {
		t.Fatalf("the summary is %+v", got)
	}

	s.do(alice, remove("/tmp/q/a"))
	draft := s.begin(alice, "/tmp/q/large")
	draft.Length = 600
	s.refuse(fault.SpaceQuota, alice, complete(draft))
	s.do(alice, chmod("/tmp/q", 0o711))
	if _, err := s.Summary(bob, "/tmp"); !errors.Is(err, fault.Denied) {
		t.Fatalf("bob totalled a directory that he cannot list: %v", err)
	}
}

func TestTrash(t *testing.T) {
	s := newScene(t)
	trash := func(path string) Command { return Command{Trash: &Trash{Path: path, Recursive: true}} }
	current, suffix := TrashOf("alice")+"/Current", fmt.Sprint(s.at.Time.UnixMilli())
	for _, c := range [][2]string{{"/tmp/a", "/tmp/a"}, {"/tmp/a", "/tmp/a" + suffix}, {"/tmp/a/b", "/tmp/a1000000000001/b"}} {
		s.put(alice, c[0])
		s.refuse(fault.Denied, bob, trash(c[0]))
		if got := s.do(alice, trash(c[0])); got != current+c[1] {
			t.Fatalf("%s went to %s, want %s", c[0], got, current+c[1])
		}
	}
	if home, bin := s.stat(Home("alice")), s.stat(current); home.Mode != dirMode || bin.Mode != 0o700 {
		t.Fatalf("the home has mode %o, and the trash %o", home.Mode, bin.Mode)
	}
	s.refuse(fault.Invalid, root, trash("/user"))
	s.wantLittered()

	for _, c := range []struct {
		wait time.Duration
		left int
	}{{0, 1}, {TrashInterval, 1}, {time.Second, 0}} {
		s.at.Time = s.at.Time.Add(c.wait)
		s.do(root, Command{Expunge: &Expunge{"alice"}})
		s.do(root, Command{Reap: &Reap{}})
		if page, _ := s.List(alice, List{Path: TrashOf("alice")}); len(page.Entries) != c.left || c.left > 0 && page.Entries[0].Name != "010909014640" {
			t.Fatalf("after %v more the trash holds %+v", c.wait, page.Entries)
		}
	}
	s.wantLittered(1, 2, 3)

	s.put(alice, current+"/f")
	if got := s.do(alice, trash(current+"/f")); got != "" || s.stat(current).Children != 0 {
		t.Fatalf("a file of the trash went to %q", got)
	}
}

func TestXAttrs(t *testing.T) {
	s := newScene(t)
	s.put(alice, "/tmp/f")
	set := func(name string, size int) Command {
		return Command{SetXAttr: &SetXAttr{Path: "/tmp/f", XAttr: XAttr{name, make([]byte, size)}, Create: true}}
	}
	s.refuse(fault.Invalid, alice, set("colour", 1))
	s.refuse(fault.Denied, alice, set("trusted.a", 1))
	s.refuse(fault.Denied, root, set("system.a", 1))
	s.refuse(fault.Denied, bob, set("user.a", 1))
	s.refuse(fault.TooLarge, alice, set("user.a", maxXAttrSize))
	s.refuse(fault.NoAttribute, alice, Command{RemoveXAttr: &RemoveXAttr{"/tmp/f", "user.a"}})
	s.do(root, set("trusted.a", 1))
	for i := 1; i < maxXAttrs; i++ {
		s.do(alice, set(fmt.Sprint("user.", i), i))
	}
	s.refuse(fault.Exists, alice, set("user.1", 1))
	s.refuse(fault.TooLarge, alice, set("user.a", 1))
	if all, err := s.XAttrs(bob, GetXAttrs{Path: "/tmp/f"}); err != nil || len(all) != maxXAttrs-1 || len(all[4].Value) != 5 {
		t.Fatalf("bob sees %v: %v", all, err)
	}
	if _, err := s.XAttrs(bob, GetXAttrs{"/tmp/f", []string{"trusted.a"}}); !errors.Is(err, fault.Denied) {
		t.Fatalf("bob read a trusted attribute: %v", err)
	}
}

func TestAFileIsFoundByItsID(t *testing.T) {
	s := newScene(t)
	s.put(alice, "/tmp/d/f")
	byID := fmt.Sprint(inodesDir, s.stat("/tmp/d").ID, "/f")
	s.do(alice, move("/tmp/d", "/tmp/e"))
	s.do(alice, chmod("/tmp/e", 0o700))
	if _, err := s.Open(bob, fmt.Sprint(inodesDir, s.stat(byID).ID)); !errors.Is(err, fault.Denied) {
		t.Fatalf("bob got past a closed directory: %v", err)
	}
	s.refuse(fault.NotFound, root, mkdir(reservedDir))
	s.do(alice, remove("/tmp/e"))
	s.refuse(fault.NotFound, alice, chmod(byID, 0))
}

func TestRangesAndListingsOfBlocks(t *testing.T) {
	s := newScene(t)
	s.write(s.do(root, Command{Create: &Create{Path: "/f", BlockSize: 512, Mode: new(Mode(0o600))}}).(Info), 1100)
	for req, want := range map[Range][]int64{{"/f", 0, 512}: {0}, {"/f", 511, 2}: {0, 512}, {"/f", 600, 1<<63 - 1}: {512, 1024}, {"/f", 1100, 9}: nil} {
		info, err := s.Range(root, req)
		var got []int64
		for _, b := range info.Blocks {
			got = append(got, b.Offset)
		}
		if err != nil || !slices.Equal(got, want) || info.Last.Offset != 1024 {
			t.Errorf("%+v gave blocks at %v, want %v: %v", req, got, want, err)
		}
	}
	if page, err := s.List(bob, List{Path: "/f", Blocks: true}); err != nil || page.Entries[0].Readable {
		t.Fatalf("bob may have tokens for a private file: %v", err)
	}
}

func TestTheTrashTakesOnlyWhatMayBeDeleted(t *testing.T) {
	s := newScene(t)
	s.do(alice, mkdir("/user/alice/shared/000101000000"))
	s.do(alice, chmod("/user/alice/shared/000101000000", 0o777))
	s.put(bob, "/user/alice/shared/000101000000/bobs/f")
	s.refuse(fault.Denied, alice, remove("/user/alice/shared"))
	s.refuse(fault.Denied, alice, move("/user/alice/shared", TrashOf("alice")))
	current := TrashOf("alice") + "/" + trashCurrent
	s.do(alice, mkdir(current))
	s.refuse(fault.Denied, alice, move("/user/alice/shared", current+"/shared"))
	s.refuse(fault.Denied, alice, Command{Move: &Move{"/user/alice/shared", fmt.Sprint(inodesDir, s.stat(current).ID)}})
	s.do(alice, move("/user/alice/shared", "/user/alice/renamed"))
}

func TestAnIDDoesNotLiftTheLimitsOfAPath(t *testing.T) {
	s := newScene(t)
	deepest := strings.Repeat("/d", maxDepth)
	s.do(root, mkdir(deepest))
	s.refuse(fault.TooLarge, root, mkdir(fmt.Sprint(inodesDir, s.stat(deepest).ID, "/d")))
}
