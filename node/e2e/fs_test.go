package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/transfer"
	"bigc/node/api"
	"bigc/node/cli"
)

// ledgerOfFiles holds every file whose put was acknowledged.
type ledgerOfFiles map[string][]byte

func fileNoise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 20)}).Read(data)
	return data
}

// put stores a new file through n, and calls midway with two thirds of it sent.
func (l ledgerOfFiles) put(t *testing.T, n *Node, size int, midway func(), flags ...string) string {
	t.Helper()
	path, data := fmt.Sprint("/data/", len(l)), fileNoise(size+len(l))
	cmd := n.Command(slices.Concat([]string{"fs", "put"}, flags, []string{"-", path})...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	Check(t, errors.Join(err, cmd.Start()))
	_, errFirst := stdin.Write(data[:size/3*2])
	midway()
	_, errRest := stdin.Write(data[size/3*2:])
	if err := errors.Join(errFirst, errRest, stdin.Close(), cmd.Wait()); err != nil {
		t.Fatalf("put %s: %v: %s", path, err, &stderr)
	}
	l[path] = data
	return path
}

func (l ledgerOfFiles) verify(t *testing.T, n *Node) {
	t.Helper()
	for path, want := range l {
		if got := n.Run("fs", "cat", path); got != string(want) {
			t.Fatalf("%s at %s: %d bytes that are not the %d written", path, n.Addr, len(got), len(want))
		}
	}
}

func fsck(t *testing.T, n *Node) cli.FSHealth {
	t.Helper()
	return JSON[cli.FSHealth](t, n.Try("fs", "fsck", "--json", "/").Stdout)
}

func awaitCleanFsck(t *testing.T, n *Node) {
	t.Helper()
	Eventually(t, "fsck is clean", func() bool {
		h := fsck(t, n)
		return h.Missing+h.Corrupt+h.UnderReplicated+h.Misplaced == 0
	})
}

func replicaFiles(n *Node) []string {
	files, _ := filepath.Glob(n.Dir + "/blocks/??/*")
	return files
}

func TestFilesSurviveKills(t *testing.T) {
	t.Parallel()
	c, files := Start(t, 3), ledgerOfFiles{}
	for _, victim := range c.Nodes {
		door := c.Other(victim)
		files.put(t, door, 3<<20, func() {}, "--block-size", "1M")
		files.put(t, door, 18<<20, victim.Kill)
		files.put(t, door, 100, func() {})
		files.verify(t, door)
		victim.Start()
		c.WaitHealthy()
	}
	awaitCleanFsck(t, c.Any())
	files.put(t, c.Any(), 1<<20, func() {})
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		n.Start()
	}
	c.WaitHealthy()
	files.verify(t, c.Any())
	awaitCleanFsck(t, c.Any())
}

func TestFilesSurviveAFrozenNameNode(t *testing.T) {
	t.Parallel()
	c, files := Start(t, 3), ledgerOfFiles{}
	victim := c.Holder("namenode")
	door := c.Other(victim)
	files.put(t, door, 24<<20, victim.Freeze, "--block-size", "20M")
	files.verify(t, door)
	victim.Thaw()
	c.WaitHealthy()
	awaitCleanFsck(t, victim)
	files.verify(t, victim)
}

func TestFilesFollowTheNodes(t *testing.T) {
	t.Parallel()
	c, files := Start(t, 1), ledgerOfFiles{}
	first := c.Nodes[0]
	files.put(t, first, 3<<20, func() {}, "--block-size", "512K")
	for range 3 {
		c.Add()
	}
	c.WaitHealthy()
	awaitCleanFsck(t, first)
	single := files.put(t, first, 100, func() {}, "--replication", "1")
	WantRefusal(t, c.Other(first).Try("node", "remove", first.Addr), "1 of this node's blocks", "--force")

	first.Kill()
	door := c.Any()
	Eventually(t, "every block that can be has three replicas without the lost node", func() bool {
		h := fsck(t, door)
		return h.Missing == 1 && h.UnderReplicated == 0
	})
	WantRefusal(t, door.Try("fs", "fsck"), "data is missing")
	WantRefusal(t, door.Try("fs", "cat", single), "bigc fs fsck")

	first.Start()
	Eventually(t, "the surplus is deleted", func() bool {
		count := 0
		for _, n := range c.Nodes {
			count += len(replicaFiles(n))
		}
		return count == 6*3 // the single small block lies in a pack
	})
	files.verify(t, door)
}

