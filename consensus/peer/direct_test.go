package peer

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func directPair(t *testing.T) (a, b net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if a, err = net.Dial("tcp", l.Addr().String()); err == nil {
		b, err = l.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close(); b.Close() })
	return Direct(a), Direct(b)
}

func TestDirectMovesMoreThanASocketHolds(t *testing.T) {
	a, b := directPair(t)
	sent := make([]byte, 32<<20+1)
	rand.Read(sent)
	go func() {
		_, _ = a.Write(sent) // the reader tells
		a.Close()
	}()
	if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d bytes of %d: %v", len(got), len(sent), err)
	}
}

func TestDirectFailsAsASocketDoes(t *testing.T) {
	a, b := directPair(t)
	_ = a.SetDeadline(time.Now().Add(20 * time.Millisecond))
	large := make([]byte, 64<<20)
	if n, err := a.Write(large); !errors.Is(err, os.ErrDeadlineExceeded) || n == len(large) {
		t.Errorf("to one that does not read, wrote %d: %v", n, err)
	}
	_ = a.SetDeadline(time.Time{})
	_, _ = b.Write([]byte("unread"))
	_, _ = a.Read(large[:1])
	a.Close() // with unread input, which resets the connection
	if _, err := io.Copy(io.Discard, struct{ io.Reader }{b}); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a reset gave %v", err)
	}
	if _, err := a.Read(large); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a closed connection gave %v", err)
	}
}
