package zookeeper

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// cluster is nodes in one process. The first three vote, and node 0 leads at first.
type cluster struct {
	*grouptest.Cluster
	t      *testing.T
	groups []*group.Group
	trees  []*coordinator.Tree
	addrs  []string
}

// Clients dial from home, and from abroad to be taken for strangers.
const home, abroad = "127.0.0.7", "127.0.0.9"

func startCluster(t *testing.T, n int) *cluster {
	t.Parallel()
	c := &cluster{Cluster: grouptest.New(t, n), t: t}
	c.groups = c.Group("coordinator", func(i int) state.Machine {
		c.trees = append(c.trees, coordinator.NewTree())
		return c.trees[i]
	})
	identify := func(_ context.Context, conn net.Conn) (trust.Caller, error) {
		if conn.RemoteAddr().(*net.TCPAddr).IP.String() == abroad {
			return trust.Caller{}, fault.Unauthenticated
		}
		return trust.System, nil
	}
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	for i, tree := range c.trees {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		c.addrs = append(c.addrs, l.Addr().String())
		tree.Attach(c.groups[i], c.Nodes[i].Transport)
		server := NewServer(tree, c.Nodes[i].Transport, identify)
		wg.Go(func() { tree.Run(t.Context()) })
		wg.Go(func() { server.Serve(t.Context(), l) })
	}
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dialFrom(source, addr string) (net.Conn, error) {
	return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}).Dial("tcp", addr)
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

// stock connects go-zookeeper to node i.
func (c *cluster) stock(i int) *zk.Conn {
	dial := func(_, addr string, _ time.Duration) (net.Conn, error) { return dialFrom(home, addr) }
	conn, _, err := zk.Connect(c.addrs[i:i+1], znode.MaxTimeout, zk.WithLogger(quiet{}), zk.WithDialer(dial))
	must(c.t, err)
	c.t.Cleanup(conn.Close)
	return conn
}

// wire is a client that does what stock ones do not let a test do: pipeline at
// will, stop reading, fall silent and send nonsense.
type wire struct {
	net.Conn
	t        *testing.T
	in       *bufio.Reader
	xid      int32
	timeout  time.Duration
	id       znode.SessionID
	password []byte
}

func (c *cluster) socket(i int) *wire {
	conn, err := dialFrom(home, c.addrs[i])
	must(c.t, err)
	c.t.Cleanup(func() { conn.Close() })
	must(c.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &wire{Conn: conn, t: c.t, in: bufio.NewReader(conn)}
}

func greeting(req coordinator.SessionRequest) []byte {
	b := appendInt(appendLong(appendInt(nil, 0), req.Seen), int(req.Timeout.Milliseconds()))
	return appendBuffer(nil, appendBuffer(appendLong(b, req.ID), req.Password))
}

func (c *cluster) connect(i int, req coordinator.SessionRequest) *wire {
	c.t.Helper()
	w := c.socket(i)
	w.write(greeting(req))
	r := w.frame()
	_, w.timeout = r.int(), time.Duration(r.int())*time.Millisecond
	w.id, w.password = znode.SessionID(r.long()), r.buffer()
	return w
}

func (c *cluster) session(i int) *wire {
	return c.connect(i, coordinator.SessionRequest{Timeout: znode.MaxTimeout})
}

func (c *cluster) resume(i int, old *wire) *wire {
	return c.connect(i, coordinator.SessionRequest{ID: old.id, Password: old.password, Timeout: old.timeout})
}

func (w *wire) write(b []byte) {
	w.t.Helper()
	_, err := w.Write(b)
	must(w.t, err)
}

func (w *wire) frame() *reader {
	w.t.Helper()
	frame, err := readFrame(w.in, nil, 1<<30)
	must(w.t, err)
	return &reader{rest: frame}
}

type call struct {
	op   opcode
	body []byte
}

func create(path string, mode znode.Mode) call {
	return call{opCreate, appendInt(appendACL(appendBuffer(appendString(nil, path), nil), znode.Open), mode)}
}

func setData(path string, data []byte) call {
	return call{opSetData, appendInt(appendBuffer(appendString(nil, path), data), -1)}
}

func read(op opcode, path string, watch byte) call {
	return call{op, append(appendString(nil, path), watch)}
}

func (w *wire) encode(calls ...call) (b []byte) {
	for _, c := range calls {
		w.xid++
		b = appendBuffer(b, append(appendInt(appendInt(nil, w.xid), c.op), c.body...))
	}
	return b
}

type reply struct {
	xid  int32
	zxid znode.Zxid
	code errorCode
	*reader
}

func (w *wire) reply() reply {
	w.t.Helper()
	r := w.frame()
	return reply{r.int(), znode.Zxid(r.long()), errorCode(r.int()), r}
}

// do makes one call, which must be answered with the given error.
func (w *wire) do(c call, want error) reply {
	w.t.Helper()
	w.write(w.encode(c))
	r := w.reply()
	if r.xid != w.xid || r.code != codeOf(want) {
		w.t.Fatalf("op %d, xid %d: got xid %d and code %d, want %v", c.op, w.xid, r.xid, r.code, want)
	}
	return r
}

// wantEnd requires that the server hangs up with nothing more to say.
func (w *wire) wantEnd() {
	w.t.Helper()
	if rest, err := io.ReadAll(w.in); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("the server did not just hang up: %q, %v", rest, err)
	}
}
