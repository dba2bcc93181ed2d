package namespace

import (
	"slices"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state/statetest"
	"bigc/consensus/trust"
)

func (s *scene) stat(path string) Info {
	s.t.Helper()
	info, err := s.Stat(root, path)
	if err != nil {
		s.t.Fatal(err)
	}
	return info
}

func (s *scene) wantLittered(want ...peer.ID) {
	s.t.Helper()
	if got := s.Littered(); !slices.Equal(got, want) {
		s.t.Fatalf("nodes %v are to delete replicas, want %v", got, want)
	}
}

// open makes a visible file whose first block is begun, and returns how it might end.
func (s *scene) open(who trust.Caller, path string) Seal {
	s.t.Helper()
	info := s.do(who, Command{Create: &Create{Path: path, Visible: true, Holder: "w", Pipeline: []peer.ID{1, 2, 3}}}).(Info)
	return Seal{info.ID, info.Blocks[0].ID, info.Blocks[0].Stamp, 10, "w"}
}

func reopen(path string, down ...peer.ID) Command {
	return Command{Append: &Append{Path: path, Down: down}}
}
func complete(last Seal) Command { return Command{Complete: &Complete{Last: last}} }

func TestAVisibleFileFollowsItsName(t *testing.T) {
	s := newScene(t)
	last := s.open(alice, "/tmp/a")
	s.refuse(fault.LeaseHeld, alice, Command{Create: &Create{Path: "/tmp/a", Visible: true}})
	s.refuse(fault.LeaseHeld, alice, reopen("/tmp/a"))
	s.refuse(fault.LeaseHeld, alice, Command{Truncate: &Truncate{Path: "/tmp/a"}})
	s.refuse(fault.NoLease, bob, complete(last))
	s.refuse(fault.NoLease, alice, complete(Seal{File: last.File, Holder: "another"}))
	s.do(alice, Command{Fsync: &Fsync{last.File, "w", 4}})
	if info := s.stat("/tmp/a"); !info.Open || info.Size != 4 {
		t.Fatalf("the open file is %+v", info)
	}
	s.refuse(fault.Conflict, alice, complete(Seal{File: last.File, Holder: "w"})) // which would drop those bytes
	s.do(alice, move("/tmp/a", "/tmp/b"))
	s.do(alice, complete(last))
	s.do(alice, complete(last))
	if info := s.stat("/tmp/b"); info.Open || info.Size != 10 {
		t.Fatalf("the closed file is %+v", info)
	}
	last.Length++
	s.refuse(fault.NoLease, alice, complete(last))
}

func TestAWriterLearnsThatItsFileIsGone(t *testing.T) {
	s := newScene(t)
	s.do(alice, mkdir("/tmp/d"))
	replaced, deleted := s.open(alice, "/tmp/a"), s.open(alice, "/tmp/d/a")
	s.do(alice, Command{Create: &Create{Path: "/tmp/a", Visible: true, Overwrite: true, Holder: "w"}})
	s.fill(2*reapStep, 2*reapStep)
	s.do(alice, move("/tmp/data", "/tmp/d/z")) // so that the open file is not reaped at once
	s.do(alice, remove("/tmp/d"))
	s.refuse(fault.NoLease, alice, complete(replaced))
	s.refuse(fault.NoLease, alice, complete(deleted))
	if _, ok := s.Block(deleted.Block); !ok || !s.Reapable() {
		t.Fatal("a large tree was freed in one command")
	}
	disk := statetest.Disk{}
	disk.Checkpoint(s)
	for disk.Restore(t, s); s.Reapable(); {
		s.do(root, Command{Reap: &Reap{}})
	}
	if s.checkInvariants(t); s.blocksByID.count != 0 || s.Backlog(1) != 2*reapStep+2 {
		t.Fatalf("%d blocks are left, and %d condemned", s.blocksByID.count, s.Backlog(1))
	}
}

