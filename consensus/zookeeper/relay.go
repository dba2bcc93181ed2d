package zookeeper

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/znode"
)

// A relayed connection starts with a frame that holds the client's origin.
const (
	relayService     = "zookeeper"
	relayDialTimeout = time.Second
)

func (s *Server) relay(ctx context.Context, client net.Conn, from origin) {
	voter := s.dialVoter(ctx)
	if voter == nil {
		return
	}
	defer voter.Close()
	defer context.AfterFunc(ctx, func() { client.Close(); voter.Close() })()
	if _, err := voter.Write(appendBuffer(nil, state.Encode(from))); err != nil {
		return
	}
	requestsEnded := make(chan struct{})
	go func() {
		defer close(requestsEnded)
		_, _ = io.Copy(voter, client)
		// A client may close its half and wait for the answer, as nc does.
		if half, ok := voter.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = voter.SetReadDeadline(time.Now().Add(farewell))
	}()
	_, _ = io.Copy(patientWriter{client, znode.MaxTimeout, func() {}}, voter)
	client.Close()
	voter.Close()
	<-requestsEnded
}

// dialVoter tries the voters in random order, those that seem alive first.
func (s *Server) dialVoter(ctx context.Context) net.Conn {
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
				return conn
			}
		}
	}
	return nil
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
