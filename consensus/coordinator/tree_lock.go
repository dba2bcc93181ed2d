package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// A lock is ZooKeeper's recipe: contenders are the ephemeral children of a znode, and
// the oldest holds it. Here the leader takes the steps, for a client that has no
// connection and renews its session through whichever node answers.
var (
	lockJoin   = group.Query[visit[Candidacy], Ticket]("lock.join")
	lockRenew  = group.Query[renewal, Standing]("lock.renew")
	lockLeave  = group.Query[Ticket, struct{}]("lock.leave")
	lockHolder = group.Query[visit[treePlace], Standing]("lock.holder")
)

// Each library sees only the children that are named its way, so a contender makes
// one for each: kazoo's Lock and Election; Curator's mutex and LeaderSelector; and in
// an election, Curator's LeaderLatch. go-zookeeper reads the first two, and fails on the third.
var contenderNames = []string{"bigc__lock__", "bigc-lock-", "bigc-latch-"}

// Candidacy is a wish for a lock.
type Candidacy struct {
	Path, Name string
	Timeout    time.Duration
	Election   bool
}

// Ticket is a place in a lock's queue. Whoever has it can renew it or give it up.
type Ticket struct {
	Session  znode.SessionID
	Password []byte
	Znode    string
}

// Standing says who holds a lock.
type Standing struct {
	Held   bool // by the ticket that asked
	Holder string
	// Fence is higher for each holder than for all before it.
	Fence znode.Zxid
}

type renewal struct {
	Ticket Ticket
	Held   bool
	Wait   time.Duration
}

var (
	errLockLost = fault.SessionExpired.Errorf("its session expired, or its znode was deleted")
	operator    = znode.Identity{Rank: znode.Operator}
)

// Join enters the queue of a lock, making its znode if there is none. That is no container,
// as a kazoo Lock fails if it vanishes.
func (v Visitor) Join(ctx context.Context, c Candidacy) (Ticket, error) {
	if c.Timeout < znode.MinTimeout || c.Timeout > znode.MaxTimeout {
		return Ticket{}, fault.Invalid.Errorf("a timeout of %s is out of range: give one from %s to %s", c.Timeout, znode.MinTimeout, znode.MaxTimeout)
	}
	for {
		ticket, err := ask(ctx, v, lockJoin, c)
		if !errors.Is(err, fault.NotFound) {
			return ticket, err
		}
		_, err = v.CreateAll(ctx, znode.Op{Verb: znode.Create, Path: c.Path, ACL: znode.Open})
		if err != nil && !errors.Is(err, fault.Exists) {
			return Ticket{}, err
		}
	}
}

// Renew keeps a ticket for its timeout from the start of the call, provided that it had
// not lapsed by the end. If held says whether it has the lock, Renew waits that long for
// a change. It fails with fault.SessionExpired once the ticket is worthless.
func (t *Tree) Renew(ctx context.Context, ticket Ticket, held bool, wait time.Duration) (Standing, error) {
	return lockRenew.Do(ctx, t.group, trust.Caller{}, renewal{ticket, held, min(wait, znode.MinTimeout)})
}

// Leave gives up a ticket, and the lock if it has it.
func (t *Tree) Leave(ctx context.Context, ticket Ticket) error {
	_, err := lockLeave.Do(ctx, t.group, trust.Caller{}, ticket)
	return err
}

// Holder says who has a lock. It fails with fault.NotFound if no one does.
func (v Visitor) Holder(ctx context.Context, path string) (Standing, error) {
	return ask(ctx, v, lockHolder, treePlace{Path: path})
}

// serveJoin is safe to repeat, in that a ticket that no one receives expires.
func (t *Tree) serveJoin(ctx context.Context, c group.Call, req visit[Candidacy]) (Ticket, error) {
	wish, names := req.Body, contenderNames[:2]
	if wish.Election {
		names = contenderNames
	}
	// Renewals tell who else stands, so joining takes the right to read that.
	if err := t.readZnode(ctx, visit[treePlace]{req.Who, treePlace{Path: wish.Path}}, func(znode.Entry) {}); err != nil {
		return Ticket{}, err
	}
	var ops []znode.Op
	for _, name := range names {
		op := znode.Op{Verb: znode.Create, Path: znode.Join(wish.Path, name), Data: []byte(wish.Name), ACL: znode.Open, Mode: znode.EphemeralSequential}
		if err := op.Vet(); err != nil {
			return Ticket{}, err
		}
		ops = append(ops, op)
	}
	password := make([]byte, sessionPasswordSize)
	rand.Read(password)
	opened, err := c.Reign.Commit(ctx, znode.OpenSession(password, wish.Timeout))
	if err != nil {
		return Ticket{}, err
	}
	tenure := opened.(znode.Tenure)
	done, err := Visitor{t, c.Caller, req.Who}.writeAs(ctx, tenure, ops)
	if err != nil {
		return Ticket{}, err
	}
	return Ticket{tenure.Session, password, done[0].Path}, nil
}

