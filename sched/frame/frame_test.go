package frame

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
)

func TestDamageIsNeverData(t *testing.T) {
	whole := Append(nil, "hello")
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, data := range [][]byte{flipped, whole[:max(i, 1)]} {
			var got string
			if err := NewReader(bytes.NewReader(data)).Next(&got); err == nil || errors.Is(err, io.EOF) {
				t.Errorf("%x gave %q, %v", data, got, err)
			}
		}
	}
}

func TestSendDoesNotWaitAndKeepsOrder(t *testing.T) {
	near, far := net.Pipe()
	sender, receiver := NewConn[int, int](near), NewConn[int, int](far)
	defer receiver.Close()
	for i := range 1000 {
		sender.Send(i)
	}
	for i := range 1000 {
		if got, err := receiver.Receive(); got != i || err != nil {
			t.Fatalf("message %d is %d, %v", i, got, err)
		}
	}
	sender.Close()
	if _, err := receiver.Receive(); !errors.Is(err, io.EOF) {
		t.Fatalf("after Close: %v", err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(Append(Append(nil, "one"), map[int]int{1: 2}))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := NewReader(bytes.NewReader(data))
		for r.Next(new(any)) == nil {
		}
		if r.Offset() > int64(len(data)) {
			t.Fatalf("read %d bytes of %d", r.Offset(), len(data))
		}
	})
}
