package coordinator

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Level is the newest set of log commands that this build knows. A build that adds
// a command to any group raises it, and proposes that command only once
// Roster.Level has followed, which it does when every voter has been upgraded.
const Level = 1

// Roster is who is in the cluster. Every node keeps a copy.
type Roster struct {
	Version uint64    `cbor:"1,keyasint,omitempty"`
	Level   int       `cbor:"2,keyasint,omitempty"`
	Members []Member  `cbor:"3,keyasint,omitempty"` // in order of ID
	Removed []peer.ID `cbor:"4,keyasint,omitempty"`
	// Want is where all three groups are being moved to. A member is marked Voter
	// only once it votes in all of them, and Learner until then.
	Want group.Members `cbor:"5,keyasint"`
	Era  group.Era     `cbor:"6,keyasint"`
}

// Nodes lists the members' nodes.
func (r *Roster) Nodes() (nodes []peer.Node) {
	for _, m := range r.Members {
		nodes = append(nodes, m.Node)
	}
	return nodes
}

// Member is a registered node.
type Member struct {
	Node      peer.Node `cbor:"1,keyasint"`
	PublicKey []byte    `cbor:"2,keyasint,omitempty"`
	Level     int       `cbor:"3,keyasint,omitempty"`
	Version   string    `cbor:"4,keyasint,omitempty"` // of its binary, for people
	// Leaving marks a node that is to be removed once no group needs it.
	Leaving bool `cbor:"5,keyasint,omitempty"`
}

// Member looks up one member.
func (r *Roster) Member(id peer.ID) *Member {
	if i, found := r.search(id); found {
		return &r.Members[i]
	}
	return nil
}

func (r *Roster) search(id peer.ID) (int, bool) {
	return slices.BinarySearchFunc(r.Members, id, func(m Member, id peer.ID) int { return cmp.Compare(m.Node.ID, id) })
}

func (r *Roster) clone() Roster {
	c := *r
	c.Members, c.Removed = slices.Clone(r.Members), slices.Clone(r.Removed)
	return c
}

// registry is the replicated state of the cluster itself: a pure state machine.
type registry struct {
	authority trust.Authority
	roster    Roster
	tokens    map[uint64]Token
	dirty     state.Dirty
}

// The tree has the tables below these, and the commands whose first byte is lower.
const (
	authorityTable = 16 + iota
	rosterTable
	tokenTable

	registryCommand = 0x80
)

// change is a command to the registry. One field is set.
type change struct {
	Join     *joinChange      `cbor:"1,keyasint,omitempty"`
	Register *Member          `cbor:"2,keyasint,omitempty"`
	Lost     map[peer.ID]bool `cbor:"3,keyasint,omitempty"`
	Want     *group.Members   `cbor:"4,keyasint,omitempty"`
	Settled  *group.Members   `cbor:"5,keyasint,omitempty"`
	Leave    peer.ID          `cbor:"6,keyasint,omitempty"`
	AddToken *Token           `cbor:"7,keyasint,omitempty"`
	Revoke   string           `cbor:"8,keyasint,omitempty"`
	Drain    *drainChange     `cbor:"9,keyasint,omitempty"`
}

type drainChange struct {
	Node     peer.ID `cbor:"1,keyasint,omitempty"`
	Draining bool    `cbor:"2,keyasint,omitempty"`
}

type joinChange struct {
	Member Member          `cbor:"1,keyasint"`
	Token  trust.TokenHash `cbor:"2,keyasint"`
}

func (c change) encode() []byte { return append([]byte{registryCommand}, state.Encode(c)...) }

func (r *registry) apply(at state.Moment, cmd []byte) error {
	var c change
	err := state.Decode(cmd[1:], &c)
	switch {
	case err != nil:
	case c.AddToken != nil:
		return r.addToken(at.Time, *c.AddToken)
	case c.Revoke != "":
		return r.revoke(c.Revoke)
	case c.Join != nil:
		if _, err = r.checkToken(at.Time, trust.JoinToken, c.Join.Token); err == nil {
			err = r.roster.join(c.Join.Member)
		}
	case c.Register != nil:
		err = r.roster.join(*c.Register)
	case c.Lost != nil:
		r.roster.each(func(m *Member) {
			if lost, ok := c.Lost[m.Node.ID]; ok {
				m.Node.Lost = lost
			}
		})
	case c.Want != nil:
		r.roster.want(*c.Want)
	case c.Settled != nil:
		r.roster.each(func(m *Member) { m.Node.Voter = slices.Contains(c.Settled.Voters, m.Node.ID) })
		r.roster.each(func(m *Member) { m.Node.Learner = false })
		r.roster.want(*c.Settled)
	case c.Drain != nil:
		err = r.roster.drain(*c.Drain)
	case c.Leave != 0 && r.roster.Member(c.Leave) != nil:
		r.roster.Member(c.Leave).Leaving = true
	default:
		err = fault.Invalid.Errorf("the command changes nothing that the cluster knows")
	}
	if err == nil {
		r.roster.tidy()
		r.roster.Version = at.Next(r.roster.Version)
		r.dirty.Mark(rosterTable, 0)
	}
	return err
}

