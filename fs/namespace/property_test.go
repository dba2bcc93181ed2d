package namespace

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/state/statetest"
	"bigc/consensus/trust"
)

func (ns *Namespace) all() (inodes []inode) {
	for s := range ns.inodesByID.from(position{}) {
		inodes = append(inodes, ns.at(s))
	}
	return inodes
}

// dump renders all of the state without going through its records.
func (ns *Namespace) dump() string {
	var out strings.Builder
	for _, n := range ns.all() {
		info := n.infoWithBlocks(root)
		fmt.Fprintln(&out, n.path(), n.within(ns.root), info.ID, info.Size, *n.attrs(), n.modified, n.accessed, info.Blocks, ns.xattrs[n.slot])
		if n.isDir() && n.within(ns.root) {
			fmt.Fprintln(&out, n.usage(), n.dir().quota)
		}
		if l := n.lease(); l != nil {
			fmt.Fprintf(&out, "%x\n", state.Encode(l))
		}
	}
	for e := ns.callers.idle.Front(); e != nil; e = e.Next() {
		fmt.Fprintln(&out, e.Value)
	}
	fmt.Fprintln(&out, ns.last, ns.reserved, ns.garbage, ns.corrupt, ns.doomed.count, ns.callers.words)
	return out.String()
}

func (ns *Namespace) checkInvariants(t testing.TB) {
	t.Helper()
	blocks, users := 0, map[slot]int{}
	for _, n := range ns.all() {
		users[n.attributes]++
		blocks += n.blockCount()
		if parent := n.parent(); parent.exists() && parent.child(n.name()) != n {
			t.Fatalf("%s is not in its directory", n.path())
		}
		if doomed, _ := ns.seekID(&ns.doomed, n.id); (n.above == 0) != (n == ns.root || doomed == n.slot || n.lease() != nil && n.lease().Draft != nil) {
			t.Fatalf("inode %d has leaked, or is in two places", n.id)
		}
		if n.isDir() {
			n.checkUsage(t)
		} else {
			n.checkBlocks(t)
		}
	}
	if blocks != ns.blocksByID.count || blocks != int(ns.blocks.used)-len(ns.blocks.free) {
		t.Fatalf("files have %d blocks of %d", blocks, ns.blocksByID.count)
	}
	for _, s := range ns.attributes.byEncoding {
		if set := ns.attributes.at(s); set.users != users[s] {
			t.Fatalf("%v has %d users and counts %d", set.attributes, users[s], set.users)
		}
	}
}

func (n inode) checkUsage(t testing.TB) {
	t.Helper()
	sum := usage{dirs: 1}
	for child := range n.children() {
		sum = sum.plus(child.usage())
	}
	if sum != n.usage() {
		t.Fatalf("%s holds %v and is charged %v", n.path(), sum, n.usage())
	}
}

func (n inode) checkBlocks(t testing.TB) {
	t.Helper()
	var size int64
	for i := range n.blockCount() {
		b := n.block(i)
		size += int64(b.length)
		if n.ns.block(b.id) != b || b.file != n.slot || b.length == 0 && !b.open() {
			t.Fatalf("block %d of %s is misfiled or empty", b.id, n.path())
		}
		for _, node := range slices.Concat(b.nodes(), n.ns.corrupt[b.id]) {
			if n.ns.Condemned(node, b.id) {
				t.Fatalf("the listed replica of block %d on %v is condemned", b.id, node)
			}
		}
	}
	if size != n.size() {
		t.Fatalf("%s has %d bytes and says %d", n.path(), size, n.size())
	}
}

