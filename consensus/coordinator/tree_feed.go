package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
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
	// A reader that exits leaves its feed behind, so all feeds share a second bound. It
	// counts what each has waiting beyond feedAllowance.
	feedArrears   = 128 << 20
	feedAllowance = 64 << 10
)

// Subscription asks for changes at Path. Feed and Next come from the last answer.
type Subscription struct {
	Path      string
	Recursive bool
	// Once ends the feed with the first answer that has events.
	Once bool
	Feed string
	Next int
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
	tree    *Tree
	open    sync.Map // name -> *feed
	arrears atomic.Int64
}

type feed struct {
	reign   *group.Reign
	watcher znode.Watcher
	idle    *time.Timer
	arrived chan struct{}
	arrears *atomic.Int64 // of all feeds

	mu     sync.Mutex
	events []znode.Event
	first  int // the number of events[0]
	size   int
	ended  bool
}

func (fs *feeds) serve(ctx context.Context, c group.Call, req visit[Subscription]) (Changes, error) {
	s := req.Body
	known, _ := fs.open.Load(s.Feed)
	f, ok := known.(*feed)
	if !ok || f.reign != c.Reign || !f.acknowledge(s.Next) {
		if ok {
			f.drop()
		}
		return fs.begin(ctx, c, req)
	}
	for timeout := time.After(feedWait); ; {
		if events := f.page(); len(events) > 0 {
			if s.Once {
				f.drop()
			}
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
	f := &feed{reign: c.Reign, arrived: make(chan struct{}, 1), arrears: &fs.arrears}
	f.watcher = znode.Watcher{Who: req.Who, Notify: f.add}
	err := t.inspect(ctx, watch.Path, func() error {
		// It need not exist yet. One that may not be read would only ever be silent.
		if _, err := t.znodes.Read(&req.Who, watch.Path); errors.Is(err, fault.Denied) {
			return err
		}
		fs.open.Store(name, f)
		f.idle = time.AfterFunc(feedIdle, func() {
			fs.open.Delete(name)
			t.forget(&f.watcher)
			f.mu.Lock()
			defer f.mu.Unlock()
			f.end()
		})
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.watches.Add(&f.watcher, watch)
	})
	return Changes{Feed: name}, err
}

func (f *feed) add(e znode.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return
	}
	if f.resize(f.size + eventSize + len(e.Path)) {
		f.events = append(f.events, e)
	} else {
		f.end()
		f.idle.Reset(0)
	}
	wake(f.arrived)
}

// resize reports whether the feed may have so much waiting.
func (f *feed) resize(size int) bool {
	beyond := func(size int) int64 { return int64(max(0, size-feedAllowance)) }
	arrears := f.arrears.Add(beyond(size) - beyond(f.size))
	f.size = size
	return size <= feedAllowance || size <= feedBacklog && arrears <= feedArrears
}

// drop ends the feed now, and has its timer remove it.
func (f *feed) drop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.end()
	f.idle.Reset(0)
}

func (f *feed) end() {
	f.events, f.ended = nil, true
	f.resize(0)
}

// acknowledge drops the events before next, and reports whether the feed can go on from there.
func (f *feed) acknowledge(next int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended || next < f.first || next-f.first > len(f.events) {
		return false
	}
	size := f.size
	for _, e := range f.events[:next-f.first] {
		size -= eventSize + len(e.Path)
	}
	f.resize(size)
	f.events, f.first = f.events[next-f.first:], next
	f.idle.Reset(feedIdle)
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
