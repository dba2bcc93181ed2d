package znode

import (
	"bytes"
	"crypto/subtle"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/google/btree"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// SessionID names a session, and is never given out again. Zero is no session.
type SessionID uint64

// Tenure is one connection's hold on a session. Resuming starts a new tenure, so
// that a write still on its way from the old connection is refused.
type Tenure struct {
	Session SessionID
	Number  uint64
}

type session struct {
	Password []byte        `cbor:"1,keyasint"`
	Timeout  time.Duration `cbor:"2,keyasint"`
	Tenure   uint64        `cbor:"3,keyasint,omitempty"`
	// Ending is set on a session that is over, but still has ephemeral znodes to remove.
	Ending bool `cbor:"4,keyasint,omitempty"`

	ephemerals *btree.BTreeG[*node] // oldest first
}

// noFreeList spares each session a free list of its own.
var noFreeList = btree.NewFreeListG[*node](0)

func newSession() *session {
	return &session{ephemerals: btree.NewWithFreeListG(16, func(a, b *node) bool { return a.id < b.id }, noFreeList)}
}

// The limits of a session's timeout, which are ZooKeeper's defaults.
const (
	MinTimeout = 4 * time.Second
	MaxTimeout = 40 * time.Second
)

func (t *Tree) applyOpen(at state.Moment, d *decoder) (any, error) {
	s := newSession()
	s.Timeout, s.Password = d.timeout(), bytes.Clone(d.data())
	if d.bad {
		return nil, errMalformed
	}
	t.last.Session = at.Next(t.last.Session)
	id := SessionID(t.last.Session)
	t.sessions[id] = s
	t.dirty.Mark(tableSessions, uint64(id))
	t.advance()
	return Tenure{Session: id}, nil
}

func (t *Tree) applyResume(at state.Moment, d *decoder) (any, error) {
	id, timeout, password := SessionID(d.uint()), d.timeout(), d.data()
	if d.bad {
		return nil, errMalformed
	}
	// A client from before a restore may have seen changes that the backup lacks.
	restored := state.IncarnationOf(uint64(id)) != at.Incarnation
	s := t.sessions[id]
	if s == nil || s.Ending || restored || subtle.ConstantTimeCompare(s.Password, password) != 1 {
		return nil, fault.SessionExpired
	}
	s.Timeout = timeout
	s.Tenure++
	t.dirty.Mark(tableSessions, uint64(id))
	t.effects.Displaced = append(t.effects.Displaced, id)
	return Tenure{id, s.Tenure}, nil
}

func (t *Tree) applyClose(d *decoder) (any, error) {
	by := d.tenure()
	if d.bad {
		return nil, errMalformed
	}
	// The leader may have finished what an earlier close began.
	if s := t.sessions[by.Session]; s != nil && s.Tenure != by.Number {
		return nil, fault.SessionMoved
	} else if s != nil {
		t.end(by.Session)
	}
	return t.sessions[by.Session] == nil, nil
}

func (t *Tree) applyExpire(at state.Moment, d *decoder) (any, error) {
	var silent []Tenure
	for n := d.uint(); n > 0 && !d.bad; n-- {
		silent = append(silent, d.tenure())
	}
	if d.bad {
		return nil, errMalformed
	}
	work := 0
	for i, tenure := range silent {
		s := t.sessions[tenure.Session]
		if s == nil || s.Tenure != tenure.Number {
			continue
		}
		if work >= removalStep {
			return i, nil
		}
		if !s.Ending {
			t.effects.Displaced = append(t.effects.Displaced, tenure.Session)
		}
		t.zxid = Zxid(at.Next(t.last.Zxid))
		if work += t.end(tenure.Session); t.sessions[tenure.Session] != nil {
			return i, nil
		}
	}
	return len(silent), nil
}

// Proves reports whether password is that of a tenure that is still current.
func (t *Tree) Proves(by Tenure, password []byte) bool {
	return t.held(by) == nil && subtle.ConstantTimeCompare(t.sessions[by.Session].Password, password) == 1
}

// held checks that a tenure is still current.
func (t *Tree) held(by Tenure) error {
	switch s := t.sessions[by.Session]; {
	case s == nil || s.Ending:
		return fault.SessionExpired
	case s.Tenure != by.Number:
		return fault.SessionMoved
	}
	return nil
}

// end removes a session and its ephemeral znodes in one change, if that is one
// step's work. Otherwise it removes the oldest, and leaves the session Ending.
func (t *Tree) end(id SessionID) (work int) {
	s := t.sessions[id]
	for s.ephemerals.Len() > 0 && work < removalStep {
		oldest, _ := s.ephemerals.Min()
		work += t.discard(oldest)
	}
	if s.Ending = true; s.ephemerals.Len() == 0 {
		delete(t.sessions, id)
	}
	t.dirty.Mark(tableSessions, uint64(id))
	t.advance()
	return work
}

// Sessions returns the ids of all sessions, in order.
func (t *Tree) Sessions() []SessionID { return slices.Sorted(maps.Keys(t.sessions)) }

// Ephemerals yields the paths of a session's ephemeral znodes, oldest first.
func (t *Tree) Ephemerals(id SessionID) iter.Seq[string] {
	return func(yield func(string) bool) {
		if s := t.sessions[id]; s != nil {
			s.ephemerals.Ascend(func(n *node) bool { return yield(n.path()) })
		}
	}
}
