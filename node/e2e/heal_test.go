package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bigc/node/api"
)

// holdings counts the readable replicas on each node, by address.
func holdings(t *testing.T, n *Node) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, file := range fsck(t, n).Files {
		for _, b := range file.Blocks {
			for _, r := range b.Replicas {
				counts[r.Addr]++
			}
		}
	}
	return counts
}

// awaitReplication waits until fsck is clean, and no block has more replicas than three.
func awaitReplication(t *testing.T, n *Node) {
	t.Helper()
	awaitCleanFsck(t, n)
	Eventually(t, "the surplus is gone", func() bool {
		return !slices.ContainsFunc(fsck(t, n).Files, func(file api.FileInfo) bool {
			return slices.ContainsFunc(file.Blocks, func(b api.FileBlock) bool { return len(b.Replicas) != 3 })
		})
	})
}

func stateOf(asked, of *Node) string {
	for _, n := range asked.Status().Nodes {
		if n.Addr == of.Addr {
			return n.State()
		}
	}
	return ""
}

func TestFilesSurviveTheLossOfARack(t *testing.T) {
	t.Parallel()
	c, files := Start(t, 6), ledgerOfFiles{}
	for _, n := range c.Nodes {
		files.put(t, n, 1<<20, func() {}, "--block-size", "256K")
		files.put(t, n, 80<<10, func() {}, "--block-size", "4K")
	}
	rack := c.Holder("namenode").Rack
	doomed := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Rack != rack })
	for _, n := range doomed {
		n.Kill()
	}
	door := c.Any()
	files.verify(t, door)
	Eventually(t, "the rack is given up", func() bool { return stateOf(door, doomed[0])+stateOf(door, doomed[1]) == "lostlost" })
	awaitCleanFsck(t, door)
	for _, file := range fsck(t, door).Files {
		for _, b := range file.Blocks {
			if len(b.Replicas) != 3 || !slices.ContainsFunc(b.Replicas, func(r api.Replica) bool { return r.Rack != b.Replicas[0].Rack }) {
				t.Fatalf("a block of %s lies on %v", file.Path, b.Replicas)
			}
		}
	}
	files.verify(t, door)

	for _, n := range doomed {
		n.Start()
	}
	Eventually(t, "the rack is back", func() bool { return stateOf(door, doomed[0])+stateOf(door, doomed[1]) == "upup" })
	awaitReplication(t, door)
	files.verify(t, door)
}

func TestNodesAreBalancedAndDrained(t *testing.T) {
	t.Parallel()
	c, files := New(t, "--lost-after=1m"), ledgerOfFiles{}
	join := func() *Node {
		n := c.Add("--rack=one")
		c.WaitHealthy()
		return n
	}
	first := join()
	WantRefusal(t, first.Try("node", "drain", first.Addr), "last node")
	join()
	door := join()
	files.put(t, door, 16<<20, func() {}, "--block-size", "256K")
	files.put(t, first, 100, func() {}, "--replication", "1")
	WantRefusal(t, door.Try("node", "drain", first.Addr), "too few nodes", "64 blocks", "setrep")
	WantRefusal(t, door.Try("--as", "alice", "node", "drain", first.Addr), "alice")

	newcomer := join()
	Eventually(t, "the new node has three quarters of its share", func() bool { return holdings(t, door)[newcomer.Addr] >= 36 })
	awaitCleanFsck(t, door)

	door.Run("node", "drain", "--detach", newcomer.Addr)
	if ls := door.Run("node", "ls"); !strings.Contains(ls, "drain") {
		t.Fatalf("node ls printed %q", ls)
	}
	WantRefusal(t, door.Try("node", "drain", first.Addr), "too few nodes")
	door.Run("node", "drain", "--undo", newcomer.Addr)

	if r := door.Try("node", "drain", first.Addr); r.Status != 0 || r.Stdout != "" || !strings.Contains(r.Stderr, "is drained") {
		t.Fatalf("drain ended with %+v", r)
	}
	files.put(t, first, 1<<20, func() {}, "--block-size", "256K")
	if held, state := holdings(t, door)[first.Addr], stateOf(door, first); held > 0 || state != "drained" {
		t.Fatalf("the node is %s, and holds %d replicas", state, held)
	}
	if ran := door.Run("run", "--count", "8", "--", "pwd"); strings.Count(ran, "\n") != 8 || strings.Contains(ran, first.Dir) {
		t.Fatalf("tasks ran in %q", ran)
	}
	door.Run("node", "remove", first.Addr)
	first.Wait()
	awaitCleanFsck(t, door)
	files.verify(t, door)
}

// locate finds a stretch of a file's contents under a directory.
func locate(dir string, stretch []byte) (file string, offset int) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // it may be a directory, or have just gone
		if i := bytes.Index(data, stretch); i >= 0 {
			file, offset = path, i
			return fs.SkipAll
		}
		return nil
	})
	return file, offset
}

// flipBit damages the node's copy of data in place, and returns a test of its repair.
func flipBit(t *testing.T, n *Node, data []byte) (repaired func() bool) {
	t.Helper()
	dir, stretch := filepath.Join(n.Dir, "blocks"), data[1000:1100]
	file, offset := locate(dir, stretch)
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	Check(t, err)
	_, err = f.WriteAt([]byte{stretch[0] ^ 1}, int64(offset))
	Check(t, errors.Join(err, f.Close()))
	return func() bool {
		file, _ := locate(dir, stretch)
		return file != ""
	}
}

func TestFlippedBitsAreRepaired(t *testing.T) {
	t.Parallel()
	c, files := Start(t, 3), ledgerOfFiles{}
	n := c.Nodes[0]
	large, packed := files.put(t, n, 1<<20, func() {}), files.put(t, n, 4<<10, func() {})
	for _, path := range []string{large, packed} {
		repaired := flipBit(t, n, files[path])
		Eventually(t, "a reader has "+path+" repaired", func() bool {
			files.verify(t, n)
			return repaired()
		})
		awaitCleanFsck(t, n)
	}

	n.Stop()
	n.Flags = append(n.Flags, "--scrub-every=1s")
	n.Start()
	c.WaitHealthy()
	for _, path := range []string{large, packed} {
		Eventually(t, "the scrubber has "+path+" repaired", flipBit(t, n, files[path]))
		awaitCleanFsck(t, n)
	}

	for _, path := range []string{large, packed} {
		for _, n := range c.Nodes {
			flipBit(t, n, files[path])
		}
		dir := t.TempDir()
		Eventually(t, "get says that the file is corrupt", func() bool {
			r := n.Try("fs", "get", path, dir)
			WantRefusal(t, r, path)
			return strings.Contains(r.Stderr, "corrupt")
		})
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Fatalf("get left %v behind", left)
		}
	}
	Eventually(t, "fsck counts both", func() bool { return fsck(t, n).Corrupt == 2 })
}
