package znode

import (
	"cmp"
	"slices"
	"time"
)

// Expiry is a leader's record of when each session was last heard from. It is not
// replicated: a new leader starts from the zero value, and so gives every session
// its whole timeout again.
type Expiry struct{ heard map[Tenure]time.Time }

// Heard notes a sign of life.
func (e *Expiry) Heard(from Tenure, now time.Time) {
	// One that Silent has yet to meet starts its clock then, which is later still.
	if _, known := e.heard[from]; known {
		e.heard[from] = now
	}
}

// Silent returns the sessions of t that have outlasted their timeout, oldest first.
func (e *Expiry) Silent(t *Tree, now time.Time) []Tenure {
	var silent []Tenure
	current := make(map[Tenure]time.Time, len(t.sessions))
	for id, s := range t.sessions {
		tenure := Tenure{id, s.Tenure}
		last, known := e.heard[tenure]
		if !known {
			last = now
		}
		current[tenure] = last
		if now.Sub(last) > s.Timeout {
			silent = append(silent, tenure)
		}
	}
	e.heard = current
	slices.SortFunc(silent, func(a, b Tenure) int { return cmp.Compare(a.Session, b.Session) })
	return silent
}
