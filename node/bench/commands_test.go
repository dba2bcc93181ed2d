//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"bigc/node/e2e"
)

// TestCommands times what users type, on three nodes, beside what the machine itself can do.
func TestCommands(t *testing.T) {
	n, dir := e2e.Start(t, 3, "--lost-after=1m").Any(), e2e.TempDir(t)
	timed := func(script string) time.Duration {
		sh := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
		sh.Dir, sh.Env = dir, append(e2e.Environ(), "BIGC_ADDR="+n.Addr, "PATH="+filepath.Dir(e2e.Binary(t))+":"+os.Getenv("PATH"))
		began := time.Now()
		if r := e2e.Capture(t, sh); r.Status != 0 {
			t.Fatalf("%s: %s", script, r.Stderr)
		}
		return time.Since(began)
	}
	timed("head -c 1G /dev/urandom >large; mkdir small; head -c 8000K large | split -b 4K -a 4 - small/; bigc zk create /z; bigc fs put large /; sync")

	fmt.Printf("\n%-52s %10s\n", "commands on 3 nodes", "median ms")
	for _, c := range []struct {
		name, script, after string
		runs                int
	}{
		{"zk set", "bigc zk set /z data", "", 21},
		{"fs ls", "bigc fs ls /", "", 21},
		{"run -- true", "bigc run -- true", "", 21},
		// Neither deletes between runs: in a virtual machine, memory that was just freed
		// can be several times as fast as new, which would favour one of them.
		{"fs put, 1 GiB", "bigc fs put large /large$$", "", 3},
		{"  three synced copies by dd", "for i in 1 2 3; do dd if=large of=copy$$.$i bs=1M conv=fsync status=none & done; wait", "", 3},
		{"fs cat, 1 GiB", "bigc fs cat /large >/dev/null", "", 3},
		{"run --input --output -- wc -l, 1 GiB", "bigc run --input /large --output /lines -- wc -l", "bigc fs rm -r /lines", 3},
		{"fs put, 2,000 files of 4 KiB", "bigc fs put -f small/* /small/", "", 3},
		{"fs cat, the same", "bigc fs cat $(printf '/%s ' small/*) >/dev/null", "", 3},
		{"run --count 5000 -- true", "bigc run --count 5000 -- true", "", 3},
		{"  xargs -P2 -n1 true", "seq 5000 | xargs -P2 -n1 true", "", 3},
	} {
		var took []time.Duration
		for range c.runs {
			took = append(took, timed(c.script))
			timed(c.after)
		}
		slices.Sort(took)
		fmt.Printf("%-52s %10d\n", c.name, took[len(took)/2].Milliseconds())
	}
	fmt.Println()
}
