// Package apachehdfs runs Apache HDFS on loopback, for tests and benchmarks to
// compare bigc with. The Makefile fetches its jars and names the directory above
// them in JARS.
package apachehdfs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Config says how a cluster differs from Hadoop's defaults.
type Config struct {
	DataNodes int
	// Journals is how many JournalNodes sync each edit, beside the NameNode's own disk.
	Journals int
	// Settings are of the form key=value, and go to every daemon.
	Settings []string
}

// Cluster is one NameNode with its DataNodes, each a JVM of its own.
type Cluster struct {
	// RPC and HTTP are the NameNode's addresses, as host:port.
	RPC, HTTP string

	t        testing.TB
	dir      string
	settings []string
	daemons  []*exec.Cmd
}

const startWithin = 3 * time.Minute

// Start returns a cluster once all its DataNodes have registered. It stops when the test ends.
func Start(t testing.TB, config Config) *Cluster {
	t.Helper()
	subnet := fmt.Sprintf("127.%d.%d.", 1+rand.N(254), rand.N(256))
	c := &Cluster{RPC: subnet + "1:8020", HTTP: subnet + "1:9870", t: t, dir: t.TempDir()}
	t.Cleanup(c.Kill)
	c.furnish()
	// By default every daemon listens on all of the host's addresses.
	c.settings = append([]string{
		"fs.defaultFS=hdfs://" + c.RPC, "hadoop.tmp.dir=" + c.dir, "dfs.namenode.http-address=" + c.HTTP,
		"dfs.datanode.hostname=127.0.0.1", "dfs.datanode.address=127.0.0.1:0",
		"dfs.datanode.http.address=127.0.0.1:0", "dfs.datanode.ipc.address=127.0.0.1:0",
		"dfs.namenode.datanode.registration.ip-hostname-check=false",
	}, config.Settings...)

	var journals, edits []string
	for i := range config.Journals {
		host := fmt.Sprint(subnet, 2+i)
		journals = append(journals, host+":8485")
		c.launch("qjournal.server.JournalNode", "dfs.journalnode.rpc-address="+journals[i], "dfs.journalnode.enable.sync=false",
			"dfs.journalnode.http-address="+host+":8480", "dfs.journalnode.edits.dir="+filepath.Join(c.dir, "journal"+host))
	}
	for _, addr := range journals {
		c.await("a JournalNode listens", func() bool { return listens(addr) })
		edits = []string{fmt.Sprintf("dfs.namenode.edits.dir=qjournal://%s/edits", strings.Join(journals, ";"))}
	}
	if out, err := c.java("server.namenode.NameNode", edits, "-format", "-nonInteractive").CombinedOutput(); err != nil {
		t.Fatalf("format HDFS: %v\n%s", err, out)
	}
	c.launch("server.namenode.NameNode", edits...)
	for i := range config.DataNodes {
		c.launch("server.datanode.DataNode", "dfs.datanode.data.dir="+filepath.Join(c.dir, fmt.Sprint("data", i)))
	}
	c.await("the DataNodes have registered", func() bool { return c.ready(config.DataNodes) })
	return c
}

// Pids returns the ids of all the daemons.
func (c *Cluster) Pids() (pids []int) {
	for _, d := range c.daemons {
		pids = append(pids, d.Process.Pid)
	}
	return pids
}

// Kill ends every daemon.
func (c *Cluster) Kill() {
	for _, d := range c.daemons {
		_ = d.Process.Kill() // it may be dead already
		_ = d.Wait()
	}
	c.daemons = nil
}

// furnish puts on the class path what a distribution has beside its jars.
func (c *Cluster) furnish() {
	err := os.WriteFile(filepath.Join(c.dir, "log4j.properties"), []byte(warningsOnly), 0o600)
	for _, app := range []string{"hdfs", "datanode", "journal", "static"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(c.dir, "webapps", app), 0o700))
	}
	if err != nil {
		c.t.Fatal(err)
	}
}

// warningsOnly spares the daemons a line of log for every request.
const warningsOnly = `log4j.rootLogger=WARN,c
log4j.appender.c=org.apache.log4j.ConsoleAppender
log4j.appender.c.layout=org.apache.log4j.SimpleLayout
`

func (c *Cluster) java(class string, settings []string, args ...string) *exec.Cmd {
	jars := os.Getenv("JARS")
	if jars == "" {
		c.t.Fatal("JARS is not set: run this through make")
	}
	cmd := exec.Command("java", "-Xmx3g", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir="+c.dir,
		"-cp", c.dir+":"+filepath.Join(jars, "hadoop", "*"), "org.apache.hadoop.hdfs."+class)
	for _, s := range slices.Concat(c.settings, settings) {
		cmd.Args = append(cmd.Args, "-D", s)
	}
	cmd.Args = append(cmd.Args, args...)
	return cmd
}

func (c *Cluster) launch(class string, settings ...string) {
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		c.t.Fatal(err)
	}
	defer log.Close()
	cmd := c.java(class, settings)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.daemons = append(c.daemons, cmd)
}

func (c *Cluster) await(what string, ok func() bool) {
	for end := time.Now().Add(startWithin); !ok(); time.Sleep(200 * time.Millisecond) {
		if log, _ := os.ReadFile(filepath.Join(c.dir, "log")); time.Now().After(end) || bytes.Contains(log, []byte("Failed to start")) {
			c.t.Fatalf("gave up waiting until %s\n%s", what, log)
		}
	}
}

func listens(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

// ready reports whether the DataNodes can be written to, which is a heartbeat after they register.
func (c *Cluster) ready(dataNodes int) bool {
	resp, err := http.Get("http://" + c.HTTP + "/jmx?qry=Hadoop:service=NameNode,name=NameNodeInfo")
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	var info struct {
		Beans []struct{ LiveNodes, Safemode string }
	}
	var live map[string]struct{ Capacity int64 }
	if json.NewDecoder(resp.Body).Decode(&info) != nil || len(info.Beans) == 0 || json.Unmarshal([]byte(info.Beans[0].LiveNodes), &live) != nil {
		return false
	}
	for _, node := range live {
		if node.Capacity > 0 {
			dataNodes--
		}
	}
	return dataNodes == 0 && info.Beans[0].Safemode == ""
}
