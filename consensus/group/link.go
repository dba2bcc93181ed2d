package group

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/peer"
)

const (
	maxQueuedMessages = 4096
	linkBuffer        = 32 << 10
	// Shorter than TCP's own retries, so a healed partition is noticed at once.
	linkDialTimeout = 2 * time.Second
)

// link is the way to one node. Raft's lock guards it.
type link struct {
	out *queue[*pb.Message]
	// held is a message that is not worth a packet and a wake-up of its own. It leaves
	// with the next one or at the next tick, unless one of its type makes it needless.
	held  *pb.Message
	acked position // by the last acknowledgement of entries
}

// send queues a message for its node. Raft copes with any loss. The lock is held.
func (g *Group) send(m *pb.Message) {
	if g.reads.spares(m) {
		return
	}
	g.tellCommit(m)
	to := peer.ID(m.GetTo())
	l := g.links[to]
	if l == nil {
		l = &link{out: newQueue[*pb.Message]()}
		g.links[to] = l
		g.wg.Go(func() { g.runLink(to, l.out) })
	}
	if l.out.len() >= maxQueuedMessages {
		return
	}
	if l.held != nil && l.held.GetType() != m.GetType() {
		l.out.add(l.held)
	}
	if l.held = nil; l.repeatsAck(m) || (g.Unwatched && m.GetType() == pb.MsgApp && len(m.GetEntries()) == 0) {
		l.held = m
	} else {
		l.out.push(m)
	}
}

func (g *Group) releaseHeld() {
	for _, l := range g.links {
		if l.held != nil {
			l.out.push(l.held)
			l.held = nil
		}
	}
}

// repeatsAck is true of Raft's answer to an append that only told of a commit.
func (l *link) repeatsAck(m *pb.Message) bool {
	if m.GetType() != pb.MsgAppResp || m.GetReject() {
		return false
	}
	before := l.acked
	l.acked = position{m.GetIndex(), m.GetTerm()}
	return l.acked == before
}

// runLink writes messages to one node, dialling whenever it has no connection.
func (g *Group) runLink(to peer.ID, out *queue[*pb.Message]) {
	var (
		open   = closedContext()
		hangUp context.CancelFunc
		w      *bufio.Writer
	)
	write := func(messages []*pb.Message) error {
		if open.Err() != nil {
			ctx, cancel := context.WithTimeout(g.life, linkDialTimeout)
			defer cancel()
			conn, err := g.Transport.DialPrompt(ctx, to, g.service("raft"))
			if err != nil {
				return err
			}
			open, hangUp = g.watchLink(conn)
			w = bufio.NewWriterSize(conn, linkBuffer)
		}
		for _, m := range messages {
			writeMessage(w, m)
		}
		err := w.Flush()
		if err != nil {
			hangUp()
		}
		return err
	}
	_ = out.serve(g.life, func(messages []*pb.Message) error {
		if write(messages) != nil {
			g.drive(func() { g.raft.ReportUnreachable(uint64(to)) })
			peer.Pause(g.life, tick/2)
		}
		return nil
	})
}

// watchLink returns a context that ends when the other side closes conn. Without it
// the first message to a node that has restarted, often a vote, would be lost.
func (g *Group) watchLink(conn net.Conn) (context.Context, context.CancelFunc) {
	open, hangUp := context.WithCancel(g.life)
	context.AfterFunc(open, func() { conn.Close() })
	g.wg.Go(func() {
		_, _ = io.Copy(io.Discard, conn)
		hangUp()
	})
	return open, hangUp
}

func closedContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// receive steps the messages of one node. All that one read completes go under one
// lock, and none waits for the rest of the next, which a slow link may take long to bring.
func (g *Group) receive(ctx context.Context, from peer.ID, conn net.Conn) {
	defer context.AfterFunc(g.life, func() { conn.Close() })()
	var arrived []*pb.Message
	r := bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		if len(arrived) > 0 {
			g.drive(func() {
				for _, m := range arrived {
					g.step(m)
				}
			})
			clear(arrived)
			arrived = arrived[:0]
		}
		return conn.Read(p)
	}), linkBuffer)
	for scratch := make([]byte, 1<<10); ; {
		m, err := g.readMessage(r, from, scratch)
		if err != nil || m.GetType() == pb.MsgSnap {
			break
		}
		arrived = append(arrived, m)
	}
	if ctx.Err() == nil {
		g.drive(func() { g.suspect(from) })
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// step gives Raft a message from another node. The lock is held.
func (g *Group) step(m *pb.Message) {
	switch m.GetType() {
	case pb.MsgApp, pb.MsgHeartbeat: // only these show that the sender still leads
		if leader := g.status.Load().Leader; leader == peer.ID(m.GetFrom()) || leader == 0 {
			g.silence = 0
		}
	case pb.MsgPreVote, pb.MsgPreVoteResp:
		g.learnCommit(m)
	case pb.MsgHeartbeatResp:
		g.chooseWitness(m.GetFrom())
	case pb.MsgReadIndex:
		if g.vouch(m) {
			return
		}
	}
	if m.GetType() != pb.MsgTimeoutNow || !g.resigning {
		_ = g.raft.Step(m) // a dropped proposal is resent by its proposer
	}
}
