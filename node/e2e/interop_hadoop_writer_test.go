//go:build interop

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// writerAt is Java's client with its default settings, given one node's address.
func writerAt(t *testing.T, n *Node) *driver {
	uri := "hdfs://" + n.Addr + ":8020"
	d := unconfigured(t, uri).drive()
	d.run("connect", uri)
	return d
}

// inPipeline returns the nodes that the open file is being written through, in order.
func (d *driver) inPipeline(c *Cluster) (nodes []*Node) {
	for addr := range strings.FieldsSeq(d.run("pipeline")) {
		nodes = append(nodes, c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Addr == addr })])
	}
	return nodes
}

// awaitReplicated waits until every block has all its replicas.
func awaitReplicated(t *testing.T, n *Node) {
	t.Helper()
	type report struct {
		Missing, Corrupt int
		Short            int `json:"under_replicated"`
	}
	Eventually(t, "fsck is clean", func() bool {
		r := n.Try("fs", "fsck", "--json", "/")
		return r.Status == 0 && JSON[report](t, r.Stdout) == report{}
	})
}

func TestInteropJavaWriterOutlivesNodes(t *testing.T) {
	c := Start(t, 3)
	// A gateway holds no role and no block, so every node that does can be killed.
	door := c.Add("--gateway")
	c.WaitHealthy()
	d := writerAt(t, door)
	revive := func(n *Node) {
		n.Start()
		c.WaitHealthy()
		awaitReplicated(t, door)
	}

	d.do("create /namenode; write 1500000; hflush")
	victim := c.Holder("namenode")
	victim.Kill()
	d.want("write 2000000; hsync; write 7; close; verify /namenode", 3500007)
	revive(victim)

	for place := range 3 {
		path := fmt.Sprint("/pipeline", place)
		d.do("create " + path + "; write 300001; hflush; write 100000")
		victim = d.inPipeline(c)[place]
		victim.Kill()
		d.want("write 100000; hflush; verify "+path, 500001)
		d.want("write 2000000; close; verify "+path, 2500001)
		revive(victim)
	}

	// The first append comes before anyone has noticed that the node is down.
	d.do("create /append; write 1001; close")
	victim.Kill()
	d.want("append /append; write 1000; close; verify /append", 2001)
	Eventually(t, "the node is seen to be down", func() bool { return door.Status().Up() == 3 })
	d.want("append /append; write 1500000; hflush; write 9; close; verify /append", 1502010)
	for block := range strings.Lines(d.run("locate", "/namenode")) {
		if places := strings.Fields(block); places[len(places)-1] != "/"+victim.Rack+"/"+victim.Addr+":9866" && strings.Contains(block, victim.Addr) {
			t.Errorf("%s is down, and is not last in %s", victim.Addr, block)
		}
	}
	revive(victim)

	// Only what is on the nodes' disks can be read once each of them has been killed.
	d.do("create /flushed; write 1200345; hflush")
	for _, n := range c.Nodes[:3] {
		n.Kill()
		n.Start()
		c.WaitHealthy()
	}
	d.want("verify /flushed", 1200345)
	Eventually(t, "the lease is recovered", func() bool { return d.run("recover", "/flushed") == "true" })
	d.want("verify /flushed", 1200345)
	awaitReplicated(t, door)
}

func TestInteropJavaWriterGetsASpareNode(t *testing.T) {
	c := Start(t, 4)
	door := c.Nodes[0]
	d := writerAt(t, door)
	d.do("create /log; write 300001; hflush")
	victim := d.inPipeline(c)[1]
	victim.Kill()
	d.want("write 1000; hflush; verify /log", 301001)
	if now := d.inPipeline(c); len(now) != 3 || slices.Contains(now, victim) || now[0] != door {
		t.Errorf("after losing %s the pipeline is %s", victim.Addr, d.run("pipeline"))
	}
	d.want("write 1000; close; verify /log", 302001)
	d.shows("locate /log", "/r0/"+door.Addr+":9866 /")
}

func TestInteropJavaLeases(t *testing.T) {
	c := Start(t, 3)
	d, other := writerAt(t, c.Nodes[0]), writerAt(t, c.Nodes[1])

	d.do("create /loop; close")
	for range 100 {
		d.do("append /loop; write 700; close")
		other.do("append /loop; write 11; close")
	}
	d.want("verify /loop", 71100)

	// A call that comes again through another node has its first result.
	d.want("rename "+c.Nodes[0].Addr+" 1000000 /loop /moved", true)
	d.want("rename "+c.Nodes[2].Addr+" 1000000 /loop /moved", true)
	d.want("rename "+c.Nodes[2].Addr+" 1000001 /loop /moved", false)

	d.do("create /empty")
	other.want("verify /empty", 0)
	d.do("close; create /orphan; write 1100000; hflush; write 100")
	other.want("verify /orphan", 1100000)
	other.refuses("append /orphan", "AlreadyBeingCreatedException")
	Check(t, d.cmd.Process.Kill())
	Eventually(t, "the lease is recovered", func() bool { return other.run("recover", "/orphan") == "true" })
	other.want("dfs -stat %b /orphan", 1100000)
	other.want("append /orphan; write 5; close; verify /orphan", 1100005)
}

func TestInteropJavaFailsOverWithEnv(t *testing.T) {
	c := Start(t, 3)
	door := c.Holder("namenode")
	d := configured(t, door, "--nameservice", "old.example").drive()
	d.do("connect hdfs://old.example:8020; create /f; write 1500000; hflush")
	door.Kill()
	d.want("write 1500000; close; verify /f", 3000000)
	d.want("dfs -stat %b /f hdfs://old.example/f hdfs://bigc/f", "3000000 3000000 3000000")
}
