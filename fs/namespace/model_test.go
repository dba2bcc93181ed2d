package namespace

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/peer"
	"bigc/consensus/state/statetest"
)

// model is a file system as a map from each path to its size, or to directoryMark.
type model map[string]int64

const directoryMark = -1

func (m model) isDir(p string) bool  { return p == "/" || m[p] == directoryMark }
func (m model) isFile(p string) bool { return m.has(p) && !m.isDir(p) }
func (m model) has(p string) bool    { _, ok := m[p]; return ok }

func (m model) tree(top string) (paths []string) {
	for p := range m {
		if p == top || strings.HasPrefix(p, top+"/") {
			paths = append(paths, p)
		}
	}
	return paths
}

func (m model) mkdirs(p string) bool {
	if m.isDir(p) {
		return true
	}
	if m.has(p) || !m.mkdirs(path.Dir(p)) {
		return false
	}
	m[p] = directoryMark
	return true
}

func (m model) rename(from, to string, overwrite bool) bool {
	replaceable := overwrite && m.isDir(from) == m.isDir(to) && len(m.tree(to)) == 1
	if !m.has(from) || slices.Contains(m.tree(from), path.Dir(to)) || from == to || !m.isDir(path.Dir(to)) || m.has(to) && !replaceable {
		return false
	}
	for _, p := range m.tree(from) {
		m[to+p[len(from):]] = m[p]
		delete(m, p)
	}
	return true
}

// write adds bytes to an open file as a client would, and closes it.
func (s *scene) write(file Info, bytes int64) {
	s.t.Helper()
	last := Seal{File: file.ID}
	if b := file.Last; b != nil && !b.Sealed() {
		last = Seal{File: file.ID, Block: b.ID, Stamp: b.Stamp, Length: min(b.Known+bytes, file.BlockSize)}
		bytes -= last.Length - b.Known
	}
	for ; bytes > 0; bytes -= last.Length {
		b := s.do(root, Command{AddBlock: &AddBlock{Previous: last, Pipeline: []peer.ID{1, 2, 3}}}).(Block)
		last = Seal{File: file.ID, Block: b.ID, Stamp: b.Stamp, Length: min(bytes, file.BlockSize)}
	}
	s.do(root, Command{Complete: &Complete{Last: last}})
}

// step makes one random call on both, and reports whether each took it.
func (m model) step(s *scene, d dice) (call string, got, want bool) {
	name := func() (p string) {
		for range 1 + d.IntN(3) {
			p += pick(d, "/a", "/b", "/c")
		}
		return p
	}
	a, b, flag, size := name(), name(), d.coin(), pick[int64](d, 0, 1, 511, 512, 513, 2000)
	var result any
	try := func(c Command) bool {
		var err error
		result, err = s.try(root, c)
		return err == nil
	}
	op := pick(d, "mkdir", "create", "create", "create", "append", "truncate", "concat", "rename", "move", "delete")
	switch op {
	case "mkdir":
		got, want = try(mkdir(a)), m.mkdirs(a)
	case "create":
		if got = try(Command{Create: &Create{Path: a, Overwrite: flag, Parents: true, Visible: d.coin(), BlockSize: 512, Pipeline: pick(d, nil, []peer.ID{1})}}); got {
			s.write(result.(Info), size)
		}
		if want = (!m.has(a) || flag && m.isFile(a)) && m.mkdirs(path.Dir(a)); want {
			m[a] = size
		}
	case "append":
		if got = try(Command{Append: &Append{Path: a, NewBlock: flag}}); got {
			s.write(result.(Info), size)
		}
		if want = m.isFile(a); want {
			m[a] += size
		}
	case "truncate":
		if got = try(Command{Truncate: &Truncate{a, size}}); got && result != FileID(0) {
			r, _ := s.Recovery(result.(FileID))
			s.do(root, Command{Recovered: &Recovered{result.(FileID), s.stamp(), r.Had, r.Block.Nodes}})
		}
		if want = m.isFile(a) && size <= m[a]; want {
			m[a] = size
		}
	case "concat":
		b = path.Join(path.Dir(a), path.Base(b))
		got = try(Command{Concat: &Concat{a, []string{b}}})
		if want = m.isFile(a) && m[b] > 0 && a != b; want {
			m[a] += m[b]
			delete(m, b)
		}
	case "rename":
		got, want = try(Command{Rename: &Rename{From: a, To: b, Overwrite: flag}}), m.rename(a, b, flag)
	case "move":
		if got = try(Command{Move: &Move{a, b}}) && result.(bool); m.isDir(b) {
			b = path.Join(b, path.Base(a))
		}
		want = m.has(a) && a == b || m.rename(a, b, false)
	case "delete":
		got = try(Command{Delete: &Delete{a, flag}})
		if want = m.has(a) && (flag || len(m.tree(a)) == 1); want {
			for _, p := range m.tree(a) {
				delete(m, p)
			}
		}
	}
	return fmt.Sprintln(op, a, b, flag, size), got, want
}

