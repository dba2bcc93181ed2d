package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bigc/node/api"
)

func voters(s api.Status) (addrs []string) {
	for _, n := range s.Nodes {
		if n.Voter {
			addrs = append(addrs, n.Addr)
		}
	}
	return addrs
}

func TestGrowthFromOneVoterToThree(t *testing.T) {
	t.Parallel()
	c := Start(t, 2)
	if out := c.Nodes[1].Run("status"); !strings.Contains(out, "cannot take over") || len(voters(c.Any().Status())) != 1 {
		t.Errorf("with two nodes the status is:\n%s", out)
	}
	c.Add()
	c.WaitHealthy()
	s := JSON[api.Status](t, c.Nodes[2].Run("status", "--wait", "--nodes=3", "--json"))
	holders := []string{s.Roles.Coordinator, s.Roles.NameNode, s.Roles.RM}
	if slices.Sort(holders); !slices.Equal(holders, voters(s)) || len(holders) != 3 || len(s.Findings) > 0 {
		t.Errorf("want three voters with one role each, got %+v", s)
	}
	for _, n := range c.Nodes {
		if log := n.Log(); strings.Contains(log, "WARN") || strings.Contains(log, "ERROR") {
			t.Errorf("%s complained:\n%s", n.Addr, log)
		}
	}
}

// member returns what n knows of the node at addr, preferring one that is up.
func member(n *Node, addr string) (found api.Node) {
	for _, seen := range n.Status().Nodes {
		if seen.Addr == addr && !found.Alive {
			found = seen
		}
	}
	return found
}

// awaitVoters waits until the cluster is healthy and exactly these nodes vote.
func awaitVoters(t *testing.T, nodes ...*Node) {
	t.Helper()
	var want []string
	for _, n := range nodes {
		want = append(want, n.Addr)
	}
	slices.Sort(want)
	Eventually(t, "the voters are "+strings.Join(want, " "), func() bool {
		s := nodes[0].Status()
		return s.Healthy && slices.Equal(slices.Sorted(slices.Values(voters(s))), want) &&
			!slices.ContainsFunc(s.Nodes, func(n api.Node) bool { return n.Voter && !n.Alive })
	})
}

func wantZnode(t *testing.T, n *Node, path, want string) {
	t.Helper()
	if got := n.Run("zk", "get", path); got != want {
		t.Errorf("%s at %s holds %q, want %q", path, n.Addr, got, want)
	}
}

func TestDeadVotersAreReplacedAndRemovalShrinksTheQuorum(t *testing.T) {
	t.Parallel()
	c := Start(t, 6)
	c.Any().Run("zk", "create", "/kept", "through it all")
	perRack := map[string]int{}
	for _, n := range c.Any().Status().Nodes {
		if n.Voter {
			perRack[n.Rack]++
		}
	}
	if counts := []int{perRack["r0"], perRack["r1"], perRack["r2"]}; slices.Min(counts) != 1 || slices.Max(counts) != 2 || len(voters(c.Any().Status())) != 5 {
		t.Errorf("voters by rack are %v, want five spread over all", perRack)
	}

	dead := c.Holder("coordinator")
	dead.Kill()
	awaitVoters(t, c.Up()...)

	// Five registered nodes still have five voters. Four have three.
	c.Any().Run("node", "remove", dead.Addr)
	awaitVoters(t, c.Up()...)
	leaving := c.Holder("coordinator")
	c.Other(leaving).Run("node", "remove", leaving.Addr)
	dead.Launch()
	for _, n := range []*Node{leaving, dead} {
		if n.Wait() != 3 || !strings.Contains(n.Log(), "this node was removed") {
			t.Errorf("%s did not end for having been removed", n.Addr)
		}
	}
	if s := c.WaitHealthy(); len(s.Nodes) != 4 || len(voters(s)) != 3 {
		t.Errorf("got %+v, want four nodes and three voters", s)
	}
	wantZnode(t, c.Any(), "/kept", "through it all")
}

func TestARemovalThatWouldLoseTheQuorumOrDataIsRefused(t *testing.T) {
	t.Parallel()
	c := Start(t, 1)
	first := c.Nodes[0]
	WantRefusal(t, first.Try("node", "remove", first.Addr), "no live node can take over")
	WantRefusal(t, first.Try("node", "remove", "192.0.2.1"), "bigc node ls")
	second := c.Add()
	c.WaitHealthy()
	files := ledgerOfFiles{}
	only := files.put(t, second, 100, func() {}, "--replication=1")
	WantRefusal(t, first.Try("node", "remove", second.Addr), "--force")
	files.verify(t, first)
	first.Run("fs", "rm", only)

	first.Run("zk", "create", "/kept", "by the learner")
	second.Run("node", "remove", first.Addr)
	awaitVoters(t, second)
	wantZnode(t, second, "/kept", "by the learner")
}

