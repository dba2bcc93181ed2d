package coordinator

import (
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Machine is the state of the coordinator's group: the registry, and the znode tree.
type Machine struct {
	registry registry
	tree     *Tree
	changed  chan struct{} // closed and replaced when the registry changes
}

// NewMachine returns an empty machine around tree.
func NewMachine(tree *Tree) *Machine {
	m := &Machine{tree: tree, changed: make(chan struct{})}
	m.registry.reset()
	return m
}

// Found makes this the state of a new cluster, whose one member is its one voter.
func (m *Machine) Found(authority trust.Authority, founder Member) Roster {
	founder.Node.Voter = true
	r := &m.registry
	r.authority = authority
	r.roster = Roster{Version: 1, Level: founder.Level, Members: []Member{founder}, Want: group.Members{Voters: []peer.ID{founder.Node.ID}}}
	r.dirty.Mark(authorityTable, 0)
	r.dirty.Mark(rosterTable, 0)
	m.tree.publish(state.Moment{}, &r.roster)
	return r.roster.clone()
}

// Apply implements state.Machine.
func (m *Machine) Apply(at state.Moment, cmd []byte) (any, error) {
	if len(cmd) == 0 || cmd[0] != registryCommand {
		return m.tree.Apply(at, cmd)
	}
	defer m.announce()
	defer m.tree.publish(at, &m.registry.roster)
	return struct{}{}, m.registry.apply(at, cmd)
}

func (m *Machine) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// Drain implements state.Machine.
func (m *Machine) Drain(limit int, put func(state.Key, []byte)) bool {
	return m.registry.drain(limit, put) && m.tree.Drain(limit, put)
}

// Reset implements state.Machine.
func (m *Machine) Reset() {
	m.registry.reset()
	m.tree.Reset()
}

// Load implements state.Machine.
func (m *Machine) Load(key state.Key, value []byte) error {
	if key.Table < authorityTable {
		return m.tree.Load(key, value)
	}
	return m.registry.load(key, value)
}

// Loaded implements state.Machine.
func (m *Machine) Loaded() error {
	m.announce()
	return m.tree.Loaded()
}
