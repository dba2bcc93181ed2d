//go:build interop && linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-zookeeper/zk"
	"golang.org/x/sys/unix"
)

// register is a znode's state. Every write has its own value.
type register struct {
	value   string
	version int32
}

// access is a sync and a read or, with a value, a write on condition of the version.
type access struct {
	path string
	register
}

// accessResult has what was read, or what a write that succeeded left.
type accessResult struct {
	register
	refused, unknown bool
}

var registers = []string{"/a", "/b", "/c", "/d", "/e", "/f", "/g", "/h"}

var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byPath := map[string][]porcupine.Operation{}
		for _, op := range history {
			path := op.Input.(access).path
			byPath[path] = append(byPath[path], op)
		}
		return slices.Collect(maps.Values(byPath))
	},
	Init: func() any { return register{} },
	Step: func(state, input, output any) (bool, any) {
		now, in, out := state.(register), input.(access), output.(accessResult)
		switch {
		case in.value == "":
			return out.register == now, now
		case in.version != now.version:
			return out.refused || out.unknown, now
		}
		next := register{in.value, now.version + 1}
		return out.unknown || !out.refused && out.register == next, next
	},
}

// history is what go-zookeeper clients saw, two on each host. Each knows only its own host's
// node, so those on the wrong side of a partition go on asking there.
type history struct {
	t       *testing.T
	began   time.Time
	stopped atomic.Bool
	clients sync.WaitGroup
	conns   []*zk.Conn
	written map[*host]*atomic.Int64

	mu  sync.Mutex
	ops []porcupine.Operation
}

func recordHistory(t *testing.T, hosts []*host) *history {
	h := &history{t: t, began: time.Now(), written: map[*host]*atomic.Int64{}}
	for _, path := range registers {
		hosts[0].run("bigc zk create " + path)
	}
	t.Cleanup(h.stop)
	for _, at := range hosts {
		written := new(atomic.Int64)
		h.written[at] = written
		// One only reads, as a write that hangs would keep it from seeing stale data.
		for _, writes := range []bool{false, true} {
			conn, _, err := zk.Connect([]string{at.addr + ":2181"}, 20*time.Second, zk.WithDialer(at.dial), zk.WithLogger(log.New(io.Discard, "", 0)))
			Check(t, err)
			id := len(h.conns)
			h.conns = append(h.conns, conn)
			h.clients.Go(func() { h.act(id, conn, writes, written) })
		}
	}
	return h
}

func (h *history) act(id int, conn *zk.Conn, writes bool, written *atomic.Int64) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	for n := 0; !h.stopped.Load(); n++ {
		if !writes || conn.State() != zk.StateHasSession {
			time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		}
		in, call := access{path: registers[random.IntN(len(registers))]}, h.now()
		if _, err := conn.Sync(in.path); err != nil {
			continue
		}
		data, stat, err := conn.Get(in.path)
		if err != nil {
			continue
		}
		if h.note(id, in, accessResult{register: register{string(data), stat.Version}}, call); !writes {
			continue
		}
		// A run of writes keeps one under way for most of the time, for a fault to catch.
		for i, won := 0, true; won && i < 20; i++ {
			in.register = register{fmt.Sprint(id, "/", n, "/", i), stat.Version + int32(i)}
			if won = h.write(id, conn, in); won {
				written.Add(1)
			}
		}
	}
}

func (h *history) write(id int, conn *zk.Conn, in access) (won bool) {
	call, out := h.now(), accessResult{}
	stat, err := conn.Set(in.path, []byte(in.value), in.version)
	switch {
	case err == nil:
		out.register = register{in.value, stat.Version}
	case errors.Is(err, zk.ErrBadVersion):
		out.refused = true
	default:
		out.unknown = true
	}
	h.note(id, in, out, call)
	return err == nil
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

func (h *history) note(id int, in access, out accessResult, call int64) {
	op := porcupine.Operation{ClientId: id, Input: in, Output: out, Call: call, Return: h.now()}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, op)
}

// awaitWrites waits until the writer on each of hosts has had some more succeed.
func (h *history) awaitWrites(hosts []*host) {
	h.t.Helper()
	goals := onEach(hosts, func(at *host) int64 { return h.written[at].Load() + 10 })
	for i, at := range hosts {
		Eventually(h.t, "writes succeed at "+at.addr, func() bool { return h.written[at].Load() >= goals[i] })
	}
}

func (h *history) stop() {
	h.stopped.Store(true)
	h.clients.Wait()
	for _, conn := range h.conns {
		conn.Close()
	}
}

// check stops the clients, and judges what they saw.
func (h *history) check() porcupine.CheckResult {
	h.stop()
	unknown := 0
	for i := range h.ops {
		if op := &h.ops[i]; op.Output.(accessResult).unknown {
			op.Return, unknown = max(op.Return, h.outdated(op.Input.(access))), unknown+1
		}
	}
	result := porcupine.CheckOperationsTimeout(registerModel, h.ops, time.Minute)
	h.t.Logf("%d operations, %d of them writes of unknown fate: %s", len(h.ops), unknown, result)
	return result
}

// outdated returns when a later version than the write's was first seen. A write that got no
// answer may take effect until then, and saying so keeps the search from growing exponentially.
func (h *history) outdated(write access) int64 {
	first := int64(math.MaxInt64)
	for _, op := range h.ops {
		if op.Input.(access).path == write.path && op.Output.(accessResult).version > write.version {
			first = min(first, op.Return)
		}
	}
	return first
}

// dial connects from within the host. The thread is taken back out and kept, since any
// host that it started would die with it.
func (h *host) dial(network, addr string, timeout time.Duration) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer home.Close()
	away, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", h.init.Process.Pid))
	if err != nil {
		return nil, err
	}
	defer away.Close()
	if err := unix.Setns(int(away.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout(network, addr, timeout)
	return conn, errors.Join(err, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}
