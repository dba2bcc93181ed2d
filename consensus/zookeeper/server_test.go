package zookeeper

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/znode"
)

var open = zk.WorldACL(zk.PermAll)

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestStockClientThroughEveryKindOfNode(t *testing.T) {
	c := startCluster(t, 4)
	for i, kind := range map[int]string{0: "leader", 1: "follower", 3: "observer"} {
		client, top := c.stock(i), "/"+kind
		_, _, created, err := client.ExistsW(top)
		must(t, err)
		_, err = client.Create(top, nil, 0, open)
		must(t, err)
		if e := <-created; e.Type != zk.EventNodeCreated || e.Path != top {
			t.Fatalf("event %+v", e)
		}
		if data, _, err := client.Get(top); data != nil || err != nil {
			t.Fatalf("null data came back as %q, %v", data, err)
		}

		large := bytes.Repeat([]byte{0, 0xff}, 500_000)
		results, err := client.Multi(
			&zk.CheckVersionRequest{Path: top},
			&zk.CreateRequest{Path: top + "/n-", Acl: open, Flags: zk.FlagEphemeral | zk.FlagSequence},
			&zk.SetDataRequest{Path: top, Data: large},
		)
		if err != nil || results[1].String != top+"/n-0000000000" || results[2].Stat.Version != 1 {
			t.Fatalf("multi: %+v, %v", results, err)
		}
		results, _ = client.Multi(
			&zk.DeleteRequest{Path: results[1].String}, &zk.CheckVersionRequest{Path: top}, &zk.DeleteRequest{Path: top, Version: -1})
		if results[0].Error != nil || !errors.Is(results[1].Error, zk.ErrBadVersion) || results[2].Error == nil {
			t.Fatalf("failed multi: %+v", results)
		}
		if data, stat, err := client.Get(top); !bytes.Equal(data, large) || stat.NumChildren != 1 {
			t.Fatalf("read %d bytes, %+v, %v", len(data), stat, err)
		}

		// The address that counts is the client's, even through a relay.
		_, err = client.SetACL(top, []zk.ACL{{Perms: zk.PermRead | zk.PermAdmin, Scheme: "ip", ID: home}}, 0)
		must(t, err)
		_, err = client.Set(top, nil, -1)
		wantErr(t, err, zk.ErrNoAuth)
		must(t, client.AddAuth("digest", []byte("ann:secret")))
		_, err = client.SetACL(top, zk.AuthACL(zk.PermAll), 1)
		must(t, err)
		if acl, _, err := client.GetACL(top); !slices.Equal(acl, zk.DigestACL(zk.PermAll, "ann", "secret")) {
			t.Fatalf("ACL %v, %v", acl, err)
		}
		client.Close()

		other := c.stock(2)
		_, err = other.Sync(top)
		must(t, err)
		_, _, err = other.Children(top)
		wantErr(t, err, zk.ErrNoAuth)
		_, _, err = other.Get(top + "/n-0000000000")
		wantErr(t, err, zk.ErrNoNode)

		stats, ok := zk.FLWSrvr(c.addrs[i:i+1], time.Minute)
		if !ok || kind != "observer" && stats[0].Mode.String() != kind || stats[0].NodeCount < 5 {
			t.Fatalf("srvr of the %s: %+v", kind, stats[0])
		}
		for word, want := range map[string]string{"ruok": "imok", "isro": "rw", "mntr": "state\t" + kind, "stmk": "not executed"} {
			w := c.socket(i)
			w.write([]byte(word + "\n"))
			must(t, w.Conn.(*net.TCPConn).CloseWrite())
			if got, _ := io.ReadAll(w); !strings.Contains(string(got), want) {
				t.Fatalf("%s of the %s: %q", word, kind, got)
			}
		}
	}
}

func TestPipelinedRequestsKeepTheirOrder(t *testing.T) {
	w := startCluster(t, 3).session(1)
	w.do(create("/a", znode.Persistent), nil)
	const rounds = 3 * maxPipeline
	var calls []call
	for i := range rounds {
		calls = append(calls, setData("/a", fmt.Append(nil, i)), read(opGetData, "/a", 1))
		if i%100 == 0 {
			calls = append(calls, read(opGetChildren, "/a", 0))
		}
	}
	xid := w.xid
	requests := w.encode(calls...)
	go func() { _, _ = w.Write(requests) }()

	var last znode.Zxid
	writes := 0
	for _, call := range calls {
		// The watch of the last read fires just before the reply to this write.
		if call.op == opSetData && writes > 0 {
			if e := w.reply(); e.xid != -1 || e.zxid != last+1 || e.int() != int32(znode.DataChanged) {
				t.Fatalf("before write %d came %+v", writes, e)
			}
		}
		r := w.reply()
		if xid++; r.xid != xid || r.code != codeOK || r.zxid < last {
			t.Fatalf("in place of the reply to %d after zxid %d came %+v", xid, last, r)
		}
		if last = r.zxid; call.op == opSetData {
			writes++
		} else if call.op == opGetData && r.string() != fmt.Sprint(writes-1) {
			t.Fatalf("the read after write %d saw another", writes)
		}
	}
}

func TestWritePipelinedBehindSetACLMeetsTheNewACL(t *testing.T) {
	w := startCluster(t, 1).session(0)
	nobody := []znode.Grant{{Perms: znode.All, Scheme: "digest", ID: "ann:x"}}
	lock := call{opSetACL, appendInt(appendACL(appendString(nil, "/a"), nobody), -1)}
	w.write(w.encode(create("/a", znode.Persistent), lock, setData("/a", nil), read(opGetData, "/a", 0)))
	for i, want := range []error{nil, nil, fault.Denied, fault.Denied} {
		if r := w.reply(); r.code != codeOf(want) {
			t.Fatalf("request %d: code %d, want %v", i, r.code, want)
		}
	}
}

