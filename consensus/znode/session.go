package znode

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"maps"
	"slices"
	"time"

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

	ephemerals map[*node]struct{}
}

// The limits of a session's timeout, which are ZooKeeper's defaults.
const (
	MinTimeout = 4 * time.Second
	MaxTimeout = 40 * time.Second
)

func (t *Tree) applyOpen(at state.Moment, d *decoder) (any, error) {
	s := &session{Timeout: d.timeout(), Password: bytes.Clone(d.data()), ephemerals: map[*node]struct{}{}}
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
	if s == nil || restored || subtle.ConstantTimeCompare(s.Password, password) != 1 {
		return nil, fault.SessionExpired
	}
	s.Timeout = timeout
	s.Tenure++
	t.dirty.Mark(tableSessions, uint64(id))
	t.effects.Displaced = append(t.effects.Displaced, id)
	return Tenure{id, s.Tenure}, nil
}

func (t *Tree) applyClose(d *decoder) error {
	by := d.tenure()
	if d.bad {
		return errMalformed
	}
	return t.end(by)
}

func (t *Tree) applyExpire(at state.Moment, d *decoder) error {
	var silent []Tenure
	for n := d.uint(); n > 0 && !d.bad; n-- {
		silent = append(silent, d.tenure())
	}
	if d.bad {
		return errMalformed
	}
	for _, tenure := range silent {
		t.zxid = Zxid(at.Next(t.last.Zxid))
		if t.end(tenure) == nil {
			t.effects.Displaced = append(t.effects.Displaced, tenure.Session)
		}
	}
	return nil
}

// held returns the session of a tenure that is still current.
func (t *Tree) held(by Tenure) (*session, error) {
	s := t.sessions[by.Session]
	if s == nil {
		return nil, fault.SessionExpired
	}
	if s.Tenure != by.Number {
		return nil, fault.SessionMoved
	}
	return s, nil
}

// end removes a session and all its ephemeral znodes, in one change.
func (t *Tree) end(by Tenure) error {
	s, err := t.held(by)
	if err != nil {
		return err
	}
	byAge := func(a, b *node) int { return cmp.Compare(a.id, b.id) }
	for _, n := range slices.SortedFunc(maps.Keys(s.ephemerals), byAge) {
		t.remove(n, n.path())
	}
	delete(t.sessions, by.Session)
	t.dirty.Mark(tableSessions, uint64(by.Session))
	t.advance()
	return nil
}
