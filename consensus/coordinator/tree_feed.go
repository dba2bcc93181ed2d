package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/znode"
)

// A feed is a persistent watch for a Visitor. The leader keeps its events until the
// next call shows that they have arrived. It is not replicated, and ends with the reign.
var znodeChanges = group.Query[visit[Subscription], Changes]("znode.changes")

const (
	feedWait    = 2 * time.Second // for an event, before an empty answer
	feedIdle    = time.Minute     // between calls, before a feed is dropped
	feedBacklog = 32 << 20        // bytes of events that wait, past which a feed ends
	eventSize   = 64              // besides its path
)

// Subscription asks for changes at Path. Feed and Next come from the last answer.
type Subscription struct {
	Path      string
	Recursive bool
	Feed      string
	Next      int
}

// Changes continues a feed, or has a new one's name and no events. In the second case
// any changes since the last answer were missed.
type Changes struct {
	Feed   string
	Events []znode.Event
	Next   int
}

// Changes waits a little for changes.
func (v Visitor) Changes(ctx context.Context, s Subscription) (Changes, error) {
	return ask(ctx, v, znodeChanges, s)
}

type feeds struct {
	tree *Tree
	open sync.Map // name -> *feed
}

type feed struct {
	reign   *group.Reign
	watcher znode.Watcher
	idle    *time.Timer
	arrived chan struct{}

	mu     sync.Mutex
	events []znode.Event
	first  int // the number of events[0]
	size   int // stays over feedBacklog once an event is dropped
}

func (fs *feeds) serve(ctx context.Context, c group.Call, req visit[Subscription]) (Changes, error) {
	s := req.Body
	known, _ := fs.open.Load(s.Feed)
	f, ok := known.(*feed)
	if !ok || f.reign != c.Reign || !f.acknowledge(s.Next) {
		if ok {
			f.idle.Reset(0)
		}
		return fs.begin(ctx, c, req)
	}
	f.idle.Reset(feedIdle)
	for timeout := time.After(feedWait); ; {
		if events := f.page(); len(events) > 0 {
			return Changes{s.Feed, events, s.Next + len(events)}, nil
		}
		select {
		case <-f.arrived:
		case <-timeout:
			return Changes{Feed: s.Feed, Next: s.Next}, nil
		case <-ctx.Done():
			return Changes{}, ctx.Err()
		}
	}
}

func (fs *feeds) begin(ctx context.Context, c group.Call, req visit[Subscription]) (Changes, error) {
	t, name, watch := fs.tree, rand.Text(), znode.Watch{Path: req.Body.Path, Kind: znode.PersistentWatch}
	if req.Body.Recursive {
		watch.Kind = znode.RecursiveWatch
	}
	f := &feed{reign: c.Reign, arrived: make(chan struct{}, 1)}
	f.watcher = znode.Watcher{Who: req.Who, Notify: f.add}
	err := t.inspect(ctx, watch.Path, func() error {
		// It need not exist yet. One that may not be read would only ever be silent.
		if _, err := t.znodes.Read(&req.Who, watch.Path); errors.Is(err, fault.Denied) {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.watches.Add(&f.watcher, watch)
	})
	if err != nil {
		return Changes{}, err
	}
	f.idle = time.AfterFunc(feedIdle, func() {
		fs.open.Delete(name)
		t.forget(&f.watcher)
	})
	fs.open.Store(name, f)
	return Changes{Feed: name}, nil
}

func (f *feed) add(e znode.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size += eventSize + len(e.Path); f.size > feedBacklog {
		f.events = nil
	} else {
		f.events = append(f.events, e)
	}
	wake(f.arrived)
}

// acknowledge drops the events before next, and reports whether the feed can go on from there.
func (f *feed) acknowledge(next int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size > feedBacklog || next < f.first || next-f.first > len(f.events) {
		return false
	}
	for _, e := range f.events[:next-f.first] {
		f.size -= eventSize + len(e.Path)
	}
	f.events, f.first = f.events[next-f.first:], next
	return true
}

func (f *feed) page() []znode.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := 0
	for size := 0; n < len(f.events) && size < znodePageSize; n++ {
		size += eventSize + len(f.events[n].Path)
	}
	return f.events[:n]
}
