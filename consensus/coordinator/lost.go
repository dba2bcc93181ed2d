package coordinator

import (
	"time"

	"bigc/consensus/peer"
)

// LongGrace is how many times longer the cluster waits after a cold start or a mass
// loss. Hosts then come back by themselves, if slowly, and healing would only copy
// data that is about to reappear.
const LongGrace = 10

// absence is what gossip has said of one node since this process started.
type absence struct {
	seen  bool      // alive at some time
	since time.Time // zero while it is alive
}

// judge returns the members whose Lost mark should change. No absence counts from
// before the reign, as this node may itself have been the one cut off.
func judge(r Roster, absences map[peer.ID]absence, reign, now time.Time, grace time.Duration) map[peer.ID]bool {
	present, missing := 0, 0
	for _, m := range r.Members {
		if !m.Node.Lost && !m.Node.Gateway {
			if present++; !absences[m.Node.ID].since.IsZero() {
				missing++
			}
		}
	}
	massLoss := missing > 1 && 3*missing > present

	verdicts := map[peer.ID]bool{}
	for _, m := range r.Members {
		a, known := absences[m.Node.ID]
		wait := grace
		if massLoss || !a.seen {
			wait *= LongGrace
		}
		switch {
		case !known:
		case a.since.IsZero() && m.Node.Lost:
			verdicts[m.Node.ID] = false
		case !a.since.IsZero() && !m.Node.Lost && now.Sub(a.since) >= wait && now.Sub(reign) >= wait:
			verdicts[m.Node.ID] = true
		}
	}
	return verdicts
}