func TestARepeatedAddBlockKeepsTheBlock(t *testing.T) {
	s := newScene(t)
	first := s.open(alice, "/tmp/a")
	add := func(previous Seal, failed ...peer.ID) BlockID {
		return s.do(alice, Command{AddBlock: &AddBlock{Previous: previous, Pipeline: []peer.ID{4, 5}, Failed: failed}}).(Block).ID
	}
	none := Seal{File: first.File, Holder: "w"}
	second := add(first)
	if again := add(first, 1); again != second {
		t.Fatalf("the repeat gave block %d, not %d", again, second)
	}
	s.refuse(fault.Conflict, alice, Command{AddBlock: &AddBlock{Previous: none, Pipeline: []peer.ID{6}, Failed: []peer.ID{4}}})
	s.wantLittered()
	if add(first, 4) == second {
		t.Fatal("a block with a failed node was given again")
	}
	s.wantLittered(4, 5)
}

func TestReplicasLeftOutOfAnAppend(t *testing.T) {
	for name, c := range map[string]struct {
		restamp bool
		length  int64
		stale   bool
	}{"nothing was added": {false, 10, false}, "the stamp stayed": {false, 20, true}, "the stamp rose": {true, 20, true}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			r := s.put(root, "/f")
			s.refuse(fault.Unavailable, root, reopen("/f", 1, 2, 3))
			last := Seal{File: s.do(root, reopen("/f", 3)).(Info).ID, Block: r.Block, Stamp: r.Stamp, Length: c.length}
			if c.restamp {
				last.Stamp = s.restamp(root, last, 1, 2).Stamp
			}
			s.do(root, Command{Discard: &Discard{Node: 3, Replicas: []Replica{r}}})
			s.wantLittered() // until the block is sealed, that replica may be the last
			s.refuse(fault.Conflict, root, complete(Seal{File: last.File, Block: last.Block, Stamp: last.Stamp, Length: 9}))
			if s.do(root, complete(last)); !c.stale {
				s.wantNodes(r.Block, 1, 2, 3)
				s.wantLittered()
				return
			}
			s.wantLittered(3)
			s.observe(r, 4, Sound) // a copy from before the append
			s.wantNodes(r.Block, 1, 2)
		})
	}
}

func TestRecoveryKeepsClosedBytes(t *testing.T) {
	s := newScene(t)
	r := s.put(alice, "/tmp/f")
	file := s.do(alice, reopen("/tmp/f")).(Info).ID
	old := s.stamp()
	s.do(root, Command{Abandon: &Abandon{File: file}})
	s.refuse(fault.NoLease, alice, Command{Restamp: &Restamp{Block: r.Block, Stamp: old, Pipeline: []peer.ID{1}}})
	s.refuse(fault.Recovering, alice, reopen("/tmp/f"))
	stamp := s.stamp()
	for _, length := range []int64{0, 9} {
		s.refuse(fault.Invalid, root, Command{Recovered: &Recovered{file, stamp, length, []peer.ID{1}}})
	}
	s.refuse(fault.Conflict, root, Command{Recovered: &Recovered{file, r.Stamp, 15, []peer.ID{1}}})
	s.do(root, Command{Recovered: &Recovered{file, stamp, 15, []peer.ID{1, 2}}})
	s.refuse(fault.NoLease, alice, complete(Seal{File: file, Block: r.Block, Stamp: r.Stamp, Length: 15}))
	if info, stale := s.stat("/tmp/f"), s.Garbage(3, 9); info.Open || info.Size != 15 || stale[0].Stamp < old || stale[0].Stamp >= stamp {
		t.Fatalf("the file is %+v, and the node left out is to delete %v", info, stale)
	}
}

