package zookeeper

import (
	"bufio"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"testing"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/znode"
)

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

func dial(t *testing.T, source, addr string) *wire {
	conn, err := dialFrom(source, addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(3*time.Minute)))
	return &wire{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

func (c *cluster) socket(i int) *wire { return dial(c.t, home, c.addrs[i]) }

func greeting(req coordinator.SessionRequest) []byte {
	b := appendInt(appendLong(appendInt(nil, 0), req.Seen), int(req.Timeout.Milliseconds()))
	return appendBuffer(nil, appendBuffer(appendLong(b, req.ID), req.Password))
}

func (c *cluster) connect(i int, req coordinator.SessionRequest) *wire {
	c.t.Helper()
	return c.socket(i).greet(req)
}

func (w *wire) greet(req coordinator.SessionRequest) *wire {
	w.t.Helper()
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
	frame, err := readFrame(w.in, 1<<30)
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

func remove(path string) call { return call{opDelete, appendInt(appendString(nil, path), -1)} }

func createTTL(path string, millis int64) call {
	return call{opCreateTTL, appendLong(create(path, znode.TTL).body, millis)}
}

func createContainer(path string) call {
	return call{opCreateContainer, create(path, znode.Container).body}
}

const persistent, recursive = 0, 1

func addWatch(path string, mode int) call {
	return call{opAddWatch, appendInt(appendString(nil, path), mode)}
}

func multi(op opcode, items ...call) call {
	var b []byte
	for _, item := range items {
		b = append(appendItem(b, item.op), item.body...)
	}
	return call{op, appendLastItem(b)}
}

var syncCall = call{opSync, appendString(nil, "/")}

// saslAnswer asks for a challenge, and returns the answer to it and the proof that is then due.
func (w *wire) saslAnswer(user, password string) (answer call, proof string) {
	challenge := w.do(call{opSASL, appendBuffer(nil, []byte{})}, nil).string()
	nonce := regexp.MustCompile(`nonce="(.*?)"`).FindStringSubmatch(challenge)[1]
	sum := func(format string, args ...any) [16]byte { return md5.Sum(fmt.Appendf(nil, format, args...)) }
	const uri = "zookeeper/zk-sasl-md5"
	digest := func(method string) [16]byte {
		return sum("%x:%s:00000001:c:auth:%x", sum("%s:%s:c", sum("%s:zk-sasl-md5:%s", user, password), nonce), nonce, sum("%s:%s", method, uri))
	}
	token := fmt.Sprintf(`username=%q,realm="zk-sasl-md5",nonce=%q,nc=00000001,cnonce="c",digest-uri=%q,qop=auth,response=%x`,
		user, nonce, uri, digest("AUTHENTICATE"))
	return call{opSASL, appendString(nil, token)}, fmt.Sprintf("rspauth=%x", digest(""))
}

func (w *wire) logIn(user, password string) {
	w.t.Helper()
	answer, proof := w.saslAnswer(user, password)
	if got := w.do(answer, nil).string(); got != proof {
		w.t.Fatalf("the server's proof is %q, want %q", got, proof)
	}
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
