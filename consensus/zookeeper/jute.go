package zookeeper

import (
	"bytes"
	"encoding/binary"
	"io"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
)

// The wire format is called jute: big-endian integers, and buffers, strings and
// lists that start with their length, where -1 is null. A frame is a buffer.

// maxFrame is ZooKeeper's default limit on a request.
const maxFrame = 1<<20 - 1

// readSize begins the next frame. buf is scratch space.
func readSize(r io.Reader, buf []byte, limit uint32) (int, error) {
	buf = append(buf[:0], 0, 0, 0, 0)
	if _, err := io.ReadFull(r, buf); err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(buf)
	if size > limit {
		return 0, fault.TooLarge.Errorf("a request of %d bytes is over the limit of %d", size, limit)
	}
	return int(size), nil
}

// readFrame returns the next frame.
func readFrame(r io.Reader, limit uint32) ([]byte, error) {
	size, err := readSize(r, nil, limit)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err = io.ReadFull(r, frame)
	return frame, err
}

// reader decodes one frame. After a failure it returns zeros, so that a caller
// checks bad only once.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) fail() { r.rest, r.bad = nil, true }

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.fail()
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) int() int32 {
	if b := r.take(4); len(b) == 4 {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (r *reader) long() int64 { return int64(r.int())<<32 | int64(uint32(r.int())) }

func (r *reader) bool() bool {
	b := r.take(1)
	return len(b) == 1 && b[0] != 0
}

// buffer returns a view of the frame.
func (r *reader) buffer() []byte {
	if n := r.int(); n != -1 {
		return r.take(int(n))
	}
	return nil
}

func (r *reader) string() string { return string(r.buffer()) }

func (r *reader) strings() []string {
	var list []string
	for n := r.int(); n > 0 && !r.bad; n-- {
		list = append(list, r.string())
	}
	return list
}

var openACL = appendACL(nil, znode.Open)

func (r *reader) acl() []znode.Grant {
	if rest, usual := bytes.CutPrefix(r.rest, openACL); usual {
		r.rest = rest
		return znode.Open
	}
	var grants []znode.Grant
	for n := r.int(); n > 0 && !r.bad; n-- {
		grants = append(grants, znode.Grant{Perms: znode.Perms(r.int()), Scheme: r.string(), ID: r.string()})
	}
	return grants
}

func appendInt[T ~int32 | ~int](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(v))
}

func appendLong[T ~int64 | ~uint64](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

func appendString(b []byte, s string) []byte { return append(appendInt(b, len(s)), s...) }

func appendBuffer(b, data []byte) []byte {
	if data == nil {
		return appendInt(b, -1)
	}
	return append(appendInt(b, len(data)), data...)
}

func appendACL(b []byte, grants []znode.Grant) []byte {
	b = appendInt(b, len(grants))
	for _, g := range grants {
		b = appendString(appendString(appendInt(b, g.Perms), g.Scheme), g.ID)
	}
	return b
}

const statSize = 68

func appendStat(b []byte, s znode.Stat) []byte {
	b = appendLong(appendLong(b, s.Czxid), s.Mzxid)
	b = appendLong(appendLong(b, s.Ctime), s.Mtime)
	b = appendInt(appendInt(appendInt(b, s.Version), s.Cversion), s.Aversion)
	b = appendLong(b, s.EphemeralOwner)
	b = appendInt(appendInt(b, s.DataLength), s.NumChildren)
	return appendLong(b, s.Pzxid)
}