func TestTruncate(t *testing.T) {
	s := newScene(t)
	s.write(s.do(root, Command{Create: &Create{Path: "/f", BlockSize: 512}}).(Info), 2000)
	truncate := func(length int64) Command { return Command{Truncate: &Truncate{"/f", length}} }
	s.refuse(fault.Invalid, root, truncate(2001))
	s.refuse(fault.Invalid, root, truncate(-1))
	s.refuse(fault.Denied, alice, truncate(0))
	if cut := s.do(root, truncate(1024)); cut != FileID(0) {
		t.Fatal("a truncation at a block's border needs recovery")
	}
	if cut := s.do(root, truncate(600)); cut != s.stat("/f").ID || s.do(root, truncate(600)) != cut || s.stat("/f").Size != 600 {
		t.Fatalf("the cut file is %+v", s.stat("/f"))
	}
	s.refuse(fault.Recovering, root, truncate(500))
	s.refuse(fault.Invalid, root, Command{Recovered: &Recovered{s.stat("/f").ID, s.stamp(), 512, []peer.ID{1}}})
}

func TestARestoreRecoversOpenFiles(t *testing.T) {
	s := newScene(t)
	visible := s.open(root, "/visible")
	s.begin(root, "/draft")
	s.Restored()
	if got := s.Leases(); !slices.Equal(got, []Lease{{File: visible.File, Holder: "w", Recovering: true}}) {
		t.Fatalf("the leases are %+v", got)
	}
	s.wantLittered()
}

func TestACallSucceedsOnce(t *testing.T) {
	s, disk := newScene(t), statetest.Disk{}
	once := func(call uint32, c Command) Command {
		c.Once = &Once{1, call}
		return c
	}
	const last = 1<<31 - 1 // after which ids wrap
	s.refuse(fault.NotFound, root, once(last, remove("/a")))
	s.put(root, "/a")
	s.do(root, once(last, remove("/a")))
	create := once(0, Command{Create: &Create{Path: "/a", Visible: true, Overwrite: true}})
	id := s.do(root, create).(Info).ID
	disk.Checkpoint(s)
	disk.Restore(t, s)
	s.do(root, once(last, remove("/a")))
	if again := s.do(root, create).(Info).ID; again != id {
		t.Fatalf("the repeat gave file %d, not %d", again, id)
	}

	for word := range uint32(maxCallerWords) {
		s.remember(s.at, Once{1, 64 * (word + 1)})
	}
	s.refuse(fault.Conflict, root, once(last, remove("/a")))
	s.at.Time = s.at.Time.Add(callerLife + time.Second)
	for client := range uint64(maxCallers + 1) {
		if s.remember(s.at, Once{client + 2, 0}); s.callers.words != min(int(client)+1, maxCallers) {
			t.Fatalf("%d words are kept for %d clients", s.callers.words, client+1)
		}
	}
}

func TestABlockWithoutAReplicaIsNotCut(t *testing.T) {
	s := newScene(t)
	r := s.put(root, "/f")
	for node := range peer.ID(3) {
		s.observe(r, node+1, Absent) // as when their disks are unmounted
	}
	s.refuse(fault.Unavailable, root, Command{Truncate: &Truncate{"/f", 5}})
	s.observe(r, 1, Sound)
	s.wantNodes(r.Block, 1)
	s.observe(r, 1, Corrupt)
	s.do(root, Command{Truncate: &Truncate{"/f", 0}})
}

// Fsync names no block, so one that is late gives the next block the length of the last.
func TestALateFsyncDoesNotKeepAFileFromClosing(t *testing.T) {
	s := newScene(t)
	last := s.open(alice, "/tmp/f")
	next := s.do(alice, Command{AddBlock: &AddBlock{Previous: last, Pipeline: []peer.ID{1}}}).(Block)
	s.do(alice, Command{Fsync: &Fsync{last.File, "w", last.Length}})
	last.Block, last.Length = next.ID, 3
	s.do(alice, complete(last))
	if s.checkInvariants(t); s.stat("/tmp/f").Size != 13 {
		t.Fatalf("the file is %+v", s.stat("/tmp/f"))
	}
}

func TestNoUserCanNameAnothersCall(t *testing.T) {
	if *OnceOf("jimbob", []byte("id"), 1) == *OnceOf("bob", []byte("idjim"), 1) {
		t.Fatal("bob's call would pass for jimbob's")
	}
}
