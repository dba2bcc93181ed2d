package hadooprpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/encoding/protowire"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/fs/proto"
)

// door admits one caller, or none, and leaves names to the real gate.
type door struct {
	*trust.Gate
	caller trust.Caller
}

func (d door) Identify(context.Context, net.Conn) (trust.Caller, error) {
	if d.caller.User == "" {
		return d.caller, fault.Unauthenticated.Errorf("a stranger")
	}
	return d.caller, nil
}

func (door) Refused(trust.Socket, error) {}

var alice = trust.Caller{User: "alice"}

// client is the far end of a connection that is being served.
type client struct {
	testing.TB
	net.Conn
}

func connect(t testing.TB, caller trust.Caller, wait Method) client {
	s := &Server{
		Gate:      door{trust.NewGate(nil, trust.Policy{Proxies: map[string][]string{"hue": {"alice"}}}), caller},
		Password:  func([]byte) []byte { return []byte("secret") },
		Exception: func(err error) (string, string) { return "Failure", err.Error() },
		Protocols: map[string]Protocol{"P": {
			"who": func(_ context.Context, c *Call, f proto.Fields) (proto.Fields, error) {
				return append(f, c.Caller.User...), nil
			},
			"echo": func(_ context.Context, c *Call, f proto.Fields) (proto.Fields, error) {
				return append(f, c.Request...), nil
			},
			"fail": func(_ context.Context, _ *Call, f proto.Fields) (proto.Fields, error) {
				return append(f, 1), errors.New("no")
			},
			"wait": wait,
		}},
	}
	near, far := net.Pipe()
	served := make(chan struct{})
	go func() {
		defer close(served)
		s.Serve(context.Background(), far)
	}()
	t.Cleanup(func() {
		near.Close()
		<-served
	})
	return client{t, near}
}

