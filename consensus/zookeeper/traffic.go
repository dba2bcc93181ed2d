package zookeeper

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"bigc/consensus/znode"
)

var started = time.Now()

// clock reads only the monotonic clock, which is half the cost of time.Now.
func clock() time.Duration { return time.Since(started) }

// traffic sums up a connection's requests for monitors. Each connection keeps its
// own, so that no two contend for a counter.
type traffic struct {
	answered, queued, sent int64
	total, least, most     time.Duration // of their latencies

	lastOp           opcode
	lastXid          int32
	lastAt, lastTook time.Duration
	lastZxid         znode.Zxid
}

func (t *traffic) add(req *request, now time.Duration) {
	took := now - req.arrived
	if t.answered++; t.answered == 1 || took < t.least {
		t.least = took
	}
	t.total, t.most = t.total+took, max(t.most, took)
	t.lastOp, t.lastAt, t.lastTook = req.op, now, took
	if req.xid >= 0 { // the others are reserved
		t.lastXid = req.xid
	}
}

func (t *traffic) merge(other traffic) {
	if t.answered == 0 || other.answered > 0 && other.least < t.least {
		t.least = other.least
	}
	t.answered, t.queued, t.sent = t.answered+other.answered, t.queued+other.queued, t.sent+other.sent
	t.total, t.most = t.total+other.total, max(t.most, other.most)
}

func (t *traffic) received() int64 { return t.answered + t.queued }

func (t *traffic) mean() time.Duration { return t.total / time.Duration(max(1, t.answered)) }

func (c *conn) trafficSoFar() traffic {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.traffic
	t.queued = int64(len(c.pipeline) - c.head)
	t.sent, t.lastZxid = c.out.totals()
	return t
}

// enrol shows c to monitors until leave is called.
func (s *Server) enrol(c *conn) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
		s.past.merge(c.trafficSoFar())
	}
}

// survey returns the connections in order of session, and all traffic since the start.
func (s *Server) survey() ([]*conn, traffic) {
	s.mu.Lock()
	conns, all := slices.Collect(maps.Keys(s.conns)), s.past
	s.mu.Unlock()
	for _, c := range conns {
		all.merge(c.trafficSoFar())
	}
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.session.Tenure.Session, b.session.Tenure.Session) })
	return conns, all
}
