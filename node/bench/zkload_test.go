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

// writer keeps a fixed number of setData requests in flight on one connection. It
// shares the cores with the servers, so it does as little as it can: its frames are
// made once, and it sends as many at a time as have just been answered.
type writer struct {
	conn   net.Conn
	in     *bufio.Reader
	frames []byte // one request for each of its znodes, twice over
	size   int    // of one
}

const (
	inFlight  = 64
	valueSize = 100
)

// jute encodes ZooKeeper's integers, and its strings with their length.
func jute(fields ...any) (b []byte) {
	for _, field := range fields {
		if s, ok := field.(string); ok {
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(s))), s...)
		} else {
			b = binary.BigEndian.AppendUint32(b, uint32(field.(int)))
		}
	}
	return b
}

func frame(fields ...any) []byte { return jute(string(jute(fields...))) }

// dialWriter opens a session and creates inFlight znodes for it to write.
func dialWriter(addr string, id int) (*writer, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	w := &writer{conn: conn, in: bufio.NewReaderSize(conn, 64<<10)}
	const setData, anyVersion = 5, -1
	if err := w.openSession(); err != nil {
		return nil, err
	}
	for i := range inFlight {
		path := fmt.Sprintf("/bench-%02d-%02d", id, i)
		if err := w.create(i, path); err != nil {
			return nil, err
		}
		w.frames = append(w.frames, frame(i, setData, path, value, anyVersion)...)
	}
	w.size, w.frames = len(w.frames)/inFlight, append(w.frames, w.frames...)
	return w, nil
}

var value = string(make([]byte, valueSize))

func (w *writer) openSession() error {
	const timeoutMillis = 40_000
	_, err := w.conn.Write(frame(0, 0, 0, timeoutMillis, 0, 0, string(make([]byte, 16))))
	if err == nil {
		_, err = w.next()
	}
	return err
}

func (w *writer) create(xid int, path string) error {
	const create, allPerms = 1, 31
	if _, err := w.conn.Write(frame(xid, create, path, value, 1, allPerms, "world", "anyone", 0)); err != nil {
		return err
	}
	return w.reply(xid)
}

// next returns a view of the next frame.
func (w *writer) next() ([]byte, error) {
	head, err := w.in.Peek(4)
	if err != nil {
		return nil, err
	}
	b, err := w.in.Peek(4 + int(binary.BigEndian.Uint32(head)))
	if err != nil {
		return nil, err
	}
	_, err = w.in.Discard(len(b))
	return b[4:], err
}

// reply reads one reply, which must be the success of the given request.
func (w *writer) reply(xid int) error {
	b, err := w.next()
	if err != nil {
		return err
	}
	if len(b) < 16 {
		return io.ErrUnexpectedEOF
	}
	if got, code := int32(binary.BigEndian.Uint32(b)), int32(binary.BigEndian.Uint32(b[12:])); int(got) != xid || code != 0 {
		return fmt.Errorf("request %d was answered as %d with error %d", xid, got, code)
	}
	return nil
}

// run writes until end, and returns the latency of every write.
func (w *writer) run(end time.Time) (latencies []time.Duration, err error) {
	if err := w.conn.SetDeadline(end.Add(time.Minute)); err != nil {
		return nil, err
	}
	var sentAt [inFlight]time.Time
	for sent, answered, now := 0, 0, time.Now(); ; {
		if now.Before(end) {
			first, n := sent%inFlight, inFlight-(sent-answered)
			for range n {
				sentAt[sent%inFlight] = now
				sent++
			}
			if _, err := w.conn.Write(w.frames[first*w.size : (first+n)*w.size]); err != nil {
				return nil, err
			}
		} else if answered == sent {
			return latencies, nil
		}
		if _, err := w.in.Peek(1); err != nil {
			return nil, err
		}
		for now = time.Now(); w.in.Buffered() > 0; answered++ {
			if err := w.reply(answered % inFlight); err != nil {
				return nil, err
			}
			latencies = append(latencies, now.Sub(sentAt[answered%inFlight]))
		}
	}
}
