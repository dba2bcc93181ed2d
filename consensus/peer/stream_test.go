package peer_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"bigc/consensus/peer"
)

// TLS has counted the records that were lost, so the other side could read no later one.
func TestAStreamTakesNoWriteAfterOneHasFailed(t *testing.T) {
	_, from, to := pair(t)
	to.Handle("sink", func(_ context.Context, _ peer.ID, conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	conn, err := from.Dial(t.Context(), 2, "sink")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, deadline := range []time.Time{time.Unix(1, 0), {}} {
		_ = conn.SetWriteDeadline(deadline)
		if _, err := conn.Write(make([]byte, 100_000)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("with the deadline %v, got %v", deadline, err)
		}
	}
}
