package znode

import "bigc/consensus/fault"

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
	acl  acl
}

// Watch asks for the next event at a path.
type Watch struct {
	Path string
	// Children chooses the list of children over the znode's existence and data.
	Children bool
}

// Watcher is a connection that sets watches.
type Watcher struct {
	Who    Identity
	Notify func(Event)

	watches map[Watch]struct{}
	weight  int
}

// One watcher may hold about a million watches on short paths. As each watch
// fires once, this also bounds the events that can wait for it.
const (
	maxWatcherWeight = 256 << 20
	watchOverhead    = 200
)

// Watches is the one-shot watches set at one server. The zero value is empty.
type Watches struct {
	watchers map[Watch]map[*Watcher]struct{}
	count    int
}

// Len returns the number of watches.
func (ws *Watches) Len() int { return ws.count }

// Add sets a watch. It fails with fault.TooLarge if w holds too many.
func (ws *Watches) Add(w *Watcher, watch Watch) error {
	if _, set := w.watches[watch]; set {
		return nil
	}
	if w.weight+watch.weight() > maxWatcherWeight {
		return fault.TooLarge
	}
	if ws.watchers == nil {
		ws.watchers = map[Watch]map[*Watcher]struct{}{}
	}
	if ws.watchers[watch] == nil {
		ws.watchers[watch] = map[*Watcher]struct{}{}
	}
	if w.watches == nil {
		w.watches = map[Watch]struct{}{}
	}
	ws.watchers[watch][w], w.watches[watch] = struct{}{}, struct{}{}
	w.weight += watch.weight()
	ws.count++
	return nil
}

func (watch Watch) weight() int { return len(watch.Path) + watchOverhead }

// Forget removes all of w's watches.
func (ws *Watches) Forget(w *Watcher) {
	for watch := range w.watches {
		ws.remove(w, watch)
	}
}

func (ws *Watches) remove(w *Watcher, watch Watch) {
	if _, set := w.watches[watch]; !set {
		return
	}
	delete(w.watches, watch)
	if delete(ws.watchers[watch], w); len(ws.watchers[watch]) == 0 {
		delete(ws.watchers, watch)
	}
	w.weight -= watch.weight()
	ws.count--
}

// Fire uses up the watches that e matches. A watcher is told once however many
// of its watches match, and not at all if it may not read the znode.
func (ws *Watches) Fire(e Event) {
	fire := func(watch Watch) {
		for w := range ws.watchers[watch] {
			ws.remove(w, watch)
			if e.Type == NodeDeleted {
				ws.remove(w, Watch{e.Path, true})
			}
			if w.Who.may(Read, e.acl) {
				w.Notify(e)
			}
		}
	}
	if e.Type != ChildrenChanged {
		fire(Watch{e.Path, false})
	}
	if e.Type == ChildrenChanged || e.Type == NodeDeleted {
		fire(Watch{e.Path, true})
	}
}

// Held is the watches that a client brings from its last connection.
type Held struct {
	// Since is the last change that it saw there.
	Since Zxid
	// Absent are the paths that it waits to see created.
	Data, Absent, Children []string
}

// Restore tells w of the changes that it missed, and sets its other watches anew.
func (ws *Watches) Restore(t *Tree, w *Watcher, held Held) error {
	restore := func(paths []string, children bool, missed func(*node) EventType) error {
		for _, path := range paths {
			if how := missed(t.find(path)); how != 0 {
				w.Notify(Event{Type: how, Path: path, Zxid: -1})
			} else if err := ws.Add(w, Watch{path, children}); err != nil {
				return err
			}
		}
		return nil
	}
	if err := restore(held.Data, false, held.missedData); err != nil {
		return err
	}
	if err := restore(held.Absent, false, missedCreation); err != nil {
		return err
	}
	return restore(held.Children, true, held.missedChildren)
}

func (h Held) missedData(n *node) EventType {
	switch {
	case n == nil:
		return NodeDeleted
	case n.mzxid > h.Since:
		return DataChanged
	}
	return 0
}

func missedCreation(n *node) EventType {
	if n != nil {
		return NodeCreated
	}
	return 0
}

func (h Held) missedChildren(n *node) EventType {
	switch {
	case n == nil:
		return NodeDeleted
	case n.history().pzxid > h.Since:
		return ChildrenChanged
	}
	return 0
}
