package znode

// Held is the watches that a client brings from its last connection.
type Held struct {
	// Since is the last change that it saw there.
	Since Zxid
	// Absent are the paths that it waits to see created.
	Data, Absent, Children []string
	// What these missed is not made up for, as in ZooKeeper.
	Persistent, Recursive []string
}

// Restore tells w of the changes that it missed and may read, and sets its other watches anew.
func (ws *Watches) Restore(t *Tree, w *Watcher, held Held) error {
	for _, list := range []struct {
		paths  []string
		kind   WatchKind
		missed func(*node) EventType
	}{
		{held.Data, DataWatch, held.missedData},
		{held.Absent, DataWatch, missedCreation},
		{held.Children, ChildWatch, held.missedChildren},
		{held.Persistent, PersistentWatch, missedNothing},
		{held.Recursive, RecursiveWatch, missedNothing},
	} {
		for _, path := range list.paths {
			n := t.find(path)
			if how := list.missed(n); how == 0 {
				if err := ws.Add(w, Watch{path, list.kind}); err != nil {
					return err
				}
			} else if n == nil || w.Who.may(Read, n.acl) {
				w.Notify(Event{Type: how, Path: path, Zxid: -1})
			}
		}
	}
	return nil
}

func missedNothing(*node) EventType { return 0 }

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
