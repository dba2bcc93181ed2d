package coordinator

import (
	"context"
	"sync"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/znode"
)

// Tree runs the znode tree on one node. It is the state.Machine that the group
// replicates, it holds the sessions of the clients connected here, and while this
// node leads it expires the sessions that fall silent.
type Tree struct {
	znodes    *znode.Tree // guarded by the group
	group     *group.Group
	transport *peer.Transport
	arrived   chan struct{} // wakes the heartbeat for the first session

	mu       sync.Mutex // taken after the group's lock
	sessions map[znode.SessionID]*Session
	watches  znode.Watches

	expiryMu sync.Mutex // taken after the group's lock
	expiry   znode.Expiry
}

// NewTree returns an empty tree. Give it to a group, then call Attach and Run.
func NewTree() *Tree {
	return &Tree{znodes: znode.New(), arrived: make(chan struct{}, 1), sessions: map[znode.SessionID]*Session{}}
}

// Attach registers the tree's calls with the group that replicates it.
func (t *Tree) Attach(g *group.Group, transport *peer.Transport) {
	t.group, t.transport = g, transport
	t.serveVisitors(g)
	loginSet.Serve(g, decideLogin)
	loginList.Serve(g, t.serveLogins)
	sessionHeartbeat.Serve(g, t.serveHeartbeat)
}

// Run keeps sessions alive, and sweeps the tree as leader, until ctx ends.
func (t *Tree) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { t.group.Lead(ctx, t.sweep) })
	t.sendHeartbeats(ctx)
	wg.Wait()
}

// Apply implements state.Machine. Watchers hear of a change before the group lets
// anyone read it.
func (t *Tree) Apply(at state.Moment, cmd []byte) (any, error) {
	result, err := t.znodes.Apply(at, cmd)
	effects := t.znodes.Effects()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range effects.Displaced {
		if s := t.sessions[id]; s != nil {
			t.evict(s)
		}
	}
	if t.watches.Len() > 0 {
		for _, e := range effects.Events {
			t.watches.Fire(e)
		}
	}
	return result, err
}

// Reset implements state.Machine. A snapshot skips changes that watchers wait for,
// so clients must reconnect, which makes them ask for what they missed.
func (t *Tree) Reset() {
	t.evictAll()
	t.znodes.Reset()
}

// Drain implements state.Machine.
func (t *Tree) Drain(limit int, put func(state.Key, []byte)) bool { return t.znodes.Drain(limit, put) }

// Load implements state.Machine.
func (t *Tree) Load(key state.Key, value []byte) error { return t.znodes.Load(key, value) }

// Loaded implements state.Machine.
func (t *Tree) Loaded() error { return t.znodes.Loaded() }

// Restored readies a tree from a backup for its new incarnation.
func (t *Tree) Restored(at state.Moment) { t.znodes.Restored(at) }

// View runs read with this node's replica held still.
func (t *Tree) View(read func(*znode.Tree)) { t.group.View(func() { read(t.znodes) }) }

// Sync returns once View sees every write that was acknowledged before the call.
func (t *Tree) Sync(ctx context.Context) error { return t.group.Sync(ctx) }

// HasReplica reports whether this node can hold sessions.
func (t *Tree) HasReplica() bool { return t.group.Status().Replica }

// TreeStatus is what monitors ask of one node's replica.
type TreeStatus struct {
	znode.Census
	Zxid znode.Zxid
	// Serving is false while no leader is known.
	Serving, Leader bool
	// These count what this node's clients hold.
	Connections, Watchers, Watches, WatchedPaths int
}

// Status describes this node's replica.
func (t *Tree) Status() TreeStatus {
	leader := t.group.Status().Leader
	status := TreeStatus{Serving: leader != 0, Leader: leader == t.transport.Self().ID}
	t.group.View(func() { status.Census, status.Zxid = t.znodes.Census(), t.znodes.Zxid() })
	t.mu.Lock()
	defer t.mu.Unlock()
	status.Connections, status.Watches, status.WatchedPaths = len(t.sessions), t.watches.Len(), t.watches.Paths()
	for _, s := range t.sessions {
		for range s.watcher.All() {
			status.Watchers++
			break
		}
	}
	return status
}
