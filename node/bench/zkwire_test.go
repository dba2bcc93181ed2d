//go:build bench

package bench

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// zkSession is the least of a ZooKeeper client. It shares the cores with the servers,
// so its requests are encoded once, and of a reply it reads only the header.
type zkSession struct {
	net.Conn
	in *bufio.Reader
}

// jute encodes ZooKeeper's integers and booleans, and its strings with their length.
func jute(fields ...any) (b []byte) {
	for _, field := range fields {
		switch field := field.(type) {
		case string:
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(field))), field...)
		case int:
			b = binary.BigEndian.AppendUint32(b, uint32(field))
		default:
			b, _ = binary.Append(b, binary.BigEndian, field)
		}
	}
	return b
}

// Every request has the same xid, which servers only echo.
const (
	requestXid = 1
	eventXid   = -1
	anyVersion = -1
)

func request(op int, fields ...any) []byte {
	return jute(string(jute(append([]any{requestXid, op}, fields...)...)))
}

func create(path, data string) []byte {
	const allPerms = 31
	return request(1, path, data, 1, allPerms, "world", "anyone", 0)
}

func remove(path string) []byte          { return request(2, path, anyVersion) }
func get(path string, watch bool) []byte { return request(4, path, watch) }
func set(path, data string) []byte       { return request(5, path, data, anyVersion) }
func children(path string) []byte        { return request(8, path, false) }
func syncUp() []byte                     { return request(9, "/") }
func closeSession() []byte               { return request(-11) }

// dialSession opens a session, all of whose exchanges must be over within limit.
func dialSession(addr string, limit time.Duration) (*zkSession, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(limit))
	s := &zkSession{conn, bufio.NewReaderSize(conn, 16<<10)}
	const timeoutMillis = 40_000
	if _, err = conn.Write(jute(string(jute(0, 0, 0, timeoutMillis, 0, 0, string(make([]byte, 16)))))); err == nil {
		_, _, err = s.next()
	}
	if err != nil {
		conn.Close()
	}
	return s, err
}

// next skips a frame, and returns the xid and the error that a reply has.
func (s *zkSession) next() (xid, code int32, err error) {
	head, err := s.in.Peek(20)
	if err != nil {
		return 0, 0, err
	}
	size := 4 + int(binary.BigEndian.Uint32(head))
	xid, code = int32(binary.BigEndian.Uint32(head[4:])), int32(binary.BigEndian.Uint32(head[16:]))
	if size > s.in.Size() {
		s.in = bufio.NewReaderSize(io.Reader(s.in), size)
	}
	_, err = s.in.Discard(size)
	return xid, code, err
}

// expect reads a frame, which must be a success with this xid.
func (s *zkSession) expect(want int32) error {
	xid, code, err := s.next()
	if err == nil && (xid != want || code != 0) {
		err = fmt.Errorf("got a frame with xid %d and error %d", xid, code)
	}
	return err
}

// do makes requests one after the other.
func (s *zkSession) do(requests ...[]byte) error {
	for _, r := range requests {
		if _, err := s.Write(r); err != nil {
			return err
		}
		if err := s.expect(requestXid); err != nil {
			return err
		}
	}
	return nil
}

// script is a cycle of requests, laid end to end.
type script struct {
	frames []byte
	starts []int // of each request, and then the end
}

func newScript(n int, request func(i int) []byte) script {
	s := script{starts: make([]int, 1, n+1)}
	for i := range n {
		s.frames = append(s.frames, request(i)...)
		s.starts = append(s.starts, len(s.frames))
	}
	return s
}

func (s script) len() int { return len(s.starts) - 1 }

// play keeps depth requests in flight until it has sent limit or end has come. It sends
// as many at a time as have just been answered, and returns the latency of each.
func (s *zkSession) play(script script, depth, limit int, end time.Time) (latencies []time.Duration, err error) {
	sentAt := make([]time.Time, depth)
	for sent, answered, now := 0, 0, time.Now(); ; {
		for sent < min(answered+depth, limit) && now.Before(end) {
			first := sent % script.len()
			n := min(answered+depth, limit, sent+script.len()-first) - sent
			for range n {
				sentAt[sent%depth] = now
				sent++
			}
			if _, err := s.Write(script.frames[script.starts[first]:script.starts[first+n]]); err != nil {
				return nil, err
			}
		}
		if answered == sent {
			return latencies, nil
		}
		from := answered
		for ; answered == from || (answered < sent && s.in.Buffered() > 0); answered++ {
			if err := s.expect(requestXid); err != nil {
				return nil, err
			}
		}
		for now = time.Now(); from < answered; from++ {
			latencies = append(latencies, now.Sub(sentAt[from%depth]))
		}
	}
}