// observed reads a tree through the calls that clients have, and checks its summaries.
func (s *scene) observed(dir string, into model) (total Summary) {
	total = Summary{Dirs: 1, NameQuota: NoQuota, SpaceQuota: NoQuota}
	page, _ := s.List(root, List{Path: dir, Blocks: true})
	for _, e := range page.Entries {
		p, sum := path.Join(dir, e.Name), Summary{Files: 1}
		for _, b := range e.Blocks {
			sum.Length += b.Length
		}
		if into[p] = sum.Length; e.Dir {
			into[p], sum = directoryMark, s.observed(p, into)
		}
		total.Files, total.Dirs, total.Length = total.Files+sum.Files, total.Dirs+sum.Dirs, total.Length+sum.Length
	}
	total.Space = DefaultReplication * total.Length
	if got, _ := s.Summary(root, dir); got != total {
		s.t.Fatalf("%s holds %+v, and its summary is %+v", dir, total, got)
	}
	return total
}

func TestAgainstAModel(t *testing.T) {
	for seed := range uint64(20) {
		s, m, disk := newScene(t), model{"/tmp": directoryMark, Homes: directoryMark}, statetest.Disk{}
		d := dice{rand.New(rand.NewPCG(seed, 1)), s.Namespace}
		for step := range 400 {
			call, got, want := m.step(s, d)
			if step%16 == 0 {
				disk.Checkpoint(s)
				disk.Restore(t, s)
			}
			seen := model{}
			if s.observed("/", seen); got != want || !maps.Equal(seen, m) {
				t.Fatalf("seed %d, step %d: %s worked: %v, want %v\nit left %v\nwant    %v", seed, step, call, got, want, seen, m)
			}
		}
	}
}

func TestAnIndexStaysSorted(t *testing.T) {
	var x index
	var want []slot
	r := rand.New(rand.NewPCG(1, 2))
	for step := range 30_000 {
		s := slot(1 + r.IntN(8*fullRun))
		found, p := x.seek(func(other slot) bool { return other < s })
		i, present := slices.BinarySearch(want, s)
		if (found == s) != present || x.rank(p) != i {
			t.Fatalf("step %d: found %d at %d, seeking %d at %d", step, found, x.rank(p), s, i)
		}
		if growing := step < 10_000; present && (!growing || step%4 == 0) {
			x.remove(p)
			want = slices.Delete(want, i, i+1)
		} else if !present && growing {
			x.insert(p, s)
			want = slices.Insert(want, i, s)
		}
	}
	if got := slices.Collect(x.from(position{})); !slices.Equal(got, want) || x.count != len(want) {
		t.Fatalf("it holds %v, want %v", got, want)
	}
}

func TestNamesMayFillMoreThan16GiB(t *testing.T) {
	var s nameSlab
	first := addName(&s, "first")
	for len(s.chunks) < 1<<32/nameChunk-1 {
		s.chunks = append(s.chunks, nil) // which stands for a full one
	}
	s.used = 1<<32 - nameChunk
	for range 2 * nameChunk {
		if at := addName(&s, "later"); string(s.at(at)) != "later" || string(s.at(first)) != "first" {
			t.Fatalf("the names have become %q and %q", s.at(first), s.at(at))
		}
	}
}
