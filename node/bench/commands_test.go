//go:build bench

package bench

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"bigc/node/e2e"
)

// shellOn returns a function that times scripts, which run in one directory with n as their node.
func shellOn(t *testing.T, n *e2e.Node) func(script string) time.Duration {
	dir := e2e.TempDir(t)
	return func(script string) time.Duration {
		sh := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
		sh.Dir, sh.Env = dir, append(e2e.Environ(), "BIGC_ADDR="+n.Addr, "PATH="+filepath.Dir(e2e.Binary(t))+":"+os.Getenv("PATH"))
		began := time.Now()
		if r := e2e.Capture(t, sh); r.Status != 0 {
			t.Fatalf("%s: %s", script, r.Stderr)
		}
		return time.Since(began)
	}
}

// TestCommands times what users type, on three nodes, beside what the machine itself can do.
func TestCommands(t *testing.T) {
	timed := shellOn(t, e2e.Start(t, 3, "--lost-after=1m").Any())
	timed("head -c 1G /dev/urandom >large; bigc zk create /z; bigc fs put large /; sync")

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
		{"run --input --output -- wc -l, 1 GiB", "bigc run --input /large --output /lines -- wc -l", "bigc fs rm -r --skip-trash /lines", 3},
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
	fmt.Printf("%-52s %10d\n\n", "1 GiB cached, by sendfile over loopback", loopback(t).Milliseconds())
}

// loopback times the least that a read of a large file must do.
func loopback(t *testing.T) time.Duration {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	e2e.Check(t, err)
	defer l.Close()
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	e2e.Check(t, err)
	defer file.Close()
	_, err = io.CopyN(file, endless{}, largeFile)
	e2e.Check(t, errors.Join(err, file.Sync()))
	_, err = file.Seek(0, io.SeekStart)
	e2e.Check(t, err)

	began := time.Now()
	go func() {
		if conn, err := l.Accept(); err == nil {
			_, _ = io.Copy(conn, file) // by sendfile; the reader counts
			conn.Close()
		}
	}()
	conn, err := net.Dial("tcp", l.Addr().String())
	e2e.Check(t, err)
	defer conn.Close()
	var got counter
	if _, err := io.CopyBuffer(&got, io.LimitReader(conn, largeFile), make([]byte, 256<<10)); got != largeFile {
		t.Fatalf("%d bytes arrived: %v", got, err)
	}
	return time.Since(began)
}
