package zookeeper

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// version is the ZooKeeper whose behaviour bigc follows. Clients parse it, and
// expect a build date in this form.
const version = "3.9.4-bigc, built on 01/01/1970 00:00 UTC"

// answerWord answers a four-letter word, which monitors send in place of a frame.
func (s *Server) answerWord(word string, relayed bool) string {
	status := s.tree.Status()
	mode := "follower"
	if relayed {
		mode = "observer" // so that a monitor of all nodes counts one leader
	} else if status.Leader {
		mode = "leader"
	}
	least, mean, most := s.latency.millis()
	switch {
	case word == "ruok":
		return "imok"
	case word == "envi":
		return fmt.Sprintf("Environment:\nzookeeper.version=%s\nos.name=%s\nos.arch=%s\n", version, runtime.GOOS, runtime.GOARCH)
	case word != "isro" && word != "srvr" && word != "mntr":
		return fmt.Sprintf("%q is not executed because it is not in the whitelist.\n", word)
	case !status.Serving && word == "isro":
		return "null"
	case !status.Serving:
		return "This ZooKeeper instance is not currently serving requests\n"
	case word == "isro":
		return "rw"
	case word == "srvr":
		return fmt.Sprintf("Zookeeper version: %s\nLatency min/avg/max: %d/%.4f/%d\n"+
			"Received: %d\nSent: %d\nConnections: %d\nOutstanding: %d\nZxid: %#x\nMode: %s\nNode count: %d\n",
			version, least, mean, most,
			s.received.Load(), s.sent.Load(), status.Connections, s.outstanding.Load(), status.Zxid, mode, status.Nodes)
	}
	var b strings.Builder
	metric := func(name string, value any) { fmt.Fprintf(&b, "zk_%s\t%v\n", name, value) }
	metric("version", version)
	metric("server_state", mode)
	metric("min_latency", least)
	metric("avg_latency", fmt.Sprintf("%.4f", mean))
	metric("max_latency", most)
	metric("packets_received", s.received.Load())
	metric("packets_sent", s.sent.Load())
	metric("num_alive_connections", status.Connections)
	metric("outstanding_requests", s.outstanding.Load())
	metric("znode_count", status.Nodes)
	metric("watch_count", status.Watches)
	metric("ephemerals_count", status.Ephemerals)
	metric("global_sessions", status.Sessions)
	metric("approximate_data_size", status.Bytes)
	return b.String()
}

var started = time.Now()

// clock reads only the monotonic clock, which is half the cost of time.Now.
func clock() time.Duration { return time.Since(started) }

// latency sums up how long requests took. Without a lock an extreme can be missed,
// which a monitor can bear.
type latency struct{ count, micros, least, most atomic.Int64 }

func (l *latency) add(d time.Duration) {
	micros := d.Microseconds()
	l.micros.Add(micros)
	if l.count.Add(1) == 1 || micros < l.least.Load() {
		l.least.Store(micros)
	}
	if micros > l.most.Load() {
		l.most.Store(micros)
	}
}

func (l *latency) millis() (least int64, mean float64, most int64) {
	return l.least.Load() / 1000, float64(l.micros.Load()) / 1000 / float64(max(1, l.count.Load())), l.most.Load() / 1000
}
