package zookeeper

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/znode"
)

func (c *cluster) lodger() *wire {
	return dial(c.t, lodging, c.addrs[0]).greet(coordinator.SessionRequest{Timeout: znode.MaxTimeout})
}

func (c *cluster) lodgersShare() *share {
	c.servers[0].mu.Lock()
	defer c.servers[0].mu.Unlock()
	return c.servers[0].shares[source{user: "ann"}]
}

func TestUnreadRepliesCostOnlyTheirSource(t *testing.T) {
	c := startCluster(t, 1)
	bystander, idle := c.session(0), c.lodger()
	bystander.do(create("/a", znode.Persistent), nil)
	bystander.do(setData("/a", make([]byte, 1_000_000)), nil)
	const size, flood = 60, 12
	huge := multi(opMultiRead, slices.Repeat([]call{read(opGetData, "/a", 0)}, size)...)
	var answered []*wire
	for range flood {
		w := c.lodger()
		w.write(w.encode(huge))
		if _, err := w.in.Peek(4); err == nil {
			answered = append(answered, w)
		}
	}
	if want := maxArrears / (size * 1_000_000); len(answered) != want {
		t.Fatalf("%d replies are held, want %d", len(answered), want)
	}
	bystander.do(huge, nil)
	idle.do(read(opExists, "/a", 0), nil)
	for _, w := range answered {
		w.Close()
	}
	grouptest.Eventually(t, "the share is given back", func() bool { return c.servers[0].arrears.Load() == 0 })
	idle.do(huge, nil)
}

func TestPartialRequestsHoldUpOnlyTheirSource(t *testing.T) {
	c := startCluster(t, 1)
	var stalled []*wire
	for i := range maxArriving / maxFrame {
		stalled = append(stalled, c.lodger())
		stalled[i].write(appendInt(nil, maxFrame))
	}
	grouptest.Eventually(t, "the share is used up", func() bool {
		arriving := c.lodgersShare().arriving
		free := arriving.TryAcquire(4 << 10)
		if free {
			arriving.Release(4 << 10)
		}
		return !free
	})
	late, large := c.lodger(), setData("/", make([]byte, 8<<10))
	late.write(late.encode(large))
	before := c.session(0).do(large, nil).zxid
	stalled[0].Close()
	if r := late.reply(); r.code != codeOK || r.zxid <= before {
		t.Fatalf("the request that had to wait got %+v, after zxid %d", r, before)
	}
}

func TestWatchesOfOneSourceShareABound(t *testing.T) {
	c := startCluster(t, 1)
	lodgers, long := []*wire{c.lodger(), c.lodger(), c.lodger()}, strings.Repeat("x", 1_000_000)
	const fit = 512 << 20 / 1_000_205
	for i := range fit {
		lodgers[i%3].do(addWatch(fmt.Sprintf("/%04d%s", i, long), persistent), nil)
	}
	another := addWatch("/last"+long, persistent)
	lodgers[0].do(another, fault.TooLarge)
	c.session(0).do(another, nil)
	lodgers[1].do(call{op: opCloseSession}, nil)
	grouptest.Eventually(t, "the watches end with the connection, just after that reply", func() bool {
		lodgers[0].write(lodgers[0].encode(another))
		return lodgers[0].reply().code == codeOK
	})
}
