//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"bigc/node/e2e"
)

// TestSeaweedFS compares small files through bigc's commands with SeaweedFS's filer,
// which keeps three replicas and syncs none. The filer is given its cheapest client.
func TestSeaweedFS(t *testing.T) {
	const files = 30_000
	figures := table{title: fmt.Sprintf("4 KiB files, 3 replicas: the filer by HTTP with %d clients, bigc by `fs put -r` and `fs cat` of %d", *fileClients, files)}
	defer figures.print()
	t.Run("seaweedfs", func(t *testing.T) {
		l := fileLoad{t: t, step: *fileStep, report: func(string, string, float64) {}}
		for filer := startSeaweed(t); len(l.clients) < *fileClients; {
			l.clients = append(l.clients, filer)
		}
		l.dir = "/warm"
		l.smallFiles()
		l.dir, l.report = "/load", func(workload, _ string, value float64) { figures.add(workload, "seaweedfs", figure{"files/s", value}) }
		l.smallFiles()
	})
	t.Run("bigc", func(t *testing.T) {
		timed := shellOn(t, e2e.Start(t, 3, "--lost-after=1m").Any())
		timed(fmt.Sprintf("mkdir small; head -c %d /dev/urandom | split -b 4K -a 5 - small/; sync", files*smallFile))
		for _, w := range [][2]string{
			{"create 4 KiB", "bigc fs put -r small /"},
			{"read 4 KiB", fmt.Sprintf("test $(bigc fs cat '/small/*' | wc -c) = %d", files*smallFile)},
			{"get -r", "bigc fs get -r /small back"},
		} {
			figures.add(w[0], "bigc", figure{"files/s", files / timed(w[1]).Seconds()})
		}
	})
}

// startSeaweed runs a master, three volume servers and a filer on loopback.
func startSeaweed(t *testing.T) filerClient {
	weed, host := os.Getenv("WEED"), fmt.Sprintf("127.%d.%d.1", 1+rand.N(254), rand.N(256))
	if weed == "" {
		t.Fatal("WEED is not set: run this through make")
	}
	launch := func(role string, flags func(dir string) string) {
		dir := t.TempDir()
		cmd := exec.CommandContext(t.Context(), weed, append([]string{role, "-ip=" + host}, strings.Fields(flags(dir))...)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}
		e2e.Check(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	}
	master := " -master=" + host + ":9333"
	launch("master", func(dir string) string {
		return "-telemetry=false -peers=none -defaultReplication=002 -volumeSizeLimitMB=1024 -mdir=" + dir
	})
	for i := range 3 {
		launch("volume", func(dir string) string { return fmt.Sprintf("-port=%d -max=16 -dir=%s", 8080+i, dir) + master })
	}
	launch("filer", func(dir string) string { return "-localSocket=" + filepath.Join(dir, "socket") + master })
	filer := filerClient{addr: host + ":8888"}
	// Its first writes fail while it makes volumes and connections.
	e2e.Eventually(t, "SeaweedFS stores files", func() bool {
		var writes errgroup.Group
		for i := range 64 {
			writes.Go(func() error { return filer.write(fmt.Sprint("/probe", i), bytes.NewReader(noise[:smallFile])) })
		}
		return writes.Wait() == nil
	})
	return filer
}
