package zookeeper

import (
	"bytes"
	"fmt"
	"runtime"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/znode"
)

// version is the ZooKeeper whose behaviour bigc follows. Clients parse it, and
// expect a build date in this form.
const version = "3.9.4-bigc, built on 01/01/1970 00:00 UTC"

// report is the answer to a four-letter word, which monitors send in place of a frame.
type report struct {
	bytes.Buffer
	coordinator.TreeStatus
	server *Server
	reader origin
	mode   string
	conns  []*conn
	all    traffic
}

// words are those that need a quorum. The ones that name znodes would get round their
// ACLs, so they are for superusers.
var words = map[string]struct {
	write     func(*report)
	superuser bool
}{
	"isro": {write: func(r *report) { r.printf("rw") }},
	"srvr": {write: func(r *report) { r.summary(false) }},
	"stat": {write: func(r *report) { r.summary(true) }},
	"cons": {write: func(r *report) { r.clients(true) }},
	"mntr": {write: (*report).metrics},
	"conf": {write: (*report).settings},
	"wchs": {write: (*report).watchSummary},
	"wchc": {(*report).watchesBySession, true},
	"wchp": {(*report).watchesByPath, true},
	"dump": {(*report).sessions, true},
}

func (s *Server) answerWord(word string, from origin, relayed bool) []byte {
	r := &report{TreeStatus: s.tree.Status(), server: s, reader: from, mode: "follower"}
	if relayed {
		r.mode = "observer" // so that a monitor of all nodes counts one leader
	} else if r.Leader {
		r.mode = "leader"
	}
	switch w, known := words[word]; {
	case word == "ruok":
		r.printf("imok")
	case word == "envi":
		r.printf("Environment:\nzookeeper.version=%s\nos.name=%s\nos.arch=%s\n", version, runtime.GOOS, runtime.GOARCH)
	case !known:
		r.printf("%q is not executed because it is not in the whitelist.\n", word)
	case w.superuser && !from.Caller.Super:
		r.printf("%s is not executed because it names znodes: send it as root or as the user that runs bigc.\n", word)
	case !r.Serving && word == "isro":
		r.printf("null")
	case !r.Serving:
		r.printf("This ZooKeeper instance is not currently serving requests\n")
	default:
		r.conns, r.all = s.survey()
		w.write(r)
	}
	return r.Bytes()
}

func (r *report) printf(format string, args ...any) { fmt.Fprintf(&r.Buffer, format, args...) }

func millis(d time.Duration) string { return fmt.Sprintf("%.4f", d.Seconds()*1000) }

func (r *report) summary(withClients bool) {
	r.printf("Zookeeper version: %s\n", version)
	if withClients {
		r.printf("Clients:\n")
		r.clients(false)
	}
	r.printf("Latency min/avg/max: %d/%s/%d\n", r.all.least.Milliseconds(), millis(r.all.mean()), r.all.most.Milliseconds())
	r.printf("Received: %d\nSent: %d\nConnections: %d\nOutstanding: %d\n", r.all.received(), r.all.sent, r.Connections, r.all.queued)
	r.printf("Zxid: %#x\nMode: %s\nNode count: %d\n", r.Zxid, r.mode, r.Nodes)
}

func (r *report) metrics() {
	metric := func(name string, value any) { r.printf("zk_%s\t%v\n", name, value) }
	metric("version", version)
	metric("server_state", r.mode)
	metric("uptime", clock().Milliseconds())
	metric("min_latency", r.all.least.Milliseconds())
	metric("avg_latency", millis(r.all.mean()))
	metric("max_latency", r.all.most.Milliseconds())
	metric("packets_received", r.all.received())
	metric("packets_sent", r.all.sent)
	metric("num_alive_connections", r.Connections)
	metric("outstanding_requests", r.all.queued)
	metric("znode_count", r.Nodes)
	metric("watch_count", r.Watches)
	metric("ephemerals_count", r.Ephemerals)
	metric("global_sessions", r.Sessions)
	metric("approximate_data_size", r.Census.Bytes)
	if r.mode != "leader" {
		return
	}
	// Monitors alert on these. Gossip's word that a voter is alive stands for its being in step.
	voters, alive := 0, 0
	for _, n := range r.server.transport.Book().Nodes() {
		if n.Voter && n.ID != r.server.transport.Self().ID {
			if voters++; n.Alive {
				alive++
			}
		}
	}
	metric("quorum_size", voters+1)
	metric("learners", alive)
	metric("synced_followers", alive)
}

func (r *report) settings() {
	self := r.server.transport.Self()
	r.printf("clientPort=%d\nsecureClientPort=-1\ntickTime=%d\n", self.Addr(Port).Port(), znode.MinTimeout.Milliseconds()/2)
	r.printf("maxClientCnxns=%d\nminSessionTimeout=%d\nmaxSessionTimeout=%d\nserverId=%d\n",
		r.server.perSource, znode.MinTimeout.Milliseconds(), znode.MaxTimeout.Milliseconds(), coordinator.ServerID(self.ID))
}

func (r *report) watchSummary() {
	r.printf("%d connections watching %d paths\nTotal watches:%d\n", r.Watchers, r.WatchedPaths, r.Watches)
}