func TestFileCommands(t *testing.T) {
	t.Parallel()
	n, dir := Start(t, 1).Any(), t.TempDir()
	const name = "50% +#中, é"
	local := filepath.Join(dir, name)
	Check(t, os.WriteFile(local, []byte("text"), 0o600))
	listed := func(args ...string) (paths []string) {
		for _, e := range JSON[[]api.FileInfo](t, n.Run(append([]string{"fs", "ls", "--json"}, args...)...)) {
			paths = append(paths, e.Path)
		}
		return paths
	}

	t.Run("as cp and mv", func(t *testing.T) {
		n.Run("fs", "put", local, "/a/b/file")
		n.Run("fs", "put", local, "/a")
		WantRefusal(t, n.Try("fs", "put", local, "/a/"), "already exists", "-f")
		n.Run("fs", "put", "-f", local, "/a/")
		n.Run("fs", "mv", "/a/"+name, "/a/b")
		if got, want := listed("-R", "/a"), []string{"/a/b", "/a/b/" + name, "/a/b/file"}; !slices.Equal(got, want) {
			t.Fatalf("listed %q, want %q", got, want)
		}
		WantRefusal(t, n.Try("fs", "get", "/a/b/"+name, dir), "already exists", "-f")
		n.Run("fs", "get", "/a/b/file", dir)
		if got, err := os.ReadFile(filepath.Join(dir, "file")); string(got) != "text" {
			t.Fatalf("got %q, %v", got, err)
		}
		WantRefusal(t, n.Try("fs", "rm", "/a"), "not empty", "-r")
		n.Run("fs", "rm", "-rf", "/a", "/absent")
		n.Run("fs", "mkdir", "/\x1b[2J")
		if out := n.Run("fs", "ls"); strings.Contains(out, "\x1b") || !strings.Contains(out, "drwxrwxrwt") {
			t.Fatalf("ls printed %q", out)
		}
	})

	t.Run("names that are not UTF-8", func(t *testing.T) {
		n.Run("fs", "put", local, "/odd/\uFFFD")
		for _, args := range [][]string{{"rm", "/odd/\xff"}, {"cat", "/odd/\xff"}, {"put", "-f", local, "/odd/\xff"}} {
			WantRefusal(t, n.Try(append([]string{"fs"}, args...)...), "UTF-8")
		}
		latin1 := filepath.Join(dir, "caf\xe9")
		n.Run("fs", "get", "/odd/\uFFFD", latin1)
		_, err := os.Stat(latin1)
		Check(t, err)
		n.Run("fs", "put", latin1, "/odd/cafe")
	})

	t.Run("a second user", func(t *testing.T) {
		as := func(user string, args ...string) Result {
			return n.Try(append([]string{"--as", user, "fs"}, args...)...)
		}
		n.Run("--as", "alice", "fs", "put", local, "mine")
		n.Run("--as", "alice", "fs", "put", local, "/tmp/mine")
		n.Run("--as", "bob", "fs", "cat", "/user/alice/mine")
		n.Run("--as", "alice", "fs", "chmod", "600", "mine")
		for _, args := range [][]string{
			{"cat", "/user/alice/mine"}, {"put", local, "/user/alice/"}, {"put", local, "/"}, {"rm", "/tmp/mine"},
			{"put", "-f", local, "/tmp/mine"}, {"chmod", "777", "/tmp/mine"}, {"chown", "bob", "/tmp/mine"},
		} {
			WantRefusal(t, as("bob", args...), "permission denied", "bob")
		}
		n.Run("fs", "chown", "bob", "/user/alice/mine")
		n.Run("--as", "bob", "fs", "cat", "/user/alice/mine")
	})

	t.Run("a cut or damaged upload", func(t *testing.T) {
		cmd := n.Command("fs", "put", "-", "/cut/file")
		stdin, err := cmd.StdinPipe()
		Check(t, errors.Join(err, cmd.Start()))
		_, err = stdin.Write(fileNoise(1 << 20))
		Check(t, err)
		unfinished := func() bool {
			return slices.ContainsFunc(replicaFiles(n), func(f string) bool { return strings.HasSuffix(f, ".writing") })
		}
		Eventually(t, "the upload has begun", unfinished)
		Check(t, cmd.Process.Signal(os.Interrupt))
		if cmd.Wait() == nil {
			t.Fatal("an interrupted put succeeded")
		}
		Eventually(t, "its replica is deleted", func() bool { return !unfinished() })

		for want, trailer := range map[fault.Kind]http.Header{fault.Invalid: nil, fault.Corrupt: {api.ChecksumTrailer: {"00000000"}}} {
			resp, err := n.Client().Stream(t.Context(), http.MethodPut, api.FSData, url.Values{"path": {"/cut/file"}}, strings.NewReader("x"), trailer)
			if err == nil {
				resp.Body.Close()
			}
			if !errors.Is(err, want) {
				t.Fatalf("with the trailer %v: %v", trailer, err)
			}
		}
		if got := listed("/cut"); len(got) > 0 {
			t.Fatalf("%q was left behind", got)
		}
	})

	t.Run("a damaged append", func(t *testing.T) {
		Check(t, n.Client().Append(t.Context(), "/appended", strings.NewReader("sound")))
		defer n.Run("fs", "rm", "/appended")
		// It pauses for longer than the node holds data back.
		body, feed := io.Pipe()
		go func() {
			_, _ = io.WriteString(feed, "\x00\x00\x00\x07crc!damaged")
			time.Sleep(200 * time.Millisecond)
			feed.Close()
		}()
		resp, err := n.Client().Stream(t.Context(), http.MethodPost, api.FSData, url.Values{"path": {"/appended"}}, body, http.Header{api.ChecksumTrailer: {"00000000"}})
		if err == nil {
			resp.Body.Close()
		}
		file, openErr := n.Client().Open(t.Context(), "/appended", 0, api.Rest)
		Check(t, openErr)
		defer file.Close()
		if got, _ := io.ReadAll(file); string(got) != "sound" || !errors.Is(err, fault.Corrupt) {
			t.Fatalf("the file has %q after %v", got, err)
		}
	})

	t.Run("an interrupt while the output is stalled", func(t *testing.T) {
		path := ledgerOfFiles{}.put(t, n, 2<<20, func() {})
		defer n.Run("fs", "rm", path)
		cmd := n.Command("fs", "cat", path)
		stdout, err := cmd.StdoutPipe()
		Check(t, errors.Join(err, cmd.Start()))
		_, err = stdout.Read(make([]byte, 1))
		Check(t, errors.Join(err, cmd.Process.Signal(syscall.SIGTERM)))
		if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
			t.Fatalf("cat ended with %v", err)
		}
	})

	t.Run("a read that fails midway", func(t *testing.T) {
		path := ledgerOfFiles{}.put(t, n, 2<<20, func() {}, "--block-size", "1M")
		defer n.Run("fs", "rm", path)
		last := JSON[cli.FSHealth](t, n.Run("fs", "fsck", "--json", path)).Files[0].Blocks[1].ID
		replica, _ := filepath.Glob(fmt.Sprint(n.Dir, "/blocks/*/", last, "_*"))
		Check(t, os.Remove(replica[0]))
		resp, err := http.Get("http://" + net.JoinHostPort(n.Addr, fmt.Sprint(api.Port)) + api.FSData + "?path=" + path)
		Check(t, err)
		defer resp.Body.Close()
		if got, err := io.ReadAll(resp.Body); err == nil {
			t.Fatalf("a plain HTTP client took %d bytes for the whole file", len(got))
		}
		WantRefusal(t, n.Try("fs", "get", path, dir), path, "block 1")
	})

	t.Run("the open port demands a token", func(t *testing.T) {
		links := transfer.NewLinks(func(context.Context, peer.ID, string) (net.Conn, error) {
			return net.Dial("tcp", net.JoinHostPort(n.Addr, fmt.Sprint(transfer.Port)))
		})
		id := fsck(t, n).Files[0].Blocks[0].ID
		_, err := links.Read(t.Context(), 0, transfer.ReadRequest{Block: id, Stamp: id, Length: 1})
		if !errors.Is(err, fault.Denied) {
			t.Fatalf("got %v", err)
		}
	})
}
