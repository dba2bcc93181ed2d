// Package znode is the coordination tree as a pure state machine: znodes with
// their ACLs, and the sessions that own the ephemeral ones. It follows
// ZooKeeper 3.9, down to which error wins when several apply.
//
// A Tree is replicated. Watches belong to one server and Expiry to the leader;
// the caller feeds them from the Tree, and does all locking.
package znode

import (
	"github.com/google/btree"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// Zxid numbers the changes to a tree. It means the same on every replica.
type Zxid int64

// Tree is the znodes and sessions of a cluster. It is a state.Machine.
type Tree struct {
	root      *node
	sessions  map[SessionID]*session
	perishing *btree.BTreeG[*node] // the znodes that wait to be reaped, soonest first
	logins    map[string][]byte
	last      counters
	census    Census

	dirty      state.Dirty      // all but znodes
	dirtyNodes map[uint64]*node // nil marks a deleted one; this spares an index of all znodes by id
	lastDirty  bool
	loading    map[uint64]*node

	// Scratch space of one Apply, kept so that the next need not allocate.
	now       int64
	zxid      Zxid
	aclBudget int
	ops       []Op
	undo      []undo
	result    Result
	effects   Effects
}

// counters are the last numbers given out.
type counters struct {
	Zxid    uint64 `cbor:"1,keyasint,omitempty"`
	Node    uint64 `cbor:"2,keyasint,omitempty"`
	Session uint64 `cbor:"3,keyasint,omitempty"`
	// Lift is by how many incarnations an import has put the zxid ahead.
	Lift uint16 `cbor:"4,keyasint,omitempty"`
}

// Census is the size of a tree.
type Census struct {
	Nodes, Ephemerals, Sessions int
	// Bytes counts names and data.
	Bytes int64
}

// Effects is what a command means for connected clients.
type Effects struct {
	Events []Event
	// Displaced lists the sessions that expired or moved to a new connection.
	Displaced []SessionID
}

// The znodes that every tree has. Ids up to lastBuiltinID are kept for such.
const (
	rootID = iota + 1
	zookeeperID
	quotaID
	configID
	lastBuiltinID = 16
)

// New returns a tree that holds only the built-in znodes.
func New() *Tree {
	t := new(Tree)
	t.Reset()
	return t
}

// Reset implements state.Machine.
func (t *Tree) Reset() {
	*t = Tree{
		sessions:  map[SessionID]*session{},
		perishing: btree.NewG(16, dueSooner),
		logins:    map[string][]byte{},
		last:      counters{Node: lastBuiltinID},
		loading:   map[uint64]*node{},
	}
	t.root = &node{id: rootID, acl: openACL}
	t.loading[rootID] = t.root
	builtin := func(id uint64, parent *node, name string, acl *acl) *node {
		n := &node{id: id, parent: parent, acl: acl}
		n.fill(name, []byte{})
		t.loading[id] = n
		t.link(n)
		return n
	}
	zookeeper := builtin(zookeeperID, t.root, "zookeeper", openACL)
	builtin(quotaID, zookeeper, "quota", openACL)
	builtin(configID, zookeeper, "config", intern([]Grant{{Read, "world", "anyone"}})).aversion = -1
}

// Apply implements state.Machine. The function that encodes a command says what
// its result is.
func (t *Tree) Apply(at state.Moment, cmd []byte) (any, error) {
	t.now, t.zxid = at.Time.UnixMilli(), Zxid(at.Next(t.last.Zxid))
	t.effects = Effects{reuse(t.effects.Events), reuse(t.effects.Displaced)}
	d := decoder{rest: cmd}
	switch d.byte() {
	case cmdWrite:
		return t.applyWrite(at, &d)
	case cmdOpen:
		return t.applyOpen(at, &d)
	case cmdResume:
		return t.applyResume(at, &d)
	case cmdClose:
		return t.applyClose(&d)
	case cmdExpire:
		return t.applyExpire(at, &d)
	case cmdReap:
		t.applyReap(at)
		return nil, nil
	case cmdLogin:
		return struct{}{}, t.applyLogin(&d)
	}
	return nil, errMalformed
}

var errMalformed = fault.Invalid.Errorf("malformed znode command")

// Effects returns those of the last Apply. They are valid until the next.
func (t *Tree) Effects() Effects { return t.effects }

// Zxid returns the number of the last change.
func (t *Tree) Zxid() Zxid { return Zxid(t.last.Zxid) }

// Census returns the size of the tree.
func (t *Tree) Census() Census {
	c := t.census
	c.Nodes, c.Sessions = 1+t.root.extra.descendants, len(t.sessions)
	return c
}

// Restored moves the zxid above any that a client saw before the restore. A server
// that is behind its client must turn it away.
func (t *Tree) Restored(at state.Moment) {
	at.Incarnation += t.last.Lift
	t.last.Zxid, t.lastDirty = at.Next(t.last.Zxid), true
}

// advance uses up the zxid of the command being applied.
func (t *Tree) advance() { t.last.Zxid, t.lastDirty = uint64(t.zxid), true }

// reuse empties a scratch slice, and lets go of one that a rare command blew up.
func reuse[T any](s []T) []T {
	if cap(s) > 1024 {
		return nil
	}
	clear(s)
	return s[:0]
}