func (r *Roster) each(edit func(*Member)) {
	for i := range r.Members {
		edit(&r.Members[i])
	}
}

// join adds a node, or takes note of what a member says of itself at each start. A
// node with a certificate can be unknown too, if it joined after the backup that the
// cluster was restored from.
func (r *Roster) join(now Member) error {
	id := now.Node.ID
	i, known := r.search(id)
	if id == 0 || (known && !bytes.Equal(r.Members[i].PublicKey, now.PublicKey)) {
		return fault.Exists.Errorf("another node has the ID %s: join from an empty directory", id)
	}
	if err := r.admits(now); err != nil {
		return err
	}
	if !known {
		r.Members = slices.Insert(r.Members, i, Member{Node: peer.Node{ID: id, Gateway: now.Node.Gateway}, PublicKey: now.PublicKey})
	}
	m := &r.Members[i]
	m.Node.IP, m.Node.PortOffset, m.Node.Rack = now.Node.IP, now.Node.PortOffset, now.Node.Rack
	m.Level, m.Version = now.Level, now.Version
	return nil
}

func (r *Roster) admits(m Member) error {
	if slices.Contains(r.Removed, m.Node.ID) {
		return ErrRemoved
	}
	if m.Level < r.Level {
		return fault.Unsupported.Errorf("bigc %s is too old for this cluster: upgrade it", m.Version)
	}
	for _, other := range r.Members {
		if other.Node.ID != m.Node.ID && !other.Node.Lost && other.Node.IP.IsLoopback() != m.Node.IP.IsLoopback() {
			return fault.Invalid.Errorf("nodes at %s and %s cannot reach each other: start each with --bind set to its address on the network",
				m.Node.IP, other.Node.IP)
		}
	}
	return nil
}

// drain leaves at least one node to store blocks, however many drains begin at once.
func (r *Roster) drain(c drainChange) error {
	m := r.Member(c.Node)
	stays := func(other Member) bool { return other.Node.ID != c.Node && other.Node.Stores() && !other.Leaving }
	switch {
	case m == nil:
		return fault.NotFound.Errorf("there is no node %s: see `bigc node ls`", c.Node)
	case m.Node.Gateway:
		return fault.Invalid.Errorf("%s is a gateway, which has nothing to drain: remove it with `bigc node remove`", m.Node.IP)
	case c.Draining && !slices.ContainsFunc(r.Members, stays):
		return fault.Conflict.Errorf("%s is the last node that takes blocks and tasks: join another first", m.Node.IP)
	}
	m.Node.Draining = c.Draining
	return nil
}

// ErrRemoved is the end of a node that was removed from its cluster.
var ErrRemoved = fault.Denied.Errorf("this node was removed from the cluster: to add the host again, join from an empty directory")

// want keeps the mark on a learner that is no longer wanted, until the groups settle.
func (r *Roster) want(w group.Members) {
	r.Want = w
	r.each(func(m *Member) {
		wanted := slices.Contains(w.Voters, m.Node.ID) || slices.Contains(w.Learners, m.Node.ID)
		m.Node.Learner = !m.Node.Voter && (wanted || m.Node.Learner)
	})
}

// tidy draws the conclusions of a change.
func (r *Roster) tidy() {
	level := 0
	r.Members = slices.DeleteFunc(r.Members, func(m Member) bool {
		replica := m.Node.Voter || m.Node.Learner
		if replica && (level == 0 || m.Level < level) {
			level = m.Level
		}
		if m.Leaving && !replica {
			r.Removed = append(r.Removed, m.Node.ID)
		}
		return m.Leaving && !replica
	})
	r.Level = max(r.Level, level)
}

func (r *registry) reset() { *r = registry{tokens: map[uint64]Token{}} }

func (r *registry) drain(limit int, put func(state.Key, []byte)) bool {
	return r.dirty.Drain(limit, put, func(key state.Key) []byte {
		switch token, ok := r.tokens[key.ID]; {
		case key.Table == authorityTable:
			return state.Encode(r.authority)
		case key.Table == rosterTable:
			return state.Encode(r.roster)
		case ok:
			return state.Encode(token)
		}
		return nil
	})
}

func (r *registry) load(key state.Key, value []byte) error {
	switch key.Table {
	case authorityTable:
		return state.Decode(value, &r.authority)
	case rosterTable:
		return state.Decode(value, &r.roster)
	case tokenTable:
		var token Token
		err := state.Decode(value, &token)
		r.tokens[key.ID] = token
		return err
	}
	return fault.Unsupported.Errorf("the checkpoint has a table (%d) that this bigc does not know: upgrade it", key.Table)
}

func (r *registry) tokenList() []Token {
	return slices.SortedFunc(maps.Values(r.tokens), func(a, b Token) int {
		return cmp.Or(a.Created.Compare(b.Created), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
}
