package zookeeper

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/znode"
)

// hoard makes n ephemeral znodes under /e.
func (w *wire) hoard(n int) {
	const batch = 10_000
	w.do(create("/e", znode.Persistent), nil)
	for range n / batch {
		w.do(multi(opMulti, slices.Repeat([]call{create("/e/", znode.EphemeralSequential)}, batch)...), nil)
	}
}

func (w *wire) count(path string) int32 {
	return w.do(call{opGetAllChildrenNumber, appendString(nil, path)}, nil).int()
}

func TestClosingAHoardOfEphemeralsGoesInSteps(t *testing.T) { startCluster(t, 3).closeHoard(100_000) }

// closeHoard closes a session that has n ephemeral znodes while another client
// writes, and returns the time of the slowest write.
func (c *cluster) closeHoard(n int) (slowest time.Duration) {
	hoarder := c.session(1)
	hoarder.hoard(n)
	other, watcher := c.session(1), c.session(1)
	watcher.do(read(opExists, "/e/0000000000", 1), nil)
	watcher.do(read(opExists, fmt.Sprintf("/e/%010d", n-1), 1), nil)
	hoarder.write(hoarder.encode(call{op: opCloseSession}))
	for other.count("/e") > 0 {
		began := time.Now()
		other.do(setData("/e", nil), nil)
		slowest = max(slowest, time.Since(began))
	}
	if first, last, closed := watcher.reply(), watcher.reply(), hoarder.reply(); first.zxid >= last.zxid || closed.zxid < last.zxid || closed.code != codeOK {
		c.t.Fatalf("the znodes went from zxid %d to %d, and the close got %+v", first.zxid, last.zxid, closed)
	}
	return slowest
}

func TestLeaderFinishesACloseThatWasCutOff(t *testing.T) {
	c := startCluster(t, 1)
	hoarder := c.session(0)
	hoarder.hoard(50_000)
	other := c.session(0)
	applied := make(chan any)
	must(t, c.groups[0].Submit(t.Context(), znode.CloseSession(znode.Tenure{Session: hoarder.id}), func(over any, _ error) {
		go func() { applied <- over }()
	}))
	if over := <-applied; over != false {
		t.Fatalf("the first step of the close gave %v", over)
	}
	if again := c.resume(0, hoarder); again.id != 0 {
		t.Fatal("a half-closed session was resumed")
	}
	grouptest.Eventually(t, "the rest are removed", func() bool { return other.count("/e") == 0 })
}

// importZnode gives a znode a past that would take years to come by.
func (c *cluster) importZnode(path string, past znode.Past) {
	op := znode.Op{Verb: znode.Import, Path: path, ACL: znode.Open, Past: &past}
	applied := make(chan error, 1)
	must(c.t, c.groups[0].Submit(c.t.Context(), znode.AppendWrite(nil, znode.Tenure{}, &znode.Identity{Rank: znode.Operator}, []znode.Op{op}),
		func(_ any, err error) { applied <- err }))
	must(c.t, <-applied)
}

func TestZxidHasNoRollover(t *testing.T) {
	c := startCluster(t, 3)
	c.importZnode("/a", znode.Past{Seen: math.MaxUint32 - 5})
	w := c.session(1)
	first := w.do(setData("/a", nil), nil).zxid
	for i := range znode.Zxid(10) {
		if got := w.do(setData("/a", nil), nil).zxid; got != first+i+1 {
			t.Fatalf("write %d after zxid %#x got %#x", i, first, got)
		}
	}
	if first >= math.MaxUint32 || first+10 <= math.MaxUint32 {
		t.Fatalf("the writes from %#x on did not cross 32 bits", first)
	}
	if moved := c.connect(2, coordinator.SessionRequest{Seen: first + 10}); moved.id == 0 {
		t.Fatalf("a client from past the mark got session %#x", moved.id)
	}
}

func TestSequenceNumbersKeepTheirOrderPast32Bits(t *testing.T) {
	c := startCluster(t, 1)
	c.importZnode("/a", znode.Past{Sequence: math.MaxInt32})
	c.importZnode("/b", znode.Past{Sequence: 9_999_999_999})
	w := c.session(0)
	for _, want := range []string{"/a/2147483647", "/a/2147483648", "/b/9999999999"} {
		if got := w.do(create(want[:3], znode.Sequential), nil).string(); got != want {
			t.Fatalf("created %s, want %s", got, want)
		}
	}
	w.do(create("/b/", znode.Sequential), fault.TooLarge)
}

func TestSlowWatcherIsDroppedAndMissesNothingUnawares(t *testing.T) {
	c := startCluster(t, 1)
	slow, brisk, writer := c.session(0), c.session(0), c.session(0)
	path := "/" + strings.Repeat("x", 512<<10)
	writer.do(create(path, znode.Persistent), nil)
	slow.do(addWatch("/", recursive), nil)
	last := brisk.do(addWatch(path, persistent), nil).zxid
	writes := 0
	for ; c.trees[0].Status().Connections == 3; writes++ {
		zxid := writer.do(setData(path, nil), nil).zxid
		if e := brisk.reply(); e.zxid != zxid || writes > 3*maxEvents/len(path) {
			t.Fatalf("after write %d, at zxid %d, the brisk watcher heard of %d", writes, zxid, e.zxid)
		}
	}
	if writes < maxEvents/len(path)-1 {
		t.Fatalf("dropped after only %d events", writes)
	}
	for frame, err := readFrame(slow.in, maxFrame); err == nil; frame, err = readFrame(slow.in, maxFrame) {
		if last++; znode.Zxid((&reader{rest: frame[4:]}).long()) != last {
			t.Fatalf("the slow watcher's events skip zxid %d", last)
		}
	}
	if c.resume(0, slow).id != slow.id {
		t.Fatal("the slow watcher lost its session")
	}
}

