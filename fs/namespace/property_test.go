package namespace

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/state/statetest"
	"bigc/consensus/trust"
)

// dump renders all of the state without going through its records.
func (ns *Namespace) dump() string {
	var out strings.Builder
	ns.root.walk(func(n *inode) bool {
		fmt.Fprintln(&out, n.path(), ns.info(n, true))
		return true
	})
	for _, id := range ns.Leases() {
		fmt.Fprintln(&out, *ns.leases[id], ns.info(ns.inode(id), true))
	}
	fmt.Fprintln(&out, ns.last, ns.garbage, ns.corrupt)
	return out.String()
}

func (ns *Namespace) checkInvariants(t testing.TB) {
	t.Helper()
	inodes, blocks := 0, 0
	visit := func(n *inode) bool {
		inodes++
		for i, b := range n.blocks {
			blocks++
			found, _ := ns.Block(b.id)
			if found.Stamp != b.stamp || b.length == 0 && (n.parent != nil || i < len(n.blocks)-1) {
				t.Fatalf("block %+v of %s is misfiled or unsealed", b, n.path())
			}
			for _, node := range slices.Concat(found.Nodes, found.Corrupt) {
				if ns.garbage[node][b.id] >= b.stamp {
					t.Fatalf("the listed replica of %+v on %v is condemned", found, node)
				}
			}
		}
		return true
	}
	ns.root.walk(visit)
	for id := range ns.leases {
		visit(ns.inode(id))
	}
	if inodes != ns.inodes.Len() || blocks != ns.blocks.Len() {
		t.Fatalf("%d of %d inodes and %d of %d blocks can be reached", inodes, ns.inodes.Len(), blocks, ns.blocks.Len())
	}
}

// randomCommand makes a command that has a fair chance of succeeding.
func randomCommand(r *rand.Rand, ns *Namespace) Command {
	path := func() string {
		p := []string{"/tmp", "/tmp", "/user/alice", "/x"}[r.IntN(4)]
		for range r.IntN(3) {
			p += "/" + string(rune('a'+r.IntN(3)))
		}
		return p
	}
	coin := func() bool { return r.IntN(2) == 0 }
	node := func() peer.ID { return peer.ID(1 + r.IntN(4)) }
	var last Seal
	var pipeline []peer.ID
	if open := ns.Leases(); len(open) > 0 {
		last.File = open[r.IntN(len(open))]
		if blocks := ns.inode(last.File).blocks; len(blocks) > 0 {
			b := blocks[max(0, len(blocks)-1-r.IntN(5)/4)]
			last, pipeline = Seal{File: last.File, Block: b.id, Stamp: b.stamp, Length: 7}, b.nodes.unpack()
		}
	}
	var replica Replica
	if all := ns.Blocks(0, 1000); len(all) > 0 {
		replica = all[r.IntN(len(all))].Replica()
	}
	sweeping := node()
	var garbage []Replica
	for _, id := range slices.Sorted(maps.Keys(ns.garbage[sweeping])) {
		garbage = append(garbage, Replica{id, ns.garbage[sweeping][id]})
	}
	commands := []Command{
		{Mkdir: &Mkdir{Path: path(), Exclusive: coin()}},
		{Rename: &Rename{From: path(), To: path(), Overwrite: coin()}},
		{Delete: &Delete{path(), coin()}},
		{Chmod: &Chmod{path(), Mode(r.IntN(0o2000))}},
		{Chown: &Chown{path(), "bob", "staff"}},
		{Create: &Create{Path: path(), Overwrite: coin(), Parents: coin()}},
		{Create: &Create{Path: path(), Overwrite: true, Parents: true}},
		{AddBlock: &AddBlock{last, []peer.ID{1, 2, 3}}},
		{AddBlock: &AddBlock{last, []peer.ID{node(), node()}}},
		{Restamp: &Restamp{File: last.File, Block: last.Block, Pipeline: without(pipeline, node())}},
		{Seal: &last},
		{Complete: &Complete{last, 2}},
		{Abandon: &Abandon{File: last.File + FileID(r.IntN(3))}},
		{Observe: &Observe{Replica: replica, Node: node(), Condition: Condition(1 + r.IntN(3))}},
		{Trim: &Trim{Replica: replica, Keep: []peer.ID{node()}, Drop: []peer.ID{node()}}},
		{Discard: &Discard{Node: node(), Replicas: []Replica{replica, {replica.Block, replica.Stamp - 1}, {replica.Block + 1, 1}}}},
		{Deleted: &Deleted{sweeping, garbage}},
	}
	c := commands[r.IntN(len(commands))]
	c.Caller = []trust.Caller{root, root, root, alice, bob}[r.IntN(5)]
	return c
}

// One replica runs straight through a random history, and another keeps restarting
// from its checkpoint. They must never differ.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			steady, restarting, disk := New(), New(), statetest.Disk{}
			for step := range 400 {
				at, c := state.Moment{Time: time.Unix(int64(step), 0)}, randomCommand(r, steady)
				before := steady.dump()
				result, err := steady.Apply(at, state.Encode(c))
				steady.checkInvariants(t)
				after := steady.dump()
				if err != nil && step > 0 && after != before {
					t.Fatalf("step %d failed with %v, yet changed\n%s\ninto\n%s", step, err, before, after)
				}
				if r.IntN(4) == 0 {
					disk.Checkpoint(restarting)
					disk.Restore(t, restarting)
				}
				other, otherErr := restarting.Apply(at, state.Encode(c))
				if fmt.Sprint(result, err) != fmt.Sprint(other, otherErr) || restarting.dump() != after {
					t.Fatalf("step %d: the replicas differ:\n%v\n%s\n%v\n%s", step, err, after, otherErr, restarting.dump())
				}
			}
		})
	}
}

func FuzzApply(f *testing.F) {
	populate := func(t testing.TB) *scene {
		s := newScene(t)
		s.put(alice, "/tmp/a/b")
		s.begin(root, "/tmp/c")
		return s
	}
	r, s := rand.New(rand.NewPCG(1, 1)), populate(f)
	for range 60 {
		f.Add(state.Encode(randomCommand(r, s.Namespace)))
	}
	f.Fuzz(func(t *testing.T, cmd []byte) {
		s, restored, disk := populate(t), New(), statetest.Disk{}
		_, _ = s.Apply(s.at, cmd)
		s.checkInvariants(t)
		disk.Checkpoint(s)
		if disk.Restore(t, restored); restored.dump() != s.dump() {
			t.Fatalf("the records hold\n%s\nof\n%s", restored.dump(), s.dump())
		}
	})
}

// BenchmarkMillionFiles reports the memory of a one-block file with a 16-byte
// name, and the time to load one from its record.
func BenchmarkMillionFiles(b *testing.B) {
	const files = 1_000_000
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	for b.Loop() {
		empty, s := heap(), newScene(b)
		for i := range files {
			s.put(root, fmt.Sprintf("/data/%d/part-%07d.txt", i/1000, i))
		}
		disk := statetest.Disk{}
		s.Drain(2*files, func(key state.Key, value []byte) { disk[key] = value })
		began := time.Now()
		disk.Restore(b, s)
		b.ReportMetric(float64(time.Since(began).Nanoseconds())/files, "load-ns/file")
		b.ReportMetric((heap()-empty)/files, "B/file")
		runtime.KeepAlive(s)
	}
}
