package zookeeper

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/znode"
)

// A relayed connection starts with a frame that holds the client's origin.
const (
	relayService     = "zookeeper"
	relayDialTimeout = time.Second
	relayBeat        = 500 * time.Millisecond
	// relayCutOff is the longest that a relay keeps its clients without word from their voter.
	relayCutOff = 5 * time.Second
)

// relayProbe asks a voter for a sign of life. The relayed stream cannot give one: it is
// rightly silent while the client is, and stalls when the voter pushes back.
const relayProbe peer.Method[struct{}, struct{}] = "zookeeper.probe"

func (s *Server) relay(serving context.Context, client net.Conn, from origin) {
	voter, id := s.dialVoter(serving)
	if voter == nil {
		return
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, hangUp := context.WithCancel(serving)
	defer hangUp()
	context.AfterFunc(ctx, func() { client.Close(); voter.Close() })
	silence := time.AfterFunc(greetingTimeout, hangUp)
	defer silence.Stop()
	if _, err := voter.Write(appendBuffer(nil, state.Encode(from))); err != nil {
		return
	}
	helpers.Go(func() {
		_, _ = io.Copy(voter, client)
		// A client may close its half and wait for the answer, as nc does.
		if half, ok := voter.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = voter.SetReadDeadline(time.Now().Add(farewell))
	})
	out, buf := patientWriter{client, znode.MaxTimeout, func() {}}, make([]byte, 32<<10)
	n, _ := voter.Read(buf) // a failure shows again at the next read
	// A client pings every third of its timeout, so with half it is told before its session can expire.
	patience := min(max(timeoutIn(buf[:n]), znode.MinTimeout)/2, relayCutOff)
	helpers.Go(func() {
		for silence.Reset(patience); ; {
			select {
			case probe := <-s.probe(serving, id):
				if probe.Err == nil {
					silence.Reset(patience)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	if _, err := out.Write(buf[:n]); err == nil {
		_, _ = io.CopyBuffer(out, voter, buf)
	}
}

// timeoutIn returns the session timeout that a welcome grants.
func timeoutIn(welcome []byte) time.Duration {
	r := reader{rest: welcome}
	r.take(8) // the length and the version
	return time.Duration(r.int()) * time.Millisecond
}

// probe joins the next probe of a voter, which all connections that are relayed to it share.
func (s *Server) probe(ctx context.Context, voter peer.ID) <-chan singleflight.Result {
	return s.probes.DoChan(voter.String(), func() (any, error) {
		peer.Pause(ctx, relayBeat)
		ctx, cancel := context.WithTimeout(ctx, relayCutOff)
		defer cancel()
		return relayProbe.Call(ctx, s.transport, voter, struct{}{})
	})
}

// dialVoter tries the voters in random order, those that seem alive first.
func (s *Server) dialVoter(ctx context.Context) (net.Conn, peer.ID) {
	nodes := slices.Clone(s.transport.Book().Nodes())
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	for _, alive := range []bool{true, false} {
		for _, n := range nodes {
			if !n.Voter || n.Alive != alive || n.ID == s.transport.Self().ID {
				continue
			}
			ctx, cancel := context.WithTimeout(ctx, relayDialTimeout)
			conn, err := s.transport.Dial(ctx, n.ID, relayService)
			cancel()
			if err == nil {
				return conn, n.ID
			}
		}
	}
	return nil, 0
}

func (s *Server) serveRelayed(ctx context.Context, _ peer.ID, conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	frame, err := readFrame(conn, maxFrame)
	var from origin
	if err != nil || state.Decode(frame, &from) != nil || !s.tree.HasReplica() {
		return
	}
	s.counted(from, 1, func(share *share) { s.serve(ctx, conn, from, share, true) })
}
