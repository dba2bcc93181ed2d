// Package e2e runs whole clusters of real bigc processes, each on its own 127.x
// address, and can kill, freeze and restart them. Its tests use only what a user has.
package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"bigc/node/api"
)

var (
	buildDir string
	build    = sync.OnceValues(func() (path string, err error) {
		if buildDir, err = publicTempDir(); err != nil {
			return "", err
		}
		path = filepath.Join(buildDir, "bigc")
		args := []string{"build", "-o", path}
		cmd := exec.Command("go")
		cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
		if os.Getenv("BIGC_TEST_RACE") != "" {
			args, cmd.Env = append(args, "-race"), os.Environ()
		}
		cmd.Args = append(cmd.Args, args...)
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build bigc: %w\n%s", err, out)
		}
		return path, nil
	})
)

// Main is the TestMain of a package that starts clusters.
func Main(m *testing.M) {
	m.Run()
	os.RemoveAll(buildDir)
}

// Root returns the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// Binary builds bigc once, where every user can run it. With BIGC_TEST_RACE set it
// has the race detector.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	Check(t, err)
	return path
}

// TempDir is a directory that other users can reach, unlike t.TempDir.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := publicTempDir()
	Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func publicTempDir() (string, error) {
	dir, err := os.MkdirTemp("", "bigc-test-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// Cluster is a set of nodes. They are killed when the test ends, and if it failed
// their logs are shown.
type Cluster struct {
	Nodes []*Node
	// Flags go to every `bigc serve`.
	Flags []string

	t      testing.TB
	dir    string
	subnet string
	token  string
}

// New returns a cluster with no nodes yet. Its nodes are lost after 3 s, unless flags say otherwise.
func New(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	Binary(t)
	return &Cluster{
		Flags: append([]string{"--lost-after=3s"}, flags...),
		t:     t, dir: TempDir(t), subnet: fmt.Sprintf("127.%d.%d.", 1+rand.N(254), rand.N(256)),
	}
}

// Start runs n nodes, over racks r0, r1 and r2 in turn, and waits until they are healthy.
func Start(t testing.TB, n int, flags ...string) *Cluster {
	t.Helper()
	c := New(t, flags...)
	for range n {
		c.Add()
	}
	c.WaitHealthy()
	return c
}

// Add starts one more node, which founds the cluster or joins it.
func (c *Cluster) Add(flags ...string) *Node {
	c.t.Helper()
	return c.Launch(c.Plan(flags...))
}

// Launch starts the node that was planned last, as Add does.
func (c *Cluster) Launch(n *Node) *Node {
	c.t.Helper()
	if len(c.Nodes) > 1 {
		member := c.Any()
		if c.token == "" {
			c.token = strings.TrimSpace(member.Run("token", "create", "--join"))
		}
		n.Flags, n.Env = append(n.Flags, "--join", member.Addr), []string{"BIGC_TOKEN=" + c.token}
	}
	n.Start()
	return n
}

// Plan gives one more node its address and directory, without starting it.
func (c *Cluster) Plan(flags ...string) *Node {
	i := len(c.Nodes)
	n := &Node{
		Addr: fmt.Sprint(c.subnet, i+1), Rack: fmt.Sprint("r", i%3), Dir: filepath.Join(c.dir, fmt.Sprint("node", i+1)),
		Flags: slices.Concat(c.Flags, flags), t: c.t,
	}
	c.Nodes = append(c.Nodes, n)
	c.t.Cleanup(n.finish)
	return n
}

// Up returns the nodes that are running and not frozen.
func (c *Cluster) Up() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() || n.frozen })
}

// Any returns a node that is up.
func (c *Cluster) Any() *Node {
	c.t.Helper()
	up := c.Up()
	if len(up) == 0 {
		c.t.Fatal("no node is up")
	}
	return up[0]
}

// WaitHealthy waits until every node that is up says that the cluster is healthy,
// and sees all the others that are.
func (c *Cluster) WaitHealthy() (status api.Status) {
	c.t.Helper()
	for _, n := range c.Up() {
		Eventually(c.t, n.Addr+" is healthy", func() bool {
			status = n.Status()
			return status.Healthy && !slices.ContainsFunc(c.Up(), func(other *Node) bool {
				return !slices.ContainsFunc(status.Nodes, func(seen api.Node) bool { return seen.Addr == other.Addr && seen.Alive })
			})
		})
	}
	return status
}

// Holder returns the node that is "coordinator", "namenode" or "rm", once there is one.
func (c *Cluster) Holder(role string) (holder *Node) {
	c.t.Helper()
	Eventually(c.t, "there is a "+role, func() bool {
		for _, seen := range c.Any().Status().Nodes {
			if i := slices.IndexFunc(c.Up(), func(n *Node) bool { return n.Addr == seen.Addr }); i >= 0 && slices.Contains(seen.Roles, role) {
				holder = c.Up()[i]
			}
		}
		return holder != nil
	})
	return holder
}

// Other returns a node that is up and is none of these.
func (c *Cluster) Other(not ...*Node) *Node {
	c.t.Helper()
	for _, n := range c.Up() {
		if !slices.Contains(not, n) {
			return n
		}
	}
	c.t.Fatal("no other node is up")
	return nil
}

// Eventually waits for a condition, and fails the test if a minute is not enough.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(time.Minute), 5*time.Millisecond; !ok(); pause = min(pause*3/2, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// JSON decodes a command's output.
func JSON[T any](t testing.TB, out string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(out), &v); err != nil {
		t.Fatalf("%v in %q", err, out)
	}
	return v
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