func TestSlowReaderHarmsOnlyItself(t *testing.T) {
	c := startCluster(t, 1)
	slow, other := c.session(0), c.session(0)
	large := bytes.Repeat([]byte("x"), 500<<10)
	other.do(create("/large", znode.Persistent), nil)
	other.do(setData("/large", large), nil)
	const reads = 400
	slow.write(slow.encode(append(slices.Repeat([]call{read(opGetData, "/large", 1)}, reads), create("/last", 0))...))
	for range 100 {
		other.do(setData("/large", large), nil)
	}
	other.do(read(opExists, "/last", 0), fault.NotFound) // the server has stopped reading
	for got := 0; got < reads; {
		if r := slow.reply(); r.xid != -1 {
			if got++; !bytes.Equal(r.buffer(), large) {
				t.Fatalf("reply %d is wrong", got)
			}
		}
	}
	grouptest.Eventually(t, "the last request is served", func() bool { return c.trees[0].Status().Nodes == 6 })
}

func TestSessionMovesWithItsWatches(t *testing.T) {
	c := startCluster(t, 3)
	first := c.session(1)
	seen := first.do(create("/e", znode.Ephemeral), nil).zxid

	if guess := c.resume(2, &wire{id: first.id, password: make([]byte, 16)}); guess.id != 0 || guess.timeout != 0 {
		t.Fatalf("a wrong password got %+v", guess)
	}
	first.do(setData("/e", nil), nil)
	second := c.resume(2, first)
	if second.id != first.id {
		t.Fatalf("resumed %x as %x", first.id, second.id)
	}
	first.wantEnd()

	watches := appendInt(appendInt(appendString(appendInt(appendLong(nil, seen), 1), "/e"), 0), 0)
	second.write(second.encode(call{opSetWatches, watches}))
	if e, r := second.reply(), second.reply(); e.xid != -1 || e.int() != int32(znode.DataChanged) || r.xid != second.xid {
		t.Fatalf("setWatches: %+v, %+v", e, r)
	}
	second.do(call{op: opCloseSession}, nil)
	second.wantEnd()
	c.session(0).do(read(opExists, "/e", 0), fault.NotFound)
	if again := c.resume(0, first); again.id != 0 {
		t.Fatal("a closed session was resumed")
	}
}

func TestOnlySilentSessionsExpire(t *testing.T) {
	c := startCluster(t, 3)
	began := time.Now()
	lively := c.connect(1, coordinator.SessionRequest{Timeout: time.Millisecond})
	lively.do(create("/lively", znode.Ephemeral), nil)
	// Twice over, so that the lively session is far past its first timeout.
	for range 2 {
		silent := c.connect(2, coordinator.SessionRequest{Timeout: time.Millisecond})
		silent.do(create("/silent", znode.Ephemeral), nil)
		lively.do(call{opSync, appendString(nil, "/")}, nil)
		grouptest.Eventually(t, "the silent session expires", func() bool {
			lively.write(lively.encode(read(opExists, "/silent", 0)))
			return lively.reply().code != codeOK
		})
		silent.wantEnd()
	}
	if lively.timeout != znode.MinTimeout || time.Since(began) < 2*znode.MinTimeout {
		t.Fatalf("timeout %v; two expiries took %v", lively.timeout, time.Since(began))
	}
	lively.do(read(opExists, "/lively", 0), nil)
}

func TestConnectionOutlivesTheLeaderButNotTheQuorum(t *testing.T) {
	c := startCluster(t, 3)
	w := c.session(1)
	w.do(create("/e", znode.Ephemeral), nil)
	c.Stop(c.groups[0])
	w.do(setData("/e", nil), nil)

	c.Stop(c.groups[2])
	w.write(w.encode(setData("/e", nil)))
	w.wantEnd()
	// With no quorum to ask, the node must not claim that the session has expired.
	again := c.socket(1)
	again.write(greeting(coordinator.SessionRequest{ID: w.id, Password: w.password}))
	again.wantEnd()
}

func TestRefusals(t *testing.T) {
	c := startCluster(t, 1)
	w := c.session(0)
	for _, op := range []opcode{opCheck, 20, 999} {
		w.do(call{op: op}, fault.Unsupported)
	}
	w.do(create("/zookeeper/quota/a", znode.Persistent), fault.Unsupported)
	if w.write(w.encode(call{op: opReconfig})); w.reply().code != codeNoReconfig {
		t.Fatal("reconfig was not refused as disabled")
	}
	w.do(create("/bigc", znode.Persistent), fault.Denied)
	w.do(call{opAuth, appendBuffer(appendString(appendInt(nil, 0), "magic"), nil)}, fault.Unauthenticated)
	w.wantEnd()

	w = c.session(0)
	w.do(call{opCreate, appendInt(nil, 1<<30)}, fault.Corrupt)
	w.write(appendBuffer(nil, []byte{0}))
	w.wantEnd()

	w = c.session(0)
	w.write(appendInt(nil, maxFrame+1))
	w.wantEnd()

	w = c.socket(0)
	w.write(greeting(coordinator.SessionRequest{Seen: 1 << 40}))
	w.wantEnd()

	stranger, err := dialFrom(abroad, c.addrs[0])
	must(t, err)
	defer stranger.Close()
	_, _ = stranger.Write(greeting(coordinator.SessionRequest{}))
	if answer, _ := io.ReadAll(stranger); len(answer) > 0 {
		t.Fatalf("a stranger was answered: %q", answer)
	}
}
