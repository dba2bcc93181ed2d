package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists every package from the top down. A package may import only those
// after it, so imports run main → tui → node → sched → fs → consensus, and within
// each part from adapter to role to core.
var layers = strings.Fields(`
	bigc
	tui
	node/bench node/e2e node/e2e/apachezk node/e2e/apachehdfs node/cli node/leash node node/front node/api
	sched/rm sched/nodemanager sched/keeper sched/joblog sched/frame sched/job sched/split sched/task sched/allocator
	fs/webhdfs fs/hdfs fs/hadooprpc fs/fstest fs/client fs/namenode fs/datanode fs/blockstore fs/transfer fs/proto fs/placement fs/namespace
	consensus/zookeeper consensus/coordinator consensus/gossip consensus/group/grouptest consensus/group
	consensus/znode consensus/sasl consensus/peer consensus/trust consensus/state/statetest consensus/state consensus/fault`)

// cores are replayed on every replica, so they may not reach for anything that differs
// between hosts.
var cores = strings.Fields("consensus/znode fs/namespace fs/placement sched/allocator sched/job")

var impure = strings.Fields("os net net/http os/exec syscall crypto/rand log/slog bigc/consensus/group")

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], "bigc/")
		level := slices.Index(layers, pkg)
		if level < 0 {
			t.Errorf("%s has no place in the layers: give it one", pkg)
			continue
		}
		for _, path := range fields[1:] {
			imported, ours := strings.CutPrefix(path, "bigc/")
			switch {
			case ours && slices.Contains(layers[:level], imported):
				t.Errorf("%s imports %s, which lies above it", pkg, imported)
			case ours && pkg == "tui" && imported != "node/api":
				t.Errorf("tui imports %s: it must work from outside the cluster, through node/api alone", imported)
			case slices.Contains(cores, pkg) && slices.Contains(impure, path):
				t.Errorf("%s is a pure core and imports %s: pass in what it needs", pkg, path)
			}
		}
	}
}
