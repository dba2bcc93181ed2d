package peer_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
)

const echo = peer.Method[[]byte, []byte]("echo")

func pair(t *testing.T) (c *grouptest.Cluster, from, to *peer.Transport) {
	t.Parallel()
	c = grouptest.New(t, 3)
	from, to = c.Nodes[0].Transport, c.Nodes[1].Transport
	echo.Serve(to, func(_ context.Context, caller peer.ID, req []byte) ([]byte, error) {
		if len(req) == 0 {
			return nil, fault.NotFound.Errorf("nothing from %s", caller)
		}
		return req, nil
	})
	return c, from, to
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	_, from, _ := pair(t)
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			req := bytes.Repeat([]byte{byte(i)}, 1+i*i)
			if got, err := echo.Call(t.Context(), from, 2, req); !bytes.Equal(got, req) || err != nil {
				t.Errorf("call %d got %d bytes, %v", i, len(got), err)
			}
		})
	}
	wg.Wait()
}

func TestErrorsKeepTheirKind(t *testing.T) {
	_, from, _ := pair(t)
	if _, err := echo.Call(t.Context(), from, 2, nil); !errors.Is(err, fault.NotFound) || err.Error() != "nothing from 0000000000000001" {
		t.Errorf("got %v", err)
	}
	for want, call := range map[fault.Kind]struct {
		to   peer.ID
		size int
	}{fault.TooLarge: {2, peer.MaxFrame}, fault.Unsupported: {3, 1}, fault.Unreachable: {9, 1}} {
		if _, err := echo.Call(t.Context(), from, call.to, make([]byte, call.size)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestGivingUpCancelsTheHandler(t *testing.T) {
	_, from, to := pair(t)
	ctx, giveUp := context.WithCancel(t.Context())
	ended := make(chan struct{})
	wait := peer.Method[int, int]("wait")
	wait.Serve(to, func(ctx context.Context, _ peer.ID, _ int) (int, error) {
		giveUp()
		<-ctx.Done()
		close(ended)
		return 0, nil
	})
	if _, err := wait.Call(ctx, from, 2, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-ended
}

// A wiped host answers at its old address with a new ID, and must not pass for the old.
func TestAnotherNodeAtTheAddressIsNotReached(t *testing.T) {
	c, from, to := pair(t)
	c.Update(2, func(n *peer.Node) { n.IP, n.PortOffset = to.Self().IP, to.Self().PortOffset })
	if _, err := echo.Call(t.Context(), from, 3, []byte{1}); !errors.Is(err, fault.Unreachable) {
		t.Errorf("got %v", err)
	}
}

func TestARemovedNodeIsCutOffAndToldWhy(t *testing.T) {
	c, from, to := pair(t)
	if _, err := echo.Call(t.Context(), from, 2, []byte{1}); err != nil || from.RemovedAt(t.Context(), to.Self()) {
		t.Fatalf("before its removal: %v", err)
	}
	c.Remove(0)
	for _, connection := range []string{"open", "next"} {
		grouptest.Eventually(t, "its "+connection+" connection fails", func() bool {
			_, err := echo.Call(t.Context(), from, 2, []byte{1})
			return errors.Is(err, fault.Unreachable)
		})
	}
	if !from.RemovedAt(t.Context(), to.Self()) {
		t.Error("it was not told")
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte{0, 0, 0, 2, 'h', 'i'})
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := peer.ReadFrame(bufio.NewReader(bytes.NewReader(data)), nil)
		if len(frame) > peer.MaxFrame || (err == nil && !bytes.HasPrefix(data[4:], frame)) {
			t.Errorf("got %d bytes, %v", len(frame), err)
		}
	})
}