// dice makes commands that have a fair chance of succeeding.
type dice struct {
	*rand.Rand
	ns *Namespace
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func (d dice) coin() bool    { return d.IntN(2) == 0 }
func (d dice) node() peer.ID { return peer.ID(1 + d.IntN(6)) }

func (d dice) path() string {
	if d.coin() {
		return pick(d, d.ns.all()...).path()
	}
	p := pick(d, "/tmp", "/tmp", "/user/alice", "/x")
	for range d.IntN(3) {
		p += pick(d, "/a", "/b", "/c")
	}
	return p
}

func (d dice) file() string {
	files := slices.DeleteFunc(d.ns.all(), func(n inode) bool { return n.blockCount() == 0 || n.lease() != nil })
	if len(files) == 0 {
		return d.path()
	}
	return pick(d, files...).path()
}

func (d dice) treeCommand() Command {
	limit := pick[int64](d, NoQuota, KeepQuota, 3, 9)
	return pick(d,
		Command{Mkdir: &Mkdir{Path: d.path(), Exclusive: d.coin(), NoParents: d.coin()}},
		Command{Rename: &Rename{d.path(), d.path(), d.coin(), d.coin()}},
		Command{Move: &Move{d.path(), d.path()}},
		pick(d, Command{Delete: &Delete{d.path(), d.coin()}}, Command{Trash: &Trash{d.path(), d.coin()}}, Command{Expunge: &Expunge{"root"}}),
		pick(d, chmod(d.path(), Mode(d.IntN(0o2000))), Command{Chown: &Chown{d.path(), "bob", "staff"}}),
		Command{SetTimes: &SetTimes{Path: d.path(), Accessed: new(d.Int64N(9) - 1)}},
		Command{SetReplication: &SetReplication{d.file(), d.IntN(4)}},
		Command{SetQuota: &SetQuota{d.path(), limit, pick(d, limit, 5000)}},
		Command{SetXAttr: &SetXAttr{d.path(), XAttr{"user.a", []byte{byte(d.Int())}}, d.coin(), d.coin()}},
		Command{RemoveXAttr: &RemoveXAttr{d.path(), "user.a"}},
		Command{Concat: &Concat{d.file(), []string{d.file()}}},
		Command{Truncate: &Truncate{d.file(), pick[int64](d, 0, 3, 512, 600)}},
		Command{Append: &Append{Path: d.file(), NewBlock: d.coin(), Down: []peer.ID{d.node()}}},
		Command{Reap: &Reap{}},
	)
}

func (d dice) writeCommand() Command {
	var last Seal
	if open := d.ns.Leases(); len(open) > 0 {
		file := d.ns.inode(pick(d, open...).File)
		last.File = file.id
		if count := file.blockCount() - d.IntN(5)/4; count > 0 {
			b := file.block(count - 1)
			last = Seal{File: file.id, Block: b.id, Stamp: b.stamp, Length: max(int64(b.length), pick[int64](d, 0, 7, 7, 512))}
		}
	}
	pipeline := pick(d, []peer.ID{1, 2, 3}, []peer.ID{d.node(), d.node()}, []peer.ID{1, 2, 3, 4, 5})
	create := Create{Path: d.path(), Overwrite: d.coin(), Parents: true, Visible: d.coin(), BlockSize: 512, Pipeline: pick(d, nil, pipeline)}
	stamp := min(max(last.Stamp, firstStamp)+1, d.ns.reserved)
	return pick(d,
		Command{Create: &create},
		Command{Batch: &Batch{Create: []Create{create}, Complete: []Complete{{last, 2}}}},
		Command{AddBlock: &AddBlock{last, pipeline, []peer.ID{d.node()}, last.Block + 1}},
		Command{Restamp: &Restamp{Block: last.Block, Stamp: stamp, Pipeline: pipeline}},
		Command{Fsync: &Fsync{File: last.File, Length: last.Length}},
		Command{Complete: &Complete{last, 2}},
		Command{Complete: &Complete{last, 1}},
		Command{Recovered: &Recovered{last.File, stamp, last.Length, pipeline[:2]}},
		pick(d, Command{Seal: &last}, Command{Reserve: &Reserve{}}),
		pick(d, Command{Abandon: &Abandon{File: last.File}}, Command{AbandonBlock: &AbandonBlock{File: last.File, Block: last.Block}}),
	)
}

func (d dice) healCommand() Command {
	b := pick(d, append(d.ns.Blocks(0, 1000), Block{})...)
	sweeping := d.node()
	var garbage []Replica
	for _, id := range slices.Sorted(maps.Keys(d.ns.garbage[sweeping])) {
		garbage = append(garbage, Replica{id, d.ns.garbage[sweeping][id]})
	}
	return pick(d,
		Command{Mend: &Mend{Observe: []Observe{{b.Replica(), d.node(), Condition(1 + d.IntN(3)), b.Length}}}},
		Command{Mend: &Mend{Trim: []Trim{{b.Replica(), []peer.ID{d.node()}, []peer.ID{d.node()}, b.Length}}}},
		Command{Discard: &Discard{Node: d.node(), Replicas: []Replica{b.Replica(), {b.ID, b.Stamp - 1}, {b.ID + 1, 1}}}},
		Command{Deleted: &Deleted{sweeping, garbage}},
	)
}

func (d dice) command() Command {
	c := pick(d, d.treeCommand, d.treeCommand, d.writeCommand, d.writeCommand, d.writeCommand, d.healCommand)()
	c.Caller = pick(d, root, root, root, root, alice, bob)
	if d.IntN(8) == 0 && c.Batch == nil {
		c.Once = &Once{uint64(d.IntN(3)), uint32(d.IntN(200))}
	}
	return c
}

// excess is by how much each directory is over its quotas.
func (ns *Namespace) excess() map[FileID][2]int64 {
	over := map[FileID][2]int64{}
	for _, dir := range ns.all() {
		if !dir.isDir() || !dir.within(ns.root) {
			continue
		}
		var by [2]int64
		u, q := dir.usage(), dir.dir().quota
		if q.Names != NoQuota {
			by[0] = max(0, u.files+u.dirs-q.Names)
		}
		if q.Space != NoQuota {
			by[1] = max(0, u.space-q.Space)
		}
		over[dir.id] = by
	}
	return over
}

// One replica runs straight through a random history, and another keeps restarting
// from its checkpoint. They must never differ, and no command may breach a quota.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			steady, restarting, disk := New(), New(), statetest.Disk{}
			d, before := dice{rand.New(rand.NewPCG(seed, 0)), steady}, ""
			for step := range 500 {
				at, c := state.Moment{Time: time.Unix(int64(step*step), 0)}, d.command()
				excess := steady.excess()
				result, err := steady.Apply(at, state.Encode(c))
				steady.checkInvariants(t)
				after := steady.dump()
				if err != nil && step > 0 && after != before {
					t.Fatalf("step %d failed with %v, yet changed\n%s\ninto\n%s", step, err, before, after)
				}
				for id, by := range steady.excess() {
					if was := excess[id]; c.SetQuota == nil && (by[0] > was[0] || by[1] > was[1]) {
						t.Fatalf("step %d took %s from %v to %v over its quotas:\n%s\n%s", step, steady.inode(id).path(), was, by, before, after)
					}
				}
				if before = after; d.IntN(4) == 0 {
					disk.Checkpoint(restarting)
					disk.Restore(t, restarting)
				}
				other, otherErr := restarting.Apply(at, state.Encode(c))
				if fmt.Sprintf("%x %v", state.Encode(result), err) != fmt.Sprintf("%x %v", state.Encode(other), otherErr) || restarting.dump() != after {
					t.Fatalf("step %d: the replicas differ:\n%v\n%s\n%v\n%s", step, err, after, otherErr, restarting.dump())
				}
			}
		})
	}
}

