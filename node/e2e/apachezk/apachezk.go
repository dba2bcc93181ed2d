// Package apachezk runs Apache ZooKeeper on loopback, for tests and benchmarks to
// compare bigc with. The Makefile fetches its jars and names the directory above them in
// JARS.
package apachezk

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/consensus/group/grouptest"
)

// Server is one process of an ensemble.
type Server struct {
	Addr string

	t    testing.TB
	args []string
	java *exec.Cmd
}

// Start returns an ensemble of n servers once all serve. It stops when the test
// ends. Every write is synced. Its settings are the defaults, but that any number
// of clients may come from one address, and what the JVM's options change.
func Start(t testing.TB, n int, options ...string) []*Server {
	t.Helper()
	jars := os.Getenv("JARS")
	if jars == "" {
		t.Fatal("JARS is not set: run this through make")
	}
	subnet := fmt.Sprintf("127.%d.%d.", 1+rand.N(254), rand.N(256))
	var common strings.Builder
	common.WriteString("tickTime=2000\ninitLimit=10\nsyncLimit=5\nadmin.enableServer=false\n4lw.commands.whitelist=isro,srvr,envi,ruok\nclientPort=2181\n")
	common.WriteString("maxClientCnxns=0\nclientPortListenBacklog=4096\n")
	for id := 1; id <= n && n > 1; id++ {
		fmt.Fprintf(&common, "server.%d=%s%[1]d:2888:3888\n", id, subnet)
	}
	var servers []*Server
	for id := 1; id <= n; id++ {
		dir, host := t.TempDir(), fmt.Sprint(subnet, id)
		for name, content := range map[string]string{
			"myid":    fmt.Sprint(id),
			"zoo.cfg": fmt.Sprintf("%sdataDir=%s\nclientPortAddress=%s\n", common.String(), dir, host),
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		// The heap is the one that zkServer.sh gives.
		s := &Server{Addr: host + ":2181", t: t, args: slices.Concat([]string{"-Xmx1000m"}, options, []string{
			"-cp", filepath.Join(jars, "zookeeper", "*"), "org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(dir, "zoo.cfg"),
		})}
		s.Launch()
		t.Cleanup(s.Kill)
		servers = append(servers, s)
	}
	for _, s := range servers {
		grouptest.Eventually(t, "Apache ZooKeeper serves at "+s.Addr, func() bool { return serves(s.Addr) })
	}
	return servers
}

// Launch runs the server without waiting for it.
func (s *Server) Launch() {
	s.java = exec.Command("java", s.args...)
	if err := s.java.Start(); err != nil {
		s.t.Fatal(err)
	}
}

// Kill is kill -9.
func (s *Server) Kill() {
	_ = s.java.Process.Kill() // it may be dead already
	_ = s.java.Wait()
}

// Pid returns the process's id.
func (s *Server) Pid() int { return s.java.Process.Pid }

func serves(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "isro")
	answer, _ := io.ReadAll(conn)
	return string(answer) == "rw"
}
