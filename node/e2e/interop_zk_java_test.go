//go:build interop

package e2e_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bigc/node/e2e"
)

// zkJava returns a JVM with the jars of testdata/NAME/pom.xml, tuned to start quickly.
func zkJava(t *testing.T, jars string, args ...string) *exec.Cmd {
	options := []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", filepath.Join(zkSetting(t, "JARS"), jars, "*")}
	cmd := exec.CommandContext(t.Context(), "java", append(options, args...)...)
	cmd.Dir = filepath.Join(e2e.Root(), "testdata", jars)
	return cmd
}

// zkDisplace takes every client's connection, by killing the coordinator and then each other node in turn.
func zkDisplace(c *e2e.Cluster) {
	first := c.Holder("coordinator")
	zkFailOver(c)
	for _, n := range c.Nodes {
		if n != first {
			n.Kill()
			n.Start()
			c.WaitHealthy()
		}
	}
}

func TestInteropCuratorRecipes(t *testing.T) {
	c := e2e.Start(t, 3)
	recipes := zkLaunch(t, zkJava(t, "curator", "Recipes.java", strings.Join(zkAddrs(c.Nodes...), ",")))
	recipes.expect("before")
	zkFailOver(c)
	recipes.say("")
	recipes.expect("between")
	zkDisplace(c)
	recipes.say("")
	recipes.expect("after")
	recipes.say("")
	recipes.expect("handed over")

	rivals := []*zkProgram{
		zkLaunch(t, c.Any().Command("zk", "lock", "/mutex", "--", "sh", "-c", "echo held; read line")),
		zkLaunch(t, c.Any().Command("zk", "elect", "--name", "cli", "/latch", "--", "sh", "-c", "echo held; read line")),
	}
	for _, rival := range rivals {
		rival.awaitLog("waiting for")
	}
	recipes.say("")
	recipes.expect("released")
	for _, rival := range rivals {
		rival.expect("held")
	}
	recipes.say("")
	recipes.expect("excluded")
	for _, rival := range rivals {
		rival.say("")
		rival.expectStatus(0)
	}
	recipes.say("")
	recipes.expect("done")
}

func TestInteropZkCli(t *testing.T) {
	c := e2e.Start(t, 3)
	cmd := zkJava(t, "curator", "org.apache.zookeeper.ZooKeeperMain", "-server", strings.Join(zkAddrs(c.Nodes...), ","))
	cmd.Stderr = io.Discard // any writer has it join stdout
	shell := zkLaunch(t, cmd)
	awaitLine := func(part string) {
		t.Helper()
		for line := ""; !strings.Contains(line, part); {
			line = shell.next()
		}
	}
	converse := func(script string) {
		t.Helper()
		for line := range strings.Lines(strings.TrimSpace(script)) {
			command, answer, _ := strings.Cut(strings.TrimSpace(line), " => ")
			if shell.say(command); answer != "" {
				awaitLine(answer)
			}
		}
	}
	converse(`
		create /app one => Created /app
		create /app two => Node already exists: /app
		create -s /app/job- => Created /app/job-0000000000
		create -e /app/alive => Created /app/alive
		create -c /app/box => Created /app/box
		create -t 600000 /app/lease => Created /app/lease
		ls /app => [alive, box, job-0000000000, lease]
		ls -R /app => /app/lease
		getAllChildrenNumber /app => 4
		getEphemerals /app => [/app/alive]
		set -v 7 /app x => version No is not valid
		set -s -v 0 /app x => dataVersion = 1
		stat /app => numChildren = 4
		addauth digest ann:secret
		whoami => digest: ann
		create /app/private s auth::cdrwa => Created /app/private
		getAcl /app/private => 'digest,'ann:
		setAcl /app/job-0000000000 world:anyone:w
		get /app/job-0000000000 => Insufficient permission
		delete /app/job-0000000000
		addWatch -m PERSISTENT_RECURSIVE /app/box
		get -w /app => x
		sync /app => Sync is OK`)

	// zkCli exits if a command meets a lost connection, so it must be seen to be back first.
	zkDisplace(c)
	e2e.Eventually(t, "zkCli has set its watches again", func() bool {
		return slices.ContainsFunc(c.Nodes, func(n *e2e.Node) bool { return zkMetrics(t, n)["zk_watch_count"] == 2 })
	})
	c.Any().Run("zk", "set", "/app", "changed")
	awaitLine("type:NodeDataChanged path:/app")
	c.Any().Run("zk", "create", "/app/box/item")
	awaitLine("type:NodeCreated path:/app/box/item")
	converse(`
		getEphemerals /app => [/app/alive]
		getAcl /app/private => : cdrwa
		removewatches /app/box -a => WatchRemoved
		deleteall /app
		ls /app => Node does not exist: /app`)
}

func TestInteropKafka(t *testing.T) {
	c := e2e.Start(t, 3)
	// By default a broker listens on every address.
	listener, dir := c.Nodes[0].Addr+":9092", t.TempDir()
	settings := filepath.Join(dir, "server.properties")
	e2e.Check(t, os.WriteFile(settings, fmt.Appendf(nil, `
		broker.id=1
		listeners=PLAINTEXT://%s
		log.dirs=%s/logs
		zookeeper.connect=%s/kafka
		zookeeper.session.timeout.ms=40000
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=3
		group.initial.rebalance.delay.ms=0
		log.cleaner.enable=false
	`, listener, dir, strings.Join(zkAddrs(c.Nodes...), ",")), 0o600))
	broker := zkLaunch(t, zkJava(t, "kafka", "kafka.Kafka", settings))
	broker.awaitLog("[KafkaServer id=1] started")
	registration := c.Any().Run("zk", "get", "--json", "/kafka/brokers/ids/1")

	client := zkLaunch(t, zkJava(t, "kafka", "RoundTrip.java", listener))
	client.say("orders")
	client.expect("orders 1000")
	zkDisplace(c)
	client.say("orders refunds")
	client.expect("orders 2000", "refunds 1000")

	if topics := c.Any().Run("zk", "ls", "/kafka/brokers/topics"); topics != "__consumer_offsets\norders\nrefunds\n" {
		t.Errorf("the tree has the topics %q", topics)
	}
	if now := c.Any().Run("zk", "get", "--json", "/kafka/brokers/ids/1"); now != registration {
		t.Errorf("the broker's registration went from %s to %s", registration, now)
	}
}
