package transfer

import (
	"bytes"
	"errors"
	"net"
	"reflect"
	"testing"
	"time"

	"bigc/consensus/fault"
)

// loop is a socket that reads back what was written to it.
type loop struct {
	net.Conn
	buffer bytes.Buffer
}

func (l *loop) Read(p []byte) (int, error)  { return l.buffer.Read(p) }
func (l *loop) Write(p []byte) (int, error) { return l.buffer.Write(p) }
func (l *loop) Close() error                { return nil }

func connWith(t *testing.T, input []byte) *Conn {
	return NewConn(t.Context(), &loop{buffer: *bytes.NewBuffer(bytes.Clone(input))})
}

func messages() []Message {
	h := Key{}.Header(Grant{Op: OpRead, Block: 1 << 50, Stamp: 7}, time.Unix(0, 0))
	return []Message{
		&ReadRequest{Header: h, Offset: 5, Length: 1 << 30, Bare: true},
		&WriteRequest{Header: h, Targets: []Target{{1, "::1", 2}, {3, "10.0.0.1", 4}}, Stage: StageResume, Checksum: DefaultChecksum, Acked: 1, Sent: 2, NewStamp: 8, Uncached: true},
		&Response{Status: FailedToken, Message: "no", BadLink: "a:1", Checksum: DefaultChecksum, Start: 512},
		&Ack{Seq: Heartbeat, Replies: []Status{Success, Failed}},
		&ReadStatus{ChecksumOK},
		&DigestRequest{Header: h, Length: 77, Composite: true},
		&Response{Digest: Digest{Checksum: DefaultChecksum, Chunks: 3, Composite: true, Sum: []byte("1234")}},
		&CopyRequest{Header: h, Targets: Targets{{1, "::1", 2}}},
	}
}

func blank(m Message) Message { return reflect.New(reflect.TypeOf(m).Elem()).Interface().(Message) }

func TestMessagesComeBack(t *testing.T) {
	c := connWith(t, nil)
	for _, sent := range messages() {
		got := blank(sent)
		if err := errors.Join(c.Send(sent), c.Receive(got)); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("sent %+v, got %+v: %v", sent, got, err)
		}
	}
}

func TestOversizedInputIsRefusedUnread(t *testing.T) {
	huge := []byte{0xff, 0xff, 0xff, 0x7f, 0, 0}
	for _, err := range []error{connWith(t, huge).Receive(&Ack{}), connWith(t, huge).ReceivePacket(&Packet{})} {
		if !errors.Is(err, fault.TooLarge) {
			t.Errorf("got %v", err)
		}
	}
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	p := &Packet{Data: bytes.Repeat([]byte("123456789"), 60)}
	DefaultChecksum.Sum(p)
	for _, part := range [][]byte{p.Data, p.Sums} {
		for bit := range 8 * len(part) {
			part[bit/8] ^= 1 << (bit % 8)
			if err := DefaultChecksum.Verify(p); !errors.Is(err, fault.Corrupt) {
				t.Fatalf("bit %d: %v", bit, err)
			}
			part[bit/8] ^= 1 << (bit % 8)
		}
	}
	if err := DefaultChecksum.Verify(p); err != nil {
		t.Fatal(err)
	}
}

func TestATokenAllowsOneThing(t *testing.T) {
	key, now, grant := Key{1}, time.Unix(1e9, 0), Grant{OpWrite, 5, 6, 1024}
	token := key.Header(grant, now).Token
	if got, err := key.Check(token, OpWrite, 5, 6, now.Add(time.Hour)); got != grant || err != nil {
		t.Fatalf("got %+v, %v", got, err)
	}
	refused := func(_ Grant, err error) bool { return errors.Is(err, fault.Denied) }
	for name, ok := range map[string]bool{
		"no token":      refused(key.Check(Token{}, OpWrite, 5, 6, now)),
		"another key":   refused(Key{2}.Check(token, OpWrite, 5, 6, now)),
		"another op":    refused(key.Check(token, OpRead, 5, 6, now)),
		"another block": refused(key.Check(token, OpWrite, 4, 6, now)),
		"another stamp": refused(key.Check(token, OpWrite, 5, 7, now)),
		"too late":      refused(key.Check(token, OpWrite, 5, 6, now.Add(tokenLife+time.Second))),
	} {
		if !ok {
			t.Errorf("%s: not refused", name)
		}
	}
}

func FuzzMessages(f *testing.F) {
	for _, m := range messages() {
		f.Add([]byte(m.encode(nil)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range messages() {
			if first, second := blank(kind), blank(kind); first.decode(data) == nil {
				if err := second.decode(first.encode(nil)); err != nil || !bytes.Equal(first.encode(nil), second.encode(nil)) {
					t.Fatalf("%+v came back as %+v: %v", first, second, err)
				}
			}
		}
	})
}

func FuzzPackets(f *testing.F) {
	socket, p := &loop{}, &Packet{Offset: 512, Seq: 3, Sync: true, Data: []byte("some data")}
	DefaultChecksum.Sum(p)
	_ = NewConn(f.Context(), socket).SendPacket(p)
	f.Add(socket.buffer.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Packet
		if connWith(t, data).ReceivePacket(&first) != nil {
			return
		}
		_ = DefaultChecksum.Verify(&first)
		c := connWith(t, nil)
		if err := errors.Join(c.SendPacket(&first), c.ReceivePacket(&second)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v: %v", first, second, err)
		}
	})
}
