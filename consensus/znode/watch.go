package znode

import (
	"iter"
	"maps"

	"bigc/consensus/fault"
)

// EventType is what happened to a znode, numbered as in ZooKeeper.
type EventType int32

// The types of event.
const (
	NodeCreated EventType = iota + 1
	NodeDeleted
	DataChanged
	ChildrenChanged
)

// Event tells of a change.
type Event struct {
	Type EventType
	Path string
	// Zxid is the change's, or -1 for one that is found out afterwards.
	Zxid Zxid
	acl  *acl
}

// WatchKind says which events a watch asks for.
type WatchKind uint8

// The first two kinds fire once, and the others stay until they are removed.
const (
	DataWatch       WatchKind = iota // the znode is created, changed or deleted
	ChildWatch                       // its list of children changes, or it is deleted
	PersistentWatch                  // any of these
	RecursiveWatch                   // it or any znode under it is created, changed or deleted
)

// Watch asks for events at a path.
type Watch struct {
	Path string
	Kind WatchKind
}

// Watcher is a connection that sets watches.
type Watcher struct {
	Who    Identity
	Notify func(Event)
	// Pool, unless nil, is shared with the other watchers of the same user and host.
	Pool *WatchPool

	watches map[Watch]struct{}
	weight  int
	told    uint64 // the last event that matched it
}

// WatchPool bounds the watches of several watchers together. The zero value is empty.
type WatchPool struct{ weight int }

// All yields w's watches, in no order.
func (w *Watcher) All() iter.Seq[Watch] { return maps.Keys(w.watches) }

// Has reports whether w holds a watch.
func (w *Watcher) Has(watch Watch) bool {
	_, set := w.watches[watch]
	return set
}

// One watcher may hold about a million watches on short paths, and a pool twice that.
const (
	maxWatcherWeight = 256 << 20
	maxPoolWeight    = 2 * maxWatcherWeight
	watchOverhead    = 200
)

func (watch Watch) weight() int { return len(watch.Path) + watchOverhead }

// Watches is the watches set at one server. The zero value is empty.
type Watches struct {
	byKind [RecursiveWatch + 1]map[string]map[*Watcher]struct{}
	// recursive counts the recursive watches by the length of their path, so that an
	// event deep in the tree need not look up each of its ancestors.
	recursive map[int]int
	count     int
	events    uint64
}

// Len returns the number of watches.
func (ws *Watches) Len() int { return ws.count }

// Paths returns the number of watched paths, counting one again for each kind.
func (ws *Watches) Paths() (n int) {
	for _, paths := range ws.byKind {
		n += len(paths)
	}
	return n
}

// Add sets a watch. It fails with fault.TooLarge if w or its pool holds too many.
func (ws *Watches) Add(w *Watcher, watch Watch) error {
	if w.Has(watch) {
		return nil
	}
	if w.weight+watch.weight() > maxWatcherWeight || w.Pool != nil && w.Pool.weight+watch.weight() > maxPoolWeight {
		return fault.TooLarge
	}
	paths := made(&ws.byKind[watch.Kind])
	watchers := paths[watch.Path]
	made(&watchers)[w], made(&w.watches)[watch] = struct{}{}, struct{}{}
	paths[watch.Path] = watchers
	ws.tally(w, watch, 1)
	return nil
}

func made[K comparable, V any](m *map[K]V) map[K]V {
	if *m == nil {
		*m = map[K]V{}
	}
	return *m
}

// Remove takes away a watch, if w holds it.
func (ws *Watches) Remove(w *Watcher, watch Watch) {
	if !w.Has(watch) {
		return
	}
	delete(w.watches, watch)
	paths := ws.byKind[watch.Kind]
	if delete(paths[watch.Path], w); len(paths[watch.Path]) == 0 {
		delete(paths, watch.Path)
	}
	ws.tally(w, watch, -1)
}

func (ws *Watches) tally(w *Watcher, watch Watch, sign int) {
	if w.weight += sign * watch.weight(); w.Pool != nil {
		w.Pool.weight += sign * watch.weight()
	}
	ws.count += sign
	if size := len(watch.Path); watch.Kind == RecursiveWatch {
		if made(&ws.recursive)[size] += sign; ws.recursive[size] == 0 {
			delete(ws.recursive, size)
		}
	}
}

// Forget removes all of w's watches.
func (ws *Watches) Forget(w *Watcher) {
	for watch := range w.watches {
		ws.Remove(w, watch)
	}
}

// Fire tells of e. A watcher is told once however many of its watches match, and
// not at all if it may not read the znode.
func (ws *Watches) Fire(e Event) {
	ws.events++
	ws.fire(e, Watch{e.Path, PersistentWatch})
	if e.Type == ChildrenChanged || e.Type == NodeDeleted {
		ws.fire(e, Watch{e.Path, ChildWatch})
	}
	if e.Type == ChildrenChanged {
		return
	}
	ws.fire(e, Watch{e.Path, DataWatch})
	for path := e.Path; len(ws.recursive) > 0; path = Parent(path) {
		if ws.recursive[len(path)] > 0 {
			ws.fire(e, Watch{path, RecursiveWatch})
		}
		if path == "/" {
			return
		}
	}
}

func (ws *Watches) fire(e Event, watch Watch) {
	watchers := ws.byKind[watch.Kind][watch.Path]
	if watchers == nil {
		return
	}
	once := watch.Kind < PersistentWatch
	if once {
		delete(ws.byKind[watch.Kind], watch.Path)
	}
	for w := range watchers {
		if once {
			delete(w.watches, watch)
			ws.tally(w, watch, -1)
		}
		if w.told != ws.events && w.Who.may(Read, e.acl) {
			w.Notify(e)
		}
		w.told = ws.events
	}
}
