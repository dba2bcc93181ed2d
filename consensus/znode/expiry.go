package znode

import (
	"cmp"
	"slices"
	"time"
)

// Expiry is a leader's record of when each session was last heard from. It is not
// replicated: a new leader starts from the zero value, and so gives every session
// its whole timeout again.
type Expiry struct {
	heard map[Tenure]time.Time
	swept time.Time
}

// SweepInterval is how often a leader calls Silent.
const SweepInterval = time.Second

// Heard notes a sign of life.
func (e *Expiry) Heard(from Tenure, now time.Time) {
	// One that Silent has yet to meet starts its clock then, which is later still.
	if _, known := e.heard[from]; known {
		e.heard[from] = now
	}
}

// Silent returns the sessions of t that have outlasted their timeout or are half
// closed, oldest first.
func (e *Expiry) Silent(t *Tree, now time.Time) []Tenure {
	// A sweep that is long overdue shows that the leader itself was stalled, and
	// could hear no one. That time is not held against the clients.
	stalled := max(0, now.Sub(e.swept)-2*SweepInterval)
	var silent []Tenure
	current := make(map[Tenure]time.Time, len(t.sessions))
	for id, s := range t.sessions {
		tenure := Tenure{id, s.Tenure}
		last, known := e.heard[tenure]
		if last = last.Add(stalled); !known || last.After(now) {
			last = now
		}
		current[tenure] = last
		if s.Ending || now.Sub(last) > s.Timeout {
			silent = append(silent, tenure)
		}
	}
	e.heard, e.swept = current, now
	slices.SortFunc(silent, func(a, b Tenure) int { return cmp.Compare(a.Session, b.Session) })
	return silent
}
