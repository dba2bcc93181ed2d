package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/api"
	"bigc/node/e2e"
)

var zkOpen = zk.WorldACL(zk.PermAll)

type zkQuiet struct{}

func (zkQuiet) Printf(string, ...any) {}

func zkAddrs(nodes ...*e2e.Node) (addrs []string) {
	for _, n := range nodes {
		addrs = append(addrs, n.Addr+":2181")
	}
	return addrs
}

// zkConnect returns a go-zookeeper client that has a session at one of nodes.
func zkConnect(t *testing.T, timeout time.Duration, nodes ...*e2e.Node) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect(zkAddrs(nodes...), timeout, zk.WithLogger(zkQuiet{}))
	e2e.Check(t, err)
	t.Cleanup(conn.Close)
	zkAwaitSession(t, conn)
	return conn
}

func zkAwaitSession(t *testing.T, conn *zk.Conn) {
	t.Helper()
	e2e.Eventually(t, "the client is served", func() bool {
		_, err := conn.Sync("/")
		return err == nil
	})
}

func TestZKCommands(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 1)
	n := c.Add("--gateway")
	want := func(out string, args ...string) {
		t.Helper()
		if got := n.Run(append([]string{"zk"}, args...)...); got != out {
			t.Fatalf("zk %q printed %q, want %q", args, got, out)
		}
	}
	piped := func(stdin string, args ...string) e2e.Result {
		cmd := n.Command(args...)
		cmd.Stdin = strings.NewReader(stdin)
		return e2e.Capture(t, cmd)
	}

	want("zookeeper\n", "ls")
	want("/app/é/config\n", "create", "-p", "/app/é/config", "not UTF-8: \xff\x1b[0m")
	want("not UTF-8: \xff\x1b[0m", "get", "/app/é/config")
	want("/app/job-0000000001\n", "create", "-s", "/app/job-")
	want("job-0000000001\né\n", "ls", "/app")
	want("[]\n", "ls", "--json", "/app/job-0000000001")
	want("", "set", "--if-version", "0", "/app", "--", "-5")
	want("-5", "get", "/app")

	binary := strings.Repeat("\x00\xff\r\n\t", 200_000)
	if r := piped(binary, "zk", "set", "/app", "-"); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	want(binary, "get", "/app")
	got := e2e.JSON[api.Znode](t, n.Run("zk", "get", "--json", "/app"))
	if string(got.Data) != binary || got.Stat.Version != 2 || got.Stat.NumChildren != 2 || time.Since(got.Stat.Mtime).Abs() > time.Hour {
		t.Fatalf("get --json gave %d bytes and %+v", len(got.Data), got.Stat)
	}

	// A ZooKeeper client sees the same tree, here through the gateway's relay.
	client := zkConnect(t, 30*time.Second, n)
	if data, _, err := client.Get("/app"); string(data) != binary {
		t.Fatalf("a client read %d bytes, %v", len(data), err)
	}
	_, err := client.Create("/app/secret", []byte("s"), zk.FlagEphemeral, zk.DigestACL(zk.PermAll, "ann", "lost"))
	e2e.Check(t, err)
	want("s", "get", "/app/secret")

	e2e.WantRefusal(t, piped(binary+binary, "zk", "set", "/app", "-"), "at most 1023 KiB", "in a file")
	for hint, args := range map[string][]string{
		"add -p":                 {"create", "/a/b"},
		"bigc zk set":            {"create", "-p", "/app"},
		"add -r":                 {"rm", "/app"},
		"not both":               {"rm", "-r", "--if-version", "2", "/app"},
		"read it again":          {"set", "--if-version", "0", "/app", "x"},
		"bigc zk ls":             {"get", "/missing"},
		"start it with /":        {"get", "app"},
		"final /":                {"rm", "-r", "/app/"},
		"control characters":     {"create", "/\x1b[31m"},
		"parent is ephemeral":    {"create", "-p", "/app/secret/a/b"},
		"belongs to the cluster": {"create", "-p", "/bigc/a"},
		"a znode of your own":    {"rm", "-r", "/"},
		"ACL forbids":            {"get", "--as", "nobody", "/app/secret"},
	} {
		e2e.WantRefusal(t, n.Try(append([]string{"zk"}, args...)...), hint)
	}
	want(binary, "get", "/app")

	want("", "rm", "/app/job-0000000001")
	want("", "rm", "-r", "/app")
	want("zookeeper\n", "ls", "/")
}

func TestZKAcknowledgedWritesSurviveKills(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 3)
	holder := zkConnect(t, 40*time.Second, c.Nodes...)
	_, err := holder.Create("/held", nil, zk.FlagEphemeral, zkOpen)
	e2e.Check(t, err)
	session := holder.SessionID()

	var acknowledged sync.Map
	var count atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	finish := func() {
		stop.Store(true)
		writers.Wait()
	}
	defer finish()
	for i := range 3 {
		conn := zkConnect(t, 40*time.Second, c.Nodes...)
		writers.Go(func() {
			for n := 0; !stop.Load(); n++ {
				data := fmt.Sprintf("\x00%d\xff%d", i, n)
				if path, err := conn.Create("/w-", []byte(data), zk.FlagSequence, zkOpen); err == nil {
					if _, twice := acknowledged.Swap(path, data); twice {
						t.Errorf("%s was created twice", path)
					}
					count.Add(1)
				}
			}
		})
	}
	progress := func() {
		goal := count.Load() + 50
		e2e.Eventually(t, "writes go on", func() bool { return count.Load() >= goal })
	}

	progress()
	coordinator := c.Holder("coordinator")
	coordinator.Kill()
	progress()
	coordinator.Start()
	progress()
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		n.Start()
	}
	progress()
	finish()

	reader := zkConnect(t, 40*time.Second, coordinator)
	for path, want := range acknowledged.Range {
		if data, _, err := reader.Get(path.(string)); string(data) != want {
			t.Fatalf("%s holds %q (%v), want %q", path, data, err, want)
		}
	}
	zkAwaitSession(t, holder)
	if _, stat, err := holder.Get("/held"); err != nil || stat.EphemeralOwner != session || holder.SessionID() != session {
		t.Fatalf("session %d became %d, and its znode %+v, %v", session, holder.SessionID(), stat, err)
	}
}

// A frozen node keeps its connections open, so nothing but timeouts can move its clients.
func TestZKSessionAndWatchLeaveAFrozenNode(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 3)
	client := zkConnect(t, 12*time.Second, c.Nodes...)
	_, err := client.Create("/held", nil, zk.FlagEphemeral, zkOpen)
	e2e.Check(t, err)
	_, _, changed, err := client.GetW("/held")
	e2e.Check(t, err)

	frozen := c.Nodes[slices.Index(zkAddrs(c.Nodes...), client.Server())]
	frozen.Freeze()
	c.Any().Run("zk", "set", "/held", "while away")
	select {
	case e := <-changed:
		if e.Type != zk.EventNodeDataChanged {
			t.Fatalf("the watch ended with %+v", e)
		}
	case <-time.After(time.Minute):
		t.Fatal("the watch never fired")
	}
	frozen.Thaw()
	zkAwaitSession(t, zkConnect(t, 12*time.Second, frozen))
	if data, stat, err := client.Get("/held"); string(data) != "while away" || stat.EphemeralOwner != client.SessionID() {
		t.Fatalf("read %q, %+v, %v", data, stat, err)
	}
}