func frame(id int32, messages ...[]byte) []byte {
	body := protowire.AppendBytes(nil, proto.Fields{}.Varint(1, 2).Varint(3, protowire.EncodeZigZag(int64(id))).String(4, "client"))
	for _, m := range messages {
		body = protowire.AppendBytes(body, m)
	}
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

const preamble = "hrpc\x09\x00\x00"

func contextOf(user string) []byte {
	return frame(contextCall, proto.Fields{}.Bytes(2, proto.Fields{}.String(1, user)))
}

func hello(user string) []byte { return append([]byte(preamble), contextOf(user)...) }

func request(id int32, method, body string) []byte {
	return frame(id, proto.Fields{}.String(1, method).String(2, "P"), []byte(body))
}

func saslReply(method, response string) []byte {
	return frame(saslCall, proto.Fields{}.Varint(2, 2).String(3, response).Bytes(4, proto.Fields{}.String(1, method)))
}

// send does not wait, since a pipe has no buffer.
func (c client) send(parts ...[]byte) { go func() { _, _ = c.Write(bytes.Join(parts, nil)) }() }

type reply struct {
	id, status uint64
	text       string // the body, or the error's message
}

func (c client) receive() (r reply) {
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		c.Fatal(err)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(c, data); err != nil {
		c.Fatal(err)
	}
	header, n := protowire.ConsumeBytes(data)
	if err := (proto.Into{1: &r.id, 2: &r.status, 5: &r.text}).Decode(header); err != nil {
		c.Fatal(err)
	}
	if r.status == statusSuccess {
		r.text, _ = protowire.ConsumeString(data[n:])
	} else if n != len(data) {
		c.Fatal("an error came with a body")
	}
	return r
}

func (c client) want(status uint64, part string) {
	c.Helper()
	if r := c.receive(); r.status != status || !strings.Contains(r.text, part) {
		c.Errorf("got %+v, want status %d and %q", r, status, part)
	}
}

func TestWhoIsCalling(t *testing.T) {
	claimant := trust.Caller{User: trust.Nobody, Claimed: true}
	for _, test := range []struct {
		caller trust.Caller
		name   string
		status uint64
		want   string
	}{
		{alice, "alice", statusSuccess, "alice"},
		{alice, "", statusSuccess, "alice"},
		{alice, "bob", statusFatal, "alice may not act as bob"},
		{trust.System, "bob", statusSuccess, "bob"},
		{trust.Caller{User: "hue"}, "alice", statusSuccess, "alice"},
		{trust.Caller{User: "hue"}, "bob", statusFatal, "hue may not act as bob"},
		{claimant, "bob", statusSuccess, "bob"},
		{claimant, "root", statusFatal, "takes proof"},
		{trust.Caller{}, "alice", statusFatal, "a stranger"},
	} {
		c := connect(t, test.caller, nil)
		c.send(hello(test.name), request(7, "who", ""))
		if r := c.receive(); r.id != 7 || r.status != test.status || !strings.Contains(r.text, test.want) {
			t.Errorf("%q as %q got %+v, want %q", test.caller.User, test.name, r, test.want)
		}
	}
}

func TestSASL(t *testing.T) {
	open := append([]byte("hrpc\x09\x00\xdf"), frame(saslCall, proto.Fields{}.Varint(2, saslNegotiate))...)
	c := connect(t, alice, nil)
	c.send(open, saslReply("SIMPLE", ""), contextOf("alice"), request(0, "who", ""))
	c.want(statusSuccess, "DIGEST-MD5")
	c.want(statusSuccess, "alice")

	c = connect(t, alice, nil)
	c.send(open, saslReply("TOKEN", `username="aWQ=",response=0`), contextOf("alice"), request(0, "who", ""))
	c.want(statusSuccess, "DIGEST-MD5")
	c.want(statusFatal, "SASL")

	c = connect(t, trust.Caller{}, nil)
	c.send(open)
	c.want(statusFatal, "a stranger")
}

func TestOnlyBadFramingEndsTheConnection(t *testing.T) {
	c := connect(t, alice, nil)
	c.send(hello(""), frame(pingCall), request(1, "fail", ""))
	c.want(statusError, "no")
	c.send(request(2, "unheard", ""))
	c.want(statusError, `"unheard"`)
	c.send(frame(3, proto.Fields{}.String(1, "who").String(2, "Q"), nil))
	c.want(statusError, `"Q"`)
	c.send(request(4, "echo", strings.Repeat("x", MaxRequest-100)))
	c.want(statusSuccess, "xxx")
	c.send(binary.BigEndian.AppendUint32(nil, MaxRequest+1))
	c.want(statusFatal, "the limit is")

	c = connect(t, alice, nil)
	c.send([]byte(preamble), request(1, "who", ""))
	c.want(statusFatal, "before the connection's context")
}

func TestCallsOverlapUpToTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		release := make(chan struct{})
		c := connect(t, alice, func(_ context.Context, c *Call, f proto.Fields) (proto.Fields, error) {
			begun.Add(1)
			<-release
			return append(f, c.Request...), nil
		})
		calls := hello("")
		for id := range int32(3 * maxCalls) {
			calls = append(calls, request(id, "wait", string(id))...)
		}
		c.send(calls)
		if synctest.Wait(); begun.Load() != maxCalls {
			t.Errorf("%d calls are running, want %d", begun.Load(), maxCalls)
		}
		close(release)
		seen := map[uint64]bool{}
		for range 3 * maxCalls {
			r := c.receive()
			if seen[r.id] || r.text != string(rune(r.id)) {
				t.Fatalf("call %d was answered twice, or with %q", r.id, r.text)
			}
			seen[r.id] = true
		}
	})
}

func TestHangingUpEndsCalls(t *testing.T) {
	begun := make(chan struct{})
	c := connect(t, alice, func(ctx context.Context, _ *Call, _ proto.Fields) (proto.Fields, error) {
		close(begun)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	c.send(hello(""), request(1, "wait", ""), request(2, "echo", "past it"))
	c.want(statusSuccess, "past it")
	<-begun // and the cleanup waits for Serve to return
}

func FuzzServe(f *testing.F) {
	f.Add(append(hello("alice"), request(1, "echo", "text")...))
	f.Add(bytes.Join([][]byte{[]byte(preamble), frame(saslCall, nil), saslReply("TOKEN", `username="aWQ="`), contextOf("")}, nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		c := connect(t, alice, nil)
		go func() { _, _ = io.Copy(io.Discard, c) }()
		_, _ = c.Write(input) // the server may hang up first
	})
}

func BenchmarkCall(b *testing.B) {
	c := connect(b, alice, nil)
	call, answer := request(1, "echo", "text"), make([]byte, 100)
	c.send(hello(""), call)
	c.receive()
	b.ReportAllocs()
	for b.Loop() {
		_, sent := c.Write(call)
		if _, received := c.Read(answer); sent != nil || received != nil {
			b.Fatal(sent, received)
		}
	}
}
