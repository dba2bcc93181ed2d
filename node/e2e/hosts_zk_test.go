//go:build interop && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// bareCluster runs binary on n hosts with no service manager, so that a killed node stays down.
func (l *lan) bareCluster(n int, binary string) (hosts []*host) {
	join := ""
	for i := range n {
		h := l.add()
		h.run("ln -s " + binary + " /usr/local/bin/bigc")
		h.serve(join)
		if hosts = append(hosts, h); i == 0 {
			h.await("bigc token create --join >/run/token")
			join = fmt.Sprintf("BIGC_TOKEN=%s BIGC_JOIN=%s", h.run("cat /run/token"), h.addr)
		}
	}
	awaitWhole(l.t, hosts)
	return hosts
}

func (h *host) serve(settings string) {
	h.run(fmt.Sprintf("%s setsid bigc serve --dir /var/lib/bigc --bind %s >>/var/log/bigc.log 2>&1 & echo $! >/run/node.pid", settings, h.addr))
}

func (h *host) killNode() {
	h.run("pid=$(cat /run/node.pid); kill -9 $pid; while kill -0 $pid; do sleep 0.01; done")
}

func coordinatorOf(t *testing.T, hosts []*host) *host {
	return hostAt(hosts, awaitWhole(t, hosts).Roles.Coordinator)
}

func TestInteropHistoriesAreLinearizable(t *testing.T) {
	l := newLAN(t)
	hosts := l.bareCluster(5, Binary(t))
	h := recordHistory(t, hosts)
	h.awaitWrites(hosts)
	for round := range splits(hosts, hosts[0]) {
		s := splits(hosts, coordinatorOf(t, hosts))[round]
		l.cut(s.routes...)
		h.awaitWrites(s.served)
		l.cut()
		h.awaitWrites(hosts)
	}
	for _, killed := range []int{1, 2, 5} {
		leader := coordinatorOf(t, hosts)
		order := append([]*host{leader}, except(hosts, leader)...)
		for _, at := range order[:killed] {
			at.killNode()
		}
		h.awaitWrites(order[killed:])
		for _, at := range order[:killed] {
			at.serve("")
		}
		h.awaitWrites(hosts)
	}
	if result := h.check(); result != porcupine.Ok {
		t.Fatalf("the history is not linearizable: %s", result)
	}
}

// The bug is that sync returns at once, so a node that is cut off answers from what it has.
func TestInteropHistoriesShowAPlantedBug(t *testing.T) {
	l := newLAN(t)
	hosts := l.bareCluster(3, planted(t, "consensus/coordinator/tree.go",
		"func (t *Tree) Sync(ctx context.Context) error {", "func (t *Tree) Sync(context.Context) error { return nil }\n\nfunc (t *Tree) _(ctx context.Context) error {"))
	h := recordHistory(t, hosts)
	for _, follower := range except(hosts, coordinatorOf(t, hosts)) {
		h.awaitWrites(hosts)
		l.cut(apart([]*host{follower}, except(hosts, follower))...)
		h.awaitWrites(except(hosts, follower))
		time.Sleep(time.Second) // of reads from the follower, which is now behind
		l.cut()
	}
	if result := h.check(); result != porcupine.Illegal {
		t.Fatalf("the checker said %s", result)
	}
}

// planted builds bigc with one passage of one file replaced.
func planted(t *testing.T, file, right, wrong string) string {
	dir, file := TempDir(t), filepath.Join(Root(), file)
	source, err := os.ReadFile(file)
	if err != nil || strings.Count(string(source), right) != 1 {
		t.Fatalf("%s should have %q once (%v)", file, right, err)
	}
	flawed, overlay, binary := filepath.Join(dir, "flawed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "bigc")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{file: flawed}})
	Check(t, err)
	Check(t, os.WriteFile(overlay, replacements, 0o600))
	Check(t, os.WriteFile(flawed, []byte(strings.Replace(string(source), right, wrong, 1)), 0o600))
	build := exec.Command("go", "build", "-overlay", overlay, "-ldflags", "-s -w", "-o", binary)
	build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if r := Capture(t, build); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	return binary
}

// The holder's daemon has a session of its own, ignores SIGTERM, and keeps a file locked while it lives.
func TestInteropLockOutlivesItsNodeButNotItsHost(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	hosts := l.bareCluster(3, Binary(t))
	holder, file := coordinatorOf(t, hosts), filepath.Join(TempDir(t), "alive")
	others := except(hosts, holder)
	ended := make(chan Result, 1)
	go func() {
		ended <- holder.try(`bigc zk lock --name first --timeout 10s /lock -- sh -c 'trap "" TERM; (setsid flock ` + file + ` sleep 600 &); sleep 600'`)
	}()
	others[0].await("! flock -n " + file + " true")

	holder.killNode()
	others[0].await("bigc zk holder /lock")
	others[0].refuses("bigc zk lock --wait 13s /lock -- true", "gave up on /lock: first holds it")

	l.cut(apart([]*host{holder}, others)...)
	others[0].want("alone", "bigc zk lock /lock -- flock -n "+file+" echo alone")
	if r := <-ended; r.Status != 75 || !strings.Contains(r.Stderr, "lost /lock and stopped the command") {
		t.Errorf("the holder ended with %+v", r)
	}
}
