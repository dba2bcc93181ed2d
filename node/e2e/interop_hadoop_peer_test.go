//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bigc/node/e2e/apachehdfs"
)

func TestLongHadoopContractsOnHDFS(t *testing.T) {
	peer := apachehdfs.Start(t, apachehdfs.Config{DataNodes: 3, Settings: []string{"dfs.namenode.fs-limits.min-block-size=0"}})
	unconfigured(t, "hdfs://"+peer.RPC).contracts().want(t, contractsPassed, failOnHDFS...)
}

func TestInteropDistCpWithHDFS(t *testing.T) {
	old := "hdfs://" + apachehdfs.Start(t, apachehdfs.Config{DataNodes: 1}).RPC
	n := Start(t, 3).Any()
	h, tree := configured(t, n), oddTree(t)
	d := h.drive()
	// The job's counters say what the comparison of checksums has found.
	distcp := func(from, to string, counters ...string) {
		t.Helper()
		r := d.try("distcp", "-Dhadoop.tmp.dir="+h.dir, "-Dmapreduce.jobtracker.staging.root.dir="+h.dir,
			"-Dmapreduce.client.completion.pollinterval=50", "-Dmapreduce.client.progressmonitor.pollinterval=50",
			"-update", "-pbugpt", from, to)
		if r.Status != 0 || slices.ContainsFunc(counters, func(c string) bool { return !strings.Contains(r.Stdout, c+"\n") }) {
			t.Fatalf("distcp from %s to %s gave %+v, want %q", from, to, r, counters)
		}
	}
	sameChecksums := func(a, b string) {
		t.Helper()
		for _, mode := range []string{"MD5MD5CRC", "COMPOSITE_CRC"} {
			sums := func(dir string) string {
				lines := strings.Split(strings.ReplaceAll(d.do("dfs -Ddfs.checksum.combine.mode="+mode+" -Dfs.hdfs.impl.disable.cache=true -checksum "+dir+"/*"), dir, ""), "\n")
				slices.Sort(lines)
				return strings.Join(lines, "\n")
			}
			if x, y := sums(a), sums(b); x != y || strings.Count(x, "CRC32C") < len(oddNames)-1 {
				t.Errorf("%s has the checksums\n%s\nand %s\n%s", a, x, b, y)
			}
		}
	}
	put := func(to string) {
		d.do("dfs -Ddfs.blocksize=1m -Ddfs.replication=1 -Dfs.hdfs.impl.disable.cache=true -put -f " + to)
	}

	put(tree + " " + old + "/data")
	distcp(old+"/data", "/data", "Files Copied=6")
	wantTree(t, n, tree, "/data")
	sameChecksums(old+"/data", "hdfs://bigc/data")
	distcp(old+"/data", "/data", "Files Skipped=6")
	distcp("/data", old+"/back", "Files Copied=6")
	sameChecksums(old+"/back", "hdfs://bigc/data")

	// Only its checksum tells this file from what it was.
	changed := filepath.Join(tree, "a+b")
	data, err := os.ReadFile(changed)
	Check(t, err)
	data[len(data)/2]++
	Check(t, os.WriteFile(changed, data, 0o644))
	put(changed + " /data")
	distcp("/data", old+"/back", "Files Copied=1", "Files Skipped=5")
	d.do("dfs -get " + old + "/back back")
	wantSameTrees(t, tree, filepath.Join(h.dir, "back"))
}
