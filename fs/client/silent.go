package client

import (
	"maps"
	"slices"
	"sync"
	"time"

	"bigc/consensus/peer"
)

// silentNodes remembers which nodes have kept a transfer waiting in vain, so that
// the next need not wait too in the seconds before gossip notices.
type silentNodes struct {
	mu    sync.Mutex
	until map[peer.ID]time.Time
}

const (
	// A failure that comes quicker than this is cheap to meet again.
	slowFailure = time.Second
	shunFor     = 15 * time.Second
)

// failed notes the failure of a step that began at the given time.
func (s *silentNodes) failed(node peer.ID, began time.Time) {
	if time.Since(began) >= slowFailure {
		s.shun(node, shunFor)
	}
}

func (s *silentNodes) shun(node peer.ID, period time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[peer.ID]time.Time{}
	}
	s.until[node] = time.Now().Add(period)
}

func (s *silentNodes) list() []peer.ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.until, func(_ peer.ID, until time.Time) bool { return time.Now().After(until) })
	return slices.Collect(maps.Keys(s.until))
}