func TestAVoterReturnsAtANewAddress(t *testing.T) {
	t.Parallel()
	c := Start(t, 3, "--lost-after=1m")
	moved := c.Nodes[1]
	id := member(moved, moved.Addr).ID

	copied := filepath.Join(TempDir(t), "copy")
	moved.Stop()
	Check(t, os.CopyFS(copied, os.DirFS(moved.Dir)))
	moved.Start()
	WantRefusal(t, Capture(t, Command(t, "serve", "--dir", copied, "--bind", moved.Addr+"1")), "is a copy", moved.Addr)

	moved.Kill()
	moved.Addr += "0"
	moved.Start()
	awaitVoters(t, c.Nodes...)
	if now := member(c.Nodes[0], moved.Addr); now.ID != id {
		t.Errorf("it came back as %+v, want the ID %s", now, id)
	}
	c.Nodes[0].Kill()
	moved.Run("zk", "create", "/its-vote-counts")
}

func TestAWipedVoterReturnsAsANewMember(t *testing.T) {
	t.Parallel()
	c := Start(t, 3)
	wiped := c.Nodes[2]
	wiped.Run("zk", "create", "/kept", "by the others")
	old := member(wiped, wiped.Addr).ID
	wiped.Kill()
	Check(t, os.RemoveAll(filepath.Join(wiped.Dir, "groups")))
	WantRefusal(t, Capture(t, Command(t, "serve", "--dir", wiped.Dir)), "is missing", "join as a new node")

	Check(t, os.RemoveAll(wiped.Dir))
	WantRefusal(t, Capture(t, Command(t, "serve", "--dir", wiped.Dir, "--bind", wiped.Addr, "--resume")), "no node to resume")
	wiped.Start()
	Eventually(t, "it votes under a new ID", func() bool {
		now := member(wiped, wiped.Addr)
		return now.Voter && now.ID != old
	})
	awaitVoters(t, c.Nodes...)
	WantRefusal(t, wiped.Try("node", "remove", wiped.Addr), "by its ID", old)
	wiped.Run("node", "remove", old)
	c.Nodes[0].Kill()
	wantZnode(t, wiped, "/kept", "by the others")
}

// As when a virtual machine is reverted. Its writes must not pass for retries of
// those that it made in the life that it has forgotten.
func TestANodeWithARolledBackDiskStillWrites(t *testing.T) {
	t.Parallel()
	door := Start(t, 1).Add("--gateway")
	path := filepath.Join(door.Dir, "node.json")
	label, err := os.ReadFile(path)
	Check(t, err)
	for _, dir := range []string{"/before", "/after"} {
		door.Kill()
		Check(t, os.WriteFile(path, label, 0o600))
		door.Start()
		door.Run("fs", "mkdir", dir)
		door.Run("fs", "ls", dir)
	}
}

func TestAGatewayStoresRunsAndVotesNothing(t *testing.T) {
	t.Parallel()
	c := Start(t, 2)
	gateway := c.Add("--gateway")
	s := c.WaitHealthy()
	files := ledgerOfFiles{}
	files.put(t, gateway, 1000, func() {})
	files.verify(t, gateway)
	ran := gateway.Run("run", "--count=8", "--", "sh", "-c", "echo $BIGC_ADDR")
	if len(voters(s)) != 1 || len(replicaFiles(gateway)) > 0 || strings.Contains(ran, gateway.Addr) || !member(gateway, gateway.Addr).Gateway {
		t.Errorf("tasks ran on %q, and the status is %+v", ran, s)
	}
}

func TestStatusAndDoctorWorkWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := Start(t, 3)
	last := c.Nodes[2]
	token := strings.TrimSpace(last.Run("token", "create", "--user=alice"))
	if d := JSON[api.Diagnosis](t, last.Try("doctor", "--json").Stdout); len(d.Nodes) != 3 || d.Nodes[0].DiskTotal == 0 || len(d.Nodes[0].Unreachable) > 0 {
		t.Errorf("got %+v", d)
	}
	wantHTTP(t, last, "/readyz", nil, 200, "ok")
	wantHTTP(t, c.Holder("namenode"), "/metrics", nil, 200, "bigc_blocks_missing 0")
	c.Nodes[0].Kill()
	c.Nodes[1].Kill()
	for _, command := range []string{"status", "doctor"} {
		Eventually(t, command+" names the cause", func() bool {
			return strings.Contains(withToken(t, last, token, command).Stdout, "only 1 of 3 voters are up")
		})
	}
	WantRefusal(t, last.Try("status", "--wait", "--timeout=1ms"), "gave up")
	wantHTTP(t, last, "/healthz", nil, 200, "ok")
	wantHTTP(t, last, "/readyz", nil, 503, "bigc status")
	wantHTTP(t, last, "/metrics", nil, 200, "bigc_voters_up 1")
}