func TestSlowWatchersShareOneBound(t *testing.T) {
	c := startCluster(t, 1)
	const bound, crowd = 4 << 20, 8
	arrears := &c.servers[0].arrears
	arrears.Store(maxNodeArrears - bound)
	brisk, writer := c.session(0), c.session(0)
	path := "/" + strings.Repeat("x", allowance/2)
	writer.do(create(path, znode.Persistent), nil)
	brisk.do(addWatch(path, persistent), nil)
	var slow []*wire
	for i := range crowd {
		slow = append(slow, c.session(0))
		slow[i].do(addWatch(path, persistent), nil)
	}
	for writes := 0; c.trees[0].Status().Connections > 3; writes++ {
		zxid := writer.do(setData(path, nil), nil).zxid
		if e := brisk.reply(); e.zxid != zxid || writes >= maxEvents/len(path) {
			t.Fatalf("after write %d, at zxid %d, the brisk watcher heard of %d", writes, zxid, e.zxid)
		}
	}
	for _, w := range slow {
		w.Close()
	}
	grouptest.Eventually(t, "their share is given back", func() bool { return arrears.Load() == maxNodeArrears-bound })
	brisk.do(call{op: opPing}, nil)
}

func TestClientThatReadsALongBacklogKeepsItsSession(t *testing.T) {
	c := startCluster(t, 1)
	writer := c.session(0)
	writer.do(create("/a", znode.Persistent), nil)
	writer.do(setData("/a", make([]byte, 1_000_000)), nil)
	w := c.connect(0, coordinator.SessionRequest{Timeout: znode.MinTimeout})
	w.write(w.encode(multi(opMultiRead, slices.Repeat([]call{read(opGetData, "/a", 0)}, 60)...)))
	size, err := w.in.Peek(4)
	must(t, err)
	const sips = 60 // which together take longer than the timeout
	for left := 4 + int64((&reader{rest: size}).int()); left > 0; time.Sleep(3 * znode.MinTimeout / 2 / sips) {
		n, err := io.CopyN(io.Discard, w.in, min(left, 1_000_000))
		must(t, err)
		left -= n
	}
	w.do(call{op: opPing}, nil)
}

func TestMultiReadCannotGrowWithoutBound(t *testing.T) {
	w := startCluster(t, 1).session(0)
	w.do(create("/a", znode.Persistent), nil)
	w.do(setData("/a", make([]byte, 1_000_000)), nil)
	r := w.do(multi(opMultiRead, slices.Repeat([]call{read(opGetData, "/a", 0)}, 50_000)...), nil)
	refused := appendLastItem(appendFailedItem(nil, codeOf(fault.TooLarge)))
	if size := len(r.rest); size > maxReply+2<<20 || !slices.Equal(r.rest[size-len(refused):], refused) {
		t.Fatalf("a reply of %d bytes", size)
	}
}

func TestFloodsCostOnlyTheirSender(t *testing.T) {
	c := startCluster(t, 1)
	const limit = 50
	c.servers[0].mu.Lock()
	c.servers[0].perSource = limit
	c.servers[0].mu.Unlock()
	bystander := c.session(0)
	bystander.do(create("/e", znode.Ephemeral), nil)

	var held []*wire
	for range limit {
		w := dial(t, lodging, c.addrs[0]).greet(coordinator.SessionRequest{Timeout: znode.MaxTimeout})
		w.write(appendInt(nil, maxFrame)) // and never the frame
		held = append(held, w)
	}
	for range 200 {
		dial(t, lodging, c.addrs[0]).wantEnd()
	}
	c.session(0).do(setData("/e", nil), nil)

	for _, w := range held {
		w.Close()
	}
	grouptest.Eventually(t, "the flood has drained", func() bool { return strings.Contains(c.word(lodging, 0, "ruok"), "imok") })
	for _, size := range []int{-1, 0, 7, maxFrame + 1, math.MaxInt32} {
		w := c.session(0)
		w.write(append(appendInt(nil, size), make([]byte, 7)...))
		w.wantEnd()
	}
	for _, nonsense := range [][]byte{appendInt(nil, maxGreeting+1), appendBuffer(nil, []byte("short"))} {
		w := c.socket(0)
		w.write(nonsense)
		w.wantEnd()
	}
	bystander.do(setData("/e", nil), nil)
}

func (c *cluster) word(source string, i int, word string) string {
	w := dial(c.t, source, c.addrs[i])
	defer w.Close()
	_, _ = fmt.Fprint(w, word) // a refusal shows as no answer
	answer, _ := io.ReadAll(w)
	return string(answer)
}
