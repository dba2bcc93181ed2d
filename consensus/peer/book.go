package peer

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync"
)

// ID names a data directory for life, and is its Raft id. It is drawn at random,
// so a wiped node can only come back as a new one.
type ID uint64

func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// ParseID is the reverse of ID.String.
func ParseID(s string) (ID, error) {
	n, err := strconv.ParseUint(s, 16, 64)
	return ID(n), err
}

// Node is a member of the cluster, as its peers know it.
type Node struct {
	ID         ID         `cbor:"1,keyasint"`
	IP         netip.Addr `cbor:"2,keyasint"`
	PortOffset int        `cbor:"3,keyasint,omitempty"`
	Rack       string     `cbor:"4,keyasint,omitempty"`
	// Gateway marks a front door that stores nothing, runs nothing and never votes.
	Gateway bool `cbor:"5,keyasint,omitempty"`
	// Voter and Learner mark the nodes that hold, or are to hold, the Raft groups.
	Voter   bool `cbor:"6,keyasint,omitempty"`
	Learner bool `cbor:"7,keyasint,omitempty"`
	// Lost is the coordinator's committed verdict that the node has been down for
	// longer than the grace, so its replicas and tasks should be replaced. It is
	// withdrawn when the node returns.
	Lost bool `cbor:"8,keyasint,omitempty"`
	// Draining marks a node that takes no new blocks or tasks, and gives up its replicas.
	Draining bool `cbor:"9,keyasint,omitempty"`
	// Alive is gossip's hint, a few seconds behind the truth. It is good for
	// choosing between nodes, and never a reason to give anything up.
	Alive bool `cbor:"-"`
}

// Stores reports whether the node is meant to hold blocks, be it up or down.
func (n Node) Stores() bool { return !n.Gateway && !n.Draining }

// Addr returns where the node serves a port, given the port's usual number.
func (n Node) Addr(port int) netip.AddrPort {
	return netip.AddrPortFrom(n.IP, uint16(port+n.PortOffset))
}

// Book is one node's view of the members. It can lag, so a node that is absent
// may simply be new; only Removed says that one has gone for good.
type Book struct {
	mu      sync.RWMutex
	nodes   []Node
	byID    map[ID]Node
	removed []ID
	changed chan struct{}
}

// NewBook returns an empty book.
func NewBook() *Book { return &Book{changed: make(chan struct{})} }

// Set replaces the view.
func (b *Book) Set(nodes []Node, removed []ID) {
	nodes = slices.SortedFunc(slices.Values(nodes), func(x, y Node) int {
		return cmp.Or(x.IP.Compare(y.IP), cmp.Compare(x.ID, y.ID))
	})
	removed = slices.Sorted(slices.Values(removed))
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.Equal(nodes, b.nodes) && slices.Equal(removed, b.removed) {
		return
	}
	b.nodes, b.removed, b.byID = nodes, removed, make(map[ID]Node, len(nodes))
	for _, n := range nodes {
		b.byID[n.ID] = n
	}
	close(b.changed)
	b.changed = make(chan struct{})
}

// Node looks up one member.
func (b *Book) Node(id ID) (Node, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	n, ok := b.byID[id]
	return n, ok
}

// Nodes returns all members in order of address. The caller must not change it.
func (b *Book) Nodes() []Node {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.nodes
}

// Removed reports whether a node was removed from the cluster for good.
func (b *Book) Removed(id ID) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	_, found := slices.BinarySearch(b.removed, id)
	return found
}

// Changed returns a channel that closes at the next change. Take it before reading.
func (b *Book) Changed() <-chan struct{} {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.changed
}

// Await waits until ok holds, trying at every change. It is false if ctx ends first.
func (b *Book) Await(ctx context.Context, ok func() bool) bool {
	for {
		changed := b.Changed()
		if ok() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