func (t *Tree) serveLeave(ctx context.Context, c group.Call, ticket Ticket) (_ struct{}, err error) {
	tenure, valid := znode.Tenure{Session: ticket.Session}, false
	if t.group.View(func() { valid = t.znodes.Proves(tenure, ticket.Password) }); valid {
		_, err = c.Reign.Commit(ctx, znode.CloseSession(tenure))
	}
	return struct{}{}, err
}

func (t *Tree) serveRenew(ctx context.Context, c group.Call, req renewal) (Standing, error) {
	if err := t.group.Sync(ctx); err != nil { // a deposed leader may not know of the ticket
		return Standing{}, err
	}
	changed := make(chan struct{}, 1)
	watcher := &znode.Watcher{Who: operator, Notify: func(znode.Event) { wake(changed) }}
	defer t.forget(watcher)
	standing, err := t.standing(req, watcher)
	if err != nil {
		return standing, err
	}
	if _, err := t.serveHeartbeat(ctx, c, []znode.Tenure{{Session: req.Ticket.Session}}); err != nil || standing.Held != req.Held {
		return standing, err
	}
	select {
	case <-changed:
		return t.standing(req, watcher)
	case <-time.After(req.Wait):
		return standing, nil
	case <-ctx.Done():
		return standing, ctx.Err()
	}
}

// standing has watcher told when the znode just ahead of the ticket's goes, or else its own.
func (t *Tree) standing(req renewal, watcher *znode.Watcher) (standing Standing, err error) {
	ticket := req.Ticket
	t.group.View(func() {
		own, missing := t.znodes.Read(&operator, ticket.Znode)
		if missing != nil || own.Stat().EphemeralOwner != ticket.Session || !t.znodes.Proves(znode.Tenure{Session: ticket.Session}, ticket.Password) {
			err = errLockLost
			return
		}
		mine := contender{ticket.Znode, own}
		var ahead []contender
		if !req.Held { // no one can come to be older than a holder
			ahead = slices.DeleteFunc(t.contenders(znode.Parent(ticket.Znode)), func(c contender) bool { return byAge(c, mine) >= 0 })
		}
		holder, watched := mine, mine
		if len(ahead) > 0 {
			holder, watched = slices.MinFunc(ahead, byAge), slices.MaxFunc(ahead, byAge)
		}
		standing = t.heldBy(holder, &znode.Identity{})
		standing.Held = len(ahead) == 0
		t.mu.Lock()
		defer t.mu.Unlock()
		err = t.watches.Add(watcher, znode.Watch{Path: watched.path})
	})
	return standing, err
}

func (t *Tree) serveHolder(ctx context.Context, _ group.Call, req visit[treePlace]) (standing Standing, _ error) {
	err := t.readZnode(ctx, req, func(znode.Entry) {
		if all := t.contenders(req.Body.Path); len(all) > 0 {
			standing = t.heldBy(slices.MinFunc(all, byAge), &req.Who)
		}
	})
	if errors.Is(err, fault.NotFound) || err == nil && standing.Fence == 0 {
		err = fault.NotFound.Errorf("no one holds %s", req.Body.Path)
	}
	return standing, err
}

type contender struct {
	path string
	znode.Entry
}

func byAge(a, b contender) int { return cmp.Compare(a.Stat().Czxid, b.Stat().Czxid) }

// heldBy gives the holder's name only if who may read it.
func (t *Tree) heldBy(c contender, who *znode.Identity) Standing {
	standing := Standing{Holder: c.path, Fence: c.Stat().Czxid}
	if e, err := t.znodes.Read(who, c.path); err == nil && len(e.Data()) > 0 {
		standing.Holder = string(e.Data())
	}
	return standing
}

func (t *Tree) contenders(lock string) (all []contender) {
	parent, _ := t.znodes.Read(&operator, lock) // the caller has seen it
	for name := range parent.Children("") {
		path := znode.Join(lock, name)
		if e, err := t.znodes.Read(&operator, path); err == nil && e.Stat().EphemeralOwner != 0 {
			all = append(all, contender{path, e})
		}
	}
	return all
}

func (t *Tree) forget(w *znode.Watcher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watches.Forget(w)
}

func wake(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}
