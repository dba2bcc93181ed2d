package e2e

import (
	"bufio"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/riywo/loginshell"

	"bigc/node/api"
)

func TestANodeThatCannotStartSaysWhatToDo(t *testing.T) {
	t.Parallel()
	c := Start(t, 1)
	running, free := c.Nodes[0], c.Plan()
	serve := func(dir string, flags ...string) Result {
		return Capture(t, Command(t, append([]string{"serve", "--dir", dir, "--bind", free.Addr}, flags...)...))
	}
	WantRefusal(t, free.Try("status"), "no bigc node is running", "bigc dev")
	WantRefusal(t, free.Try("fs", "ls", "/"), "no bigc node is running", "BIGC_ADDR")
	WantRefusal(t, serve(running.Dir), "another bigc is using", "--dir")
	WantRefusal(t, serve(free.Dir, "--rack", "a\nb"), "not a rack's name")
	WantRefusal(t, serve(free.Dir, "--trust", "10.0.0.0/8, 10.0.0.7"), `" 10.0.0.7"`, "/32")
	WantRefusal(t, free.Try("--addr", "http://localhost:7470", "status"), `"http://localhost:7470" is not an address`)
	WantRefusal(t, running.Try("token", "create", "--user=alice", "--ttl=0"), "above zero")
	WantRefusal(t, running.Try("token", "revoke", ""), "token ls")
	WantRefusal(t, running.Try("backup", "-"), "name a file")

	for _, port := range []string{"2181", "7472"} {
		l, err := net.Listen("tcp", free.Addr+":"+port)
		Check(t, err)
		WantRefusal(t, serve(free.Dir), "port "+port, "--port-offset")
		WantRefusal(t, Capture(t, Command(t, "dev", "--bind", free.Addr)), "port "+port, "--port-offset")
		l.Close()
	}
	if left, _ := os.ReadDir(free.Dir); len(left) > 0 {
		t.Errorf("the refusals left %v", left)
	}

	for content, want := range map[string]string{`{"name": "a package"}`: "not a bigc data directory", `{"format": 99}`: "newer bigc"} {
		dir := TempDir(t)
		Check(t, os.WriteFile(filepath.Join(dir, "node.json"), []byte(content), 0o644))
		WantRefusal(t, serve(dir), want)
		WantRefusal(t, Capture(t, Command(t, "dev", "--dir", dir, "--bind", free.Addr)), "empty or new directory")
		after, _ := os.ReadFile(filepath.Join(dir, "node.json"))
		if left, _ := os.ReadDir(dir); len(left) != 1 || string(after) != content {
			t.Errorf("the directory was changed: %v", left)
		}
	}

	foreign := strings.TrimSpace(Start(t, 1).Any().Run("token", "create", "--join"))
	running.Stop()
	WantRefusal(t, serve(running.Dir, "--join", free.Addr, "--token", foreign), "belongs to cluster", "empty directory")
}

func TestRootLeavesAnotherUsersDirectoryAlone(t *testing.T) {
	t.Parallel()
	asNobody, n := nobody(t), New(t).Plan()
	Check(t, os.Chmod(filepath.Dir(n.Dir), 0o777))
	prepare := []string{"serve", "--prepare", "--dir", n.Dir, "--bind", n.Addr}
	asNobody(n, prepare...)
	WantRefusal(t, n.Try("restore", "--dir", n.Dir), "belongs to another user")
	WantRefusal(t, n.Try(prepare...), "belongs to another user")
	if r := asNobody(n, prepare...); r.Status != 0 {
		t.Errorf("its owner can no longer use it: %+v", r)
	}
}

func TestTheAdvertisedAddressGoesWithTheBoundOne(t *testing.T) {
	t.Parallel()
	c := New(t)
	n, public, moved := c.Plan(), c.Plan().Addr, c.Plan().Addr
	for _, start := range []struct{ flags, want string }{
		{"--bind " + n.Addr + " --advertise " + public, public},
		{"", public},
		{"--bind " + n.Addr, public},
		{"--bind " + moved, moved},
	} {
		if got := n.Run(append([]string{"serve", "--prepare", "--dir", n.Dir}, strings.Fields(start.flags)...)...); got != start.want+":7470\n" {
			t.Errorf("with %q it is at %q, want %s", start.flags, got, start.want)
		}
	}
}

// dev runs `bigc dev` until it is ready, and returns what it said and how to stop it.
func dev(t *testing.T, tmp string, args ...string) (said string, stop func()) {
	t.Helper()
	cmd := Command(t, append([]string{"dev"}, args...)...)
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp)
	stderr, err := cmd.StderrPipe()
	Check(t, err)
	Check(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); !strings.Contains(said, "Ctrl-C"); said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("it ended after saying %q", said)
		}
	}
	return said, func() {
		Check(t, cmd.Process.Signal(os.Interrupt))
		Check(t, cmd.Wait())
	}
}

func TestDevDataIsTemporaryUnlessItHasADirectory(t *testing.T) {
	t.Parallel()
	n, tmp := New(t).Plan(), TempDir(t)
	said, stop := dev(t, tmp, "--bind", n.Addr)
	n.Run("zk", "create", "/gone")
	stop()
	if left, _ := os.ReadDir(tmp); !strings.Contains(said, "temporary") || len(left) > 0 {
		t.Errorf("it said %q, and left %v", said, left)
	}

	_, stop = dev(t, tmp, "--bind", n.Addr, "--dir", n.Dir, "--nodes=4")
	n.Run("zk", "create", "/kept", "in the directory")
	stop()
	WantRefusal(t, Capture(t, Command(t, "dev", "--dir", n.Dir, "--nodes=2")), "holds 4 nodes")
	_, stop = dev(t, tmp, "--bind", n.Addr, "--dir", n.Dir)
	defer stop()
	wantZnode(t, n, "/kept", "in the directory")
	if s := JSON[api.Status](t, n.Run("status", "--json")); s.Up() != 4 || len(voters(s)) != 3 || s.Nodes[2].Rack == s.Nodes[0].Rack {
		t.Errorf("got %+v", s)
	}
}

func TestCompletionKnowsTheCommands(t *testing.T) {
	t.Parallel()
	complete := Command(t)
	complete.Env = append(complete.Env, "COMP_LINE=bigc token cr")
	if got := Capture(t, complete).Stdout; got != "create\n" {
		t.Errorf("got %q", got)
	}
	// The lines depend on the login shell of whoever runs this.
	shell, _ := loginshell.Shell() // without one, the command must refuse
	switch r := Capture(t, Command(t, "completion")); filepath.Base(shell) {
	case "bash":
		wantResult(t, r, Result{Stdout: "complete -C " + Binary(t) + " bigc\n"})
	case "zsh", "fish":
		if r.Status != 0 || !strings.Contains(r.Stdout, Binary(t)) {
			t.Errorf("got %+v", r)
		}
	default:
		WantRefusal(t, r, "complete -C bigc bigc")
	}
}