// populated has one of each kind of thing.
func populated(t testing.TB) *scene {
	s := newScene(t)
	s.observe(s.put(alice, "/tmp/a/b"), 3, Corrupt)
	s.put(alice, "/tmp/a/c")
	s.restamp(root, s.begin(root, "/tmp/c"), 1, 2)
	s.do(root, Command{Append: &Append{Path: "/tmp/a/c", Down: []peer.ID{1}}, Once: &Once{1, 1}})
	s.do(root, Command{SetQuota: &SetQuota{"/tmp/a", 9, NoQuota}})
	s.do(root, Command{SetXAttr: &SetXAttr{Path: "/tmp/a", XAttr: XAttr{Name: "user.a"}, Create: true}})
	return s
}

func FuzzApply(f *testing.F) {
	d := dice{rand.New(rand.NewPCG(1, 1)), populated(f).Namespace}
	for range 100 {
		f.Add(state.Encode(d.command()), state.Encode(d.command()))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s, restored, disk := populated(t), New(), statetest.Disk{}
		_, _ = s.Apply(s.at, first)
		_, _ = s.Apply(s.at, second)
		s.checkInvariants(t)
		disk.Checkpoint(s)
		if disk.Restore(t, restored); restored.dump() != s.dump() {
			t.Fatalf("the records hold\n%s\nof\n%s", restored.dump(), s.dump())
		}
	})
}

// A checkpoint with one record changed is refused, or gives a namespace that works.
func FuzzLoad(f *testing.F) {
	disk := statetest.Disk{}
	disk.Checkpoint(populated(f))
	keys := slices.SortedFunc(maps.Keys(disk), func(a, b state.Key) int { return int(a.Table)<<8 + int(a.ID) - int(b.Table)<<8 - int(b.ID) })
	for i, key := range keys {
		f.Add(uint8(i), disk[key])
	}
	f.Fuzz(func(t *testing.T, which uint8, changed []byte) {
		ns := New()
		for i, key := range keys {
			value := disk[key]
			if i == int(which)%len(keys) {
				value = changed
			}
			if ns.Load(key, value) != nil {
				return
			}
		}
		if ns.Loaded() != nil {
			return
		}
		d := dice{rand.New(rand.NewPCG(1, 1)), ns}
		for range 20 {
			_, _ = ns.Apply(state.Moment{}, state.Encode(d.command()))
		}
		for _, n := range ns.all() {
			if n.isDir() {
				n.checkUsage(t)
			}
		}
	})
}

func FuzzPage(f *testing.F) {
	s := populated(f)
	page, _ := s.List(trust.System, List{Path: "/tmp/a", Blocks: true})
	page.Entries[0].Last = &page.Entries[0].Blocks[0]
	f.Add(state.Encode(page))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Page
		if state.Decode(data, &first) != nil {
			return
		}
		if err := state.Decode(state.Encode(first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v: %v", first, second, err)
		}
	})
}
