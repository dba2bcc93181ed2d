package coordinator

import (
	"context"
	"crypto/rand"
	"net/netip"
	"sync/atomic"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
)

// Session is one connection's hold on a znode session. Its owner must not make two
// calls at once, except that a write's done may use Who and Watch.
type Session struct {
	Tenure   znode.Tenure
	Password []byte
	Timeout  time.Duration

	tree    *Tree
	watcher znode.Watcher
	hangUp  func()
	active  atomic.Bool // the client has spoken since the last heartbeat
	lapse   *time.Timer
	gone    bool // guarded by tree.mu
	command []byte
}

// SessionRequest is a client's wish for a session.
type SessionRequest struct {
	// ID and Password name the session to resume. An ID of zero asks for a new one.
	ID       znode.SessionID
	Password []byte
	Timeout  time.Duration
	// Seen is the last change that the client has seen at any server.
	Seen znode.Zxid
	Addr netip.Addr
	// Pool is as in znode.Watcher.
	Pool *znode.WatchPool
	// Notify delivers a watch's event. HangUp says that the connection must close:
	// the session has expired or moved, or this node can no longer vouch for it.
	// Neither may block or call the Tree.
	Notify func(znode.Event)
	HangUp func()
}

const sessionPasswordSize = 16

// Connect opens or resumes a session, which the caller must Leave. The log decides,
// so fault.SessionExpired is final, and this replica is by then no older than
// anything the client has seen. After other errors another node may do better.
func (t *Tree) Connect(ctx context.Context, req SessionRequest) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, sessionCutOff)
	defer cancel()
	began := time.Now()
	// A node that is cut off stops here. A resume left in its queue would take the
	// session from a better node when the network heals.
	if err := t.group.Sync(ctx); err != nil {
		return nil, err
	}
	s := &Session{
		Password: req.Password, Timeout: min(max(req.Timeout, znode.MinTimeout), znode.MaxTimeout),
		tree: t, hangUp: req.HangUp, watcher: znode.Watcher{Who: znode.Identity{Addr: req.Addr}, Notify: req.Notify, Pool: req.Pool},
	}
	cmd, err := s.firstCommand(req)
	if err != nil {
		return nil, err
	}
	if err = t.commit(ctx, cmd, func(result any) { s.admit(result.(znode.Tenure), began) }); err != nil {
		s.Leave()
		return nil, err
	}
	return s, nil
}

// commit waits for cmd to be applied. If it succeeds, then runs at that moment, even
// after ctx has ended.
func (t *Tree) commit(ctx context.Context, cmd []byte, then func(result any)) error {
	applied := make(chan error, 1)
	err := t.group.Submit(ctx, cmd, func(result any, err error) {
		if err == nil {
			then(result)
		}
		applied <- err
	})
	if err != nil {
		return err
	}
	select {
	case err = <-applied:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Session) firstCommand(req SessionRequest) ([]byte, error) {
	if req.ID != 0 {
		if len(req.Password) != sessionPasswordSize {
			return nil, fault.SessionExpired
		}
		return znode.ResumeSession(req.ID, req.Password, s.Timeout), nil
	}
	var last znode.Zxid
	s.tree.View(func(t *znode.Tree) { last = t.Zxid() })
	if req.Seen > last {
		return nil, fault.Conflict.Errorf("the client has seen zxid %#x, but this cluster has only reached %#x: restart the client", req.Seen, last)
	}
	s.Password = make([]byte, sessionPasswordSize)
	rand.Read(s.Password)
	return znode.OpenSession(s.Password, s.Timeout), nil
}

// admit runs as the tenure begins, so that no later command can miss it.
func (s *Session) admit(tenure znode.Tenure, began time.Time) {
	t := s.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.gone {
		return
	}
	s.Tenure, s.lapse = tenure, time.AfterFunc(s.lease(began), s.hangUp)
	t.sessions[tenure.Session] = s
	select {
	case t.arrived <- struct{}{}:
	default:
	}
}

// Leave lets go of the session and drops its watches. The session lives on until
// it is resumed or expires.
func (s *Session) Leave() {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	s.tree.release(s)
}

func (t *Tree) release(s *Session) {
	s.gone = true
	t.watches.Forget(&s.watcher)
	if t.sessions[s.Tenure.Session] == s {
		s.lapse.Stop()
		delete(t.sessions, s.Tenure.Session)
	}
}

func (t *Tree) evict(s *Session) {
	t.release(s)
	s.hangUp()
}

func (t *Tree) evictAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sessions {
		t.evict(s)
	}
}

// Touch notes a sign of life from the client.
func (s *Session) Touch() { s.active.Store(true) }

// Who returns the identity that the client has proved on this connection.
func (s *Session) Who() *znode.Identity { return &s.watcher.Who }

// Authenticate adds to the identity. No write may be outstanding.
func (s *Session) Authenticate(scheme string, credentials []byte) error {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	return s.Who().Authenticate(scheme, credentials)
}

// LogIn adds the user that SASL has proved. No write may be outstanding.
func (s *Session) LogIn(user string) {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	s.Who().Login = user
}

// Write submits ops, to apply after the session's earlier writes. Unless Write
// fails, done runs once, under the rules of group.Submit. Its result is a
// *znode.Result, and an error means that the connection must close.
func (s *Session) Write(ctx context.Context, ops []znode.Op, done func(result any, err error)) error {
	cmd := znode.AppendWrite(s.command[:0], s.Tenure, s.Who(), ops)
	if cap(cmd) <= 4<<10 {
		s.command = cmd
	}
	return s.tree.group.Submit(ctx, cmd, done)
}

// Close ends the session after its earlier writes, and returns once its ephemeral
// znodes are gone. If it fails halfway, the leader removes the rest.
func (s *Session) Close(ctx context.Context) error {
	for over := false; ; {
		if err := s.tree.commit(ctx, znode.CloseSession(s.Tenure), func(result any) { over = result.(bool) }); err != nil || over {
			return err
		}
		s.Touch()
	}
}

// Held returns the tree to a caller that has it held still, in a write's done.
func (s *Session) Held() *znode.Tree { return s.tree.znodes }

// Watch sets a watch. The caller has the tree held still.
func (s *Session) Watch(watch znode.Watch) error {
	return s.withWatches(func(ws *znode.Watches) error { return ws.Add(&s.watcher, watch) })
}

// Watching reports whether the connection holds any of these watches, and removes
// them if asked to.
func (s *Session) Watching(path string, kinds []znode.WatchKind, remove bool) (found bool) {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	for _, kind := range kinds {
		watch := znode.Watch{Path: path, Kind: kind}
		if found = found || s.watcher.Has(watch); remove {
			s.tree.watches.Remove(&s.watcher, watch)
		}
	}
	return found
}

// WatchedPaths returns the paths of up to limit watches. Anyone may call it at any time.
func (s *Session) WatchedPaths(limit int) (paths []string) {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	for watch := range s.watcher.All() {
		if len(paths) >= limit {
			break
		}
		paths = append(paths, watch.Path)
	}
	return paths
}

// RestoreWatches sets the watches of an earlier connection, or fires them at once.
// The caller has the tree held still.
func (s *Session) RestoreWatches(held znode.Held) error {
	return s.withWatches(func(ws *znode.Watches) error { return ws.Restore(s.tree.znodes, &s.watcher, held) })
}

func (s *Session) withWatches(change func(*znode.Watches) error) error {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	if s.gone {
		return fault.SessionMoved
	}
	return change(&s.tree.watches)
}
