package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bigc/node/api"
)

func allReplicas(nodes ...*Node) (all []string) {
	for _, n := range nodes {
		all = append(all, replicaFiles(n)...)
	}
	return all
}

func restore(t *testing.T, n *Node, args ...string) Result {
	return Capture(t, Command(t, append([]string{"restore", "--dir", n.Dir, "--bind", n.Addr}, args...)...))
}

func TestRestoreFromABackupDestroysNoReplica(t *testing.T) {
	t.Parallel()
	c, files := Start(t, 3), ledgerOfFiles{}
	n, backup := c.Nodes[1], filepath.Join(TempDir(t), "backup")
	nothing := func() {}
	n.Run("zk", "create", "/setting", "old")
	files.put(t, n, 300_000, nothing, "--block-size=64K")
	const unpacked = 200_000 // a replica this long has a file of its own, which can be counted
	deleted := files.put(t, n, unpacked, nothing)
	unfinished := files.put(t, n, 6<<20+unpacked, func() {
		if r := n.Try("backup", backup); r.Status != 0 || !strings.Contains(r.Stderr, "NOT the contents") {
			t.Errorf("got %+v", r)
		}
	}, "--block-size=1M")
	WantRefusal(t, n.Try("backup", backup), "-f")

	n.Run("zk", "set", "/setting", "new")
	n.Run("zk", "create", "/seen")
	seen := JSON[api.Znode](t, n.Run("zk", "get", "--json", "/seen")).Stat.Czxid
	late := c.Add()
	c.WaitHealthy()
	newer := files.put(t, late, unpacked, nothing)
	before := len(allReplicas(c.Nodes...))
	n.Run("fs", "rm", "--skip-trash", deleted)
	Eventually(t, "the deleted file's replicas are gone", func() bool { return len(allReplicas(c.Nodes...)) == before-3 })
	kept := allReplicas(c.Nodes...)

	// The backup goes onto a new host, and the old ones come back after it.
	old, fresh := slices.Clone(c.Nodes), c.Plan()
	WantRefusal(t, restore(t, fresh, backup), "still has a quorum")
	for _, n := range old {
		n.Kill()
	}
	whole, err := os.ReadFile(backup)
	Check(t, err)
	Check(t, os.WriteFile(backup+".cut", whole[:len(whole)/2], 0o600))
	WantRefusal(t, restore(t, fresh, backup+".cut"), "not a whole backup")
	if r := restore(t, fresh, backup); r.Status != 0 {
		t.Fatalf("got %+v", r)
	}
	fresh.Start()
	for _, n := range old {
		n.Start()
	}
	awaitVoters(t, slices.Concat([]*Node{fresh}, old)...)
	c.WaitHealthy()

	for _, path := range []string{deleted, unfinished, newer} {
		delete(files, path)
	}
	for _, n := range c.Nodes {
		wantZnode(t, n, "/setting", "old")
		files.verify(t, n)
	}
	WantRefusal(t, n.Try("fs", "cat", newer), newer)
	if h := fsck(t, n); h.Missing != 1 {
		t.Errorf("fsck finds %d blocks missing, want the deleted file's", h.Missing)
	}
	n.Run("zk", "create", "/after")
	if zxid := JSON[api.Znode](t, n.Run("zk", "get", "--json", "/after")).Stat.Czxid; zxid <= seen {
		t.Errorf("zxid %d follows %d", zxid, seen)
	}
	n.Run("run", "--", "true")

	// Once a delete has been through, so has any that the audits could have caused.
	putText(t, n, "/tmp/probe", strings.Repeat("p", unpacked))
	n.Run("fs", "rm", "--skip-trash", "/tmp/probe")
	Eventually(t, "only the old replicas are left", func() bool { return slices.Equal(allReplicas(c.Nodes...), kept) })
	if out := n.Run("fs", "purge"); !strings.HasPrefix(out, "24 replicas") {
		t.Errorf("got %q, want three replicas each of eight blocks", out)
	}
	n.Run("fs", "purge", "--yes")
	Eventually(t, "they are purged", func() bool { return len(allReplicas(c.Nodes...)) == len(kept)-24 })
	files.verify(t, n)
}

func TestRestoreFromTheLastVoter(t *testing.T) {
	t.Parallel()
	c, files := Start(t, 3), ledgerOfFiles{}
	survivor := c.Other(c.Holder("coordinator"), c.Holder("namenode"))
	files.put(t, survivor, 100_000, func() {})
	survivor.Run("zk", "create", "/last", "write")
	wantZnode(t, survivor, "/last", "write")
	returning := c.Other(survivor)
	gone := c.Other(survivor, returning)
	WantRefusal(t, restore(t, survivor), "another bigc is using")
	Eventually(t, "the survivor has the whole log", func() bool { return sameApplied(c.Nodes) })
	for _, n := range c.Nodes {
		n.Kill()
	}
	WantRefusal(t, restore(t, c.Plan()), "no state to restore from")

	if r := restore(t, survivor); r.Status != 0 {
		t.Fatalf("got %+v", r)
	}
	survivor.Start()
	awaitVoters(t, survivor)
	wantZnode(t, survivor, "/last", "write")
	files.verify(t, survivor)
	survivor.Run("zk", "set", "/last", "word")

	// Between them the other two would have a quorum of the old cluster.
	returning.Start()
	gone.Start()
	wantZnode(t, returning, "/last", "word")
	awaitVoters(t, survivor, returning, gone)
	survivor.Kill()
	wantZnode(t, gone, "/last", "word")
	files.verify(t, gone)
}

func sameApplied(nodes []*Node) bool {
	first := metricLines(nodes[0], "bigc_raft_applied_index")
	return !slices.ContainsFunc(nodes, func(n *Node) bool { return !slices.Equal(metricLines(n, "bigc_raft_applied_index"), first) })
}

func metricLines(n *Node, name string) []string {
	return slices.DeleteFunc(strings.Split(n.Metrics(), "\n"), func(line string) bool { return !strings.HasPrefix(line, name) })
}
