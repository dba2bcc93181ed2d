//go:build interop

package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/e2e"
	"bigc/node/e2e/apachezk"
)

// TestInteropZKAnswersAsApacheDoes gives bigc and Apache ZooKeeper the same random
// requests. Every reply, and the events that come before it, must agree.
func TestInteropZKAnswersAsApacheDoes(t *testing.T) {
	ours, theirs := zkAddrs(e2e.Start(t, 1).Nodes...)[0], apachezk.Start(t, 1)[0].Addr
	for seed := range uint64(10) {
		a, b := newZKPlayer(t, ours, seed), newZKPlayer(t, theirs, seed)
		for step := range 1500 {
			if got, want := a.play(), b.play(); got != want {
				t.Fatalf("seed %d, step %d:\nbigc:   %s\nApache: %s", seed, step, got, want)
			}
		}
	}
}

// zkPlayer makes random requests, and describes what comes of them.
type zkPlayer struct {
	*zk.Conn
	rng   *rand.Rand
	top   string
	zxids map[int64]int // numbered as they first appear, since Apache also spends them on failures

	mu     sync.Mutex
	events []string
}

func newZKPlayer(t *testing.T, addr string, seed uint64) *zkPlayer {
	p := &zkPlayer{rng: rand.New(rand.NewPCG(seed, 0)), top: fmt.Sprint("/seed", seed), zxids: map[int64]int{}}
	conn, _, err := zk.Connect([]string{addr}, 30*time.Second, zk.WithLogger(zkQuiet{}), zk.WithEventCallback(func(e zk.Event) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.Type != zk.EventSession {
			p.events = append(p.events, fmt.Sprint(e.Type, " ", e.Path))
		}
	}))
	e2e.Check(t, err)
	t.Cleanup(conn.Close)
	_, err = conn.Create(p.top, nil, 0, zkOpen)
	e2e.Check(t, err)
	if p.Conn = conn; seed%2 == 0 {
		e2e.Check(t, conn.AddAuth("digest", []byte("ann:secret")))
	}
	return p
}

func zkPick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (p *zkPlayer) path() string {
	path := p.top
	for range zkPick(p.rng, 1, 1, 2, 2, 3) {
		path += zkPick(p.rng, "/a", "/b", "/c")
	}
	return path
}

func (p *zkPlayer) data() []byte { return zkPick(p.rng, nil, []byte{}, []byte("data")) }

func (p *zkPlayer) version() int32 { return zkPick[int32](p.rng, -1, -1, -1, 0, 1) }

func (p *zkPlayer) acl() []zk.ACL {
	if p.rng.IntN(3) > 0 {
		return zkOpen
	}
	var acl []zk.ACL
	for range p.rng.IntN(4) {
		perms := p.rng.Int32N(32) | zkPick[int32](p.rng, 0, zk.PermAdmin, zk.PermAdmin)
		acl = append(acl, zkPick(p.rng,
			zk.WorldACL(perms)[0], zk.WorldACL(perms)[0], zk.AuthACL(perms)[0], zk.DigestACL(perms, "ann", "secret")[0],
			zk.ACL{Perms: perms, Scheme: "ip", ID: zkPick(p.rng, "127.0.0.0/8", "10.0.0.1", "nonsense")},
		))
	}
	return acl
}

func (p *zkPlayer) create() *zk.CreateRequest {
	return &zk.CreateRequest{Path: p.path(), Data: p.data(), Acl: p.acl(), Flags: zkPick[int32](p.rng, 0, 0, 0, 0, 0, 0, 1, 2, 3)}
}

func (p *zkPlayer) stat(s *zk.Stat) string {
	if s == nil {
		return "no stat"
	}
	var zxids []int
	for _, zxid := range []int64{s.Czxid, s.Mzxid, s.Pzxid} {
		if _, known := p.zxids[zxid]; !known {
			p.zxids[zxid] = len(p.zxids)
		}
		zxids = append(zxids, p.zxids[zxid])
	}
	return fmt.Sprint(zxids, s.Version, s.Cversion, s.Aversion, s.DataLength, s.NumChildren, s.EphemeralOwner == p.SessionID())
}

func (p *zkPlayer) play() string {
	outcome := p.request()
	p.mu.Lock()
	defer p.mu.Unlock()
	events := p.events
	p.events = nil
	return fmt.Sprintf("%v after %q", outcome, events)
}

func (p *zkPlayer) request() []any {
	switch path := p.path(); p.rng.IntN(11) {
	case 0, 1:
		req := p.create()
		made, err := p.Create(req.Path, req.Data, req.Flags, req.Acl)
		return []any{"create", *req, made, err}
	case 2, 3:
		return []any{"delete", path, p.Delete(path, p.version())}
	case 4:
		stat, err := p.Set(path, p.data(), p.version())
		return []any{"set", path, p.stat(stat), err}
	case 5:
		stat, err := p.SetACL(path, p.acl(), p.version())
		return []any{"setACL", path, p.stat(stat), err}
	case 6:
		acl, stat, err := p.GetACL(path)
		return []any{"getACL", path, acl, p.stat(stat), err}
	case 7:
		found, stat, _, err := p.ExistsW(path)
		return []any{"exists", path, found, p.stat(stat), err}
	case 8:
		data, stat, _, err := p.GetW(path)
		return []any{"get", path, data, data == nil, p.stat(stat), err}
	case 9:
		names, stat, _, err := p.ChildrenW(path)
		slices.Sort(names)
		return []any{"children", path, names, p.stat(stat), err}
	}
	var ops []any
	for range p.rng.IntN(4) {
		ops = append(ops, zkPick[any](p.rng, p.create(),
			&zk.DeleteRequest{Path: p.path(), Version: p.version()},
			&zk.SetDataRequest{Path: p.path(), Data: p.data(), Version: p.version()},
			&zk.CheckVersionRequest{Path: p.path(), Version: p.version()},
		))
	}
	results, err := p.Multi(ops...)
	outcome := []any{"multi", err}
	for i, r := range results {
		outcome = append(outcome, fmt.Sprintf("%#v", ops[i]), r.String, p.stat(r.Stat), r.Error)
	}
	return outcome
}
