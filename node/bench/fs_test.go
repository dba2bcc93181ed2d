//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"bigc/node/e2e"
	"bigc/node/e2e/apachehdfs"
)

// fileServers are the addresses of a file system. Clients take them in turn.
type fileServers struct{ rpc, web []string }

// A client is given one address, as it is for HDFS. bigc's is most often not the NameNode's.
var through = flag.String("through", "other", "which of bigc's nodes clients call: the namenode, one other, or all")

var fileSystems = []struct {
	name  string
	warm  int // rounds of each workload before the one that counts
	start func(*testing.T) fileServers
}{
	// As durable as bigc: edits are synced on a quorum of three, and replicas on close.
	{"hdfs-synced", 2, func(t *testing.T) fileServers { return startHDFS(t, 3, "dfs.datanode.synconclose=true") }},
	// One disk has the edits, and replicas are not synced.
	{"hdfs-default", 2, func(t *testing.T) fileServers { return startHDFS(t, 0) }},
	{"bigc", 0, func(t *testing.T) (s fileServers) {
		c := e2e.Start(t, 3, "--lost-after=1m")
		nameNode := c.Holder("namenode")
		for _, n := range map[string][]*e2e.Node{"other": {c.Other(nameNode)}, "namenode": {nameNode}, "all": c.Nodes}[*through] {
			s.rpc, s.web = append(s.rpc, n.Addr+":8020"), append(s.web, n.Addr+":9870")
		}
		return s
	}},
}

func startHDFS(t *testing.T, journals int, settings ...string) fileServers {
	c := apachehdfs.Start(t, apachehdfs.Config{DataNodes: 3, Journals: journals, Settings: append(settings, "dfs.namenode.handler.count=32")})
	return fileServers{[]string{c.RPC}, []string{c.HTTP}}
}

// TestHDFS runs one system after the other, each through three interfaces. To run a
// part, name it: -run TestHDFS/bigc/java/small.
func TestHDFS(t *testing.T) {
	me, err := user.Current()
	e2e.Check(t, err)
	tables := map[string]*table{}
	for _, way := range [][2]string{{"go", "colinmarc/hdfs"}, {"java", "Hadoop's own client"}, {"web", "WebHDFS"}} {
		tables[way[0]] = &table{title: fmt.Sprintf("%s: 3 nodes, 3 replicas, %d clients", way[1], *fileClients)}
		defer tables[way[0]].print()
	}
	for _, system := range fileSystems {
		t.Run(system.name, func(t *testing.T) {
			s := system.start(t)
			reportTo := func(way string) func(string, string, float64) {
				return func(workload, unit string, value float64) {
					tables[way].add(workload, system.name, figure{unit, value})
				}
			}
			t.Run("go", func(t *testing.T) {
				loadFiles(t, system.warm, reportTo("go"), func(i int) fileClient {
					c, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{s.rpc[i%len(s.rpc)]}, User: me.Username})
					e2e.Check(t, err)
					t.Cleanup(func() { c.Close() })
					return goClient{c}
				})
			})
			t.Run("java", func(t *testing.T) { loadFilesFromJava(t, s.rpc, reportTo("java")) })
			t.Run("web", func(t *testing.T) {
				loadFiles(t, system.warm/2, reportTo("web"), func(i int) fileClient { return webClient{s.web[i%len(s.web)], me.Username} })
			})
		})
	}
}

func loadFiles(t *testing.T, warm int, report func(string, string, float64), dial func(i int) fileClient) {
	var clients []fileClient
	for i := range *fileClients {
		clients = append(clients, dial(i))
	}
	part := func(name string, run func(l fileLoad, counts bool)) {
		t.Run(name, func(t *testing.T) {
			for round := warm; round >= 0; round-- {
				l := fileLoad{t, clients, fmt.Sprint("/", t.Name(), round), *fileStep, report}
				if round > 0 {
					l.report = func(string, string, float64) {}
				}
				e2e.Check(t, clients[0].mkdir(l.dir))
				syscall.Sync() // or this round would pay for an earlier one's unsynced writes
				run(l, round == 0)
			}
		})
	}
	part("metadata", func(l fileLoad, _ bool) { l.metadata() })
	part("small", func(l fileLoad, _ bool) { l.smallFiles() })
	part("large", func(l fileLoad, counts bool) {
		if counts {
			l.largeFile(largeFile)
		} else {
			l.largeFile(largeFile / 16)
		}
	})
}

// loadFilesFromJava always warms up, as the client is a JVM too.
func loadFilesFromJava(t *testing.T, addrs []string, report func(string, string, float64)) {
	for _, part := range []string{"metadata", "small", "large"} {
		t.Run(part, func(t *testing.T) {
			syscall.Sync()
			r := e2e.Capture(t, exec.CommandContext(t.Context(), "java", "-Djava.net.preferIPv4Stack=true", "-cp", filepath.Join(os.Getenv("JARS"), "hdfs", "*"),
				filepath.Join(e2e.Root(), "testdata", "hdfs", "Load.java"),
				part, fmt.Sprint(*fileClients), fmt.Sprint(int64(*fileStep/time.Millisecond)), strings.Join(addrs, ",")))
			if r.Status != 0 {
				t.Fatal(r.Stderr)
			}
			for line := range strings.Lines(r.Stdout) {
				fields := strings.Split(strings.TrimSpace(line), "\t")
				value, err := strconv.ParseFloat(fields[2], 64)
				e2e.Check(t, err)
				report(fields[0], fields[1], value)
			}
		})
	}
}
