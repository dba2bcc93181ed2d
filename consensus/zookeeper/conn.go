package zookeeper

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/sasl"
	"bigc/consensus/znode"
)

const (
	greetingTimeout = 10 * time.Second
	maxGreeting     = 1 << 10
	// farewell is how long a closing connection may take to send its last replies.
	farewell = 5 * time.Second
	// maxPipeline is how many requests of one connection may wait for the log.
	maxPipeline = 512
	// maxPipelinedPath keeps the reads among them small.
	maxPipelinedPath = 4 << 10
)

// conn is one client's connection. One goroutine reads requests and another sends
// the outbox. Writes go to the log without waiting for each other. A small read
// that follows a write waits in the pipeline, and is answered right after that
// write is applied, before the next. Any other request waits for an empty pipeline.
//
// Every reply is put in the outbox while the tree is held still, as is every
// event. So the outbox has them in the order in which things happened.
type conn struct {
	server  *Server
	from    origin
	share   *share
	session *coordinator.Session
	began   time.Time
	login   *sasl.Exchange
	out     *outbox
	cancel  context.CancelFunc
	written func(any, error) // onWritten, bound once

	mu       sync.Mutex
	moved    sync.Cond // the pipeline shrank, or the connection ended
	pipeline []request // starts with a write, unless empty
	head     int
	ended    bool
	traffic  traffic
}

func (s *Server) serve(ctx context.Context, socket net.Conn, from origin, share *share, relayed bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	socket = peer.Direct(socket)
	c := &conn{server: s, from: from, share: share, began: time.Now(), out: newOutbox(share, cancel), cancel: cancel}
	c.moved.L, c.written = &c.mu, c.onWritten
	_ = socket.SetDeadline(time.Now().Add(greetingTimeout))
	// Closing a TLS connection can block, so whoever hangs up only cancels.
	defer context.AfterFunc(ctx, func() { c.end(); socket.Close() })()

	in := bufio.NewReaderSize(socket, 8<<10)
	if word, err := in.Peek(4); err != nil {
		return
	} else if word[0] != 0 { // no frame is that long
		_, _ = socket.Write(s.answerWord(string(word), from, relayed))
		return
	}
	err := c.greet(ctx, socket, in)
	if err == nil {
		defer c.session.Leave()
		defer s.enrol(c)()
		err = c.converse(ctx, socket, in)
	}
	if c.out.overran.Load() {
		err = errBehind
	}
	for _, theirs := range []error{fault.TooLarge, fault.Conflict, fault.Corrupt, fault.Unauthenticated} {
		if errors.Is(err, theirs) {
			s.complain("hung up on a ZooKeeper client", from, err)
		}
	}
}

var (
	errMalformed = fault.Corrupt.Errorf("malformed request")
	errBehind    = fault.TooLarge.Errorf("too many replies or events are unread: look for a stalled client of that user and host")
)

func (c *conn) greet(ctx context.Context, socket net.Conn, in io.Reader) error {
	frame, err := readFrame(in, maxGreeting)
	if err != nil {
		return err
	}
	r := reader{rest: frame}
	req, hasReadOnly := r.greeting()
	if r.bad {
		return errMalformed
	}
	req.Addr, req.Pool, req.Notify, req.HangUp = c.from.Addr.Addr(), &c.share.watches, c.notify, c.hangUp
	c.session, err = c.server.tree.Connect(ctx, req)
	// Any other failure gets no answer, which sends the client to another node.
	if err == nil || errors.Is(err, fault.SessionExpired) {
		_, _ = socket.Write(welcome(c.session, hasReadOnly)) // a failure shows at the next read
	}
	return err
}

// converse serves requests. It needs no read deadline, because the session hangs
// up on a silent client.
func (c *conn) converse(ctx context.Context, socket net.Conn, in io.Reader) error {
	_ = socket.SetDeadline(time.Time{})
	var sender sync.WaitGroup
	sender.Go(func() {
		c.out.send(patientWriter{socket, c.session.Timeout, c.onSent})
		c.hangUp()
	})
	err := c.readRequests(ctx, in)
	defer time.AfterFunc(farewell, c.hangUp).Stop()
	c.awaitPipeline(0)
	c.end()
	sender.Wait()
	return err
}

// onSent keeps alive a client that is working through its backlog, since its pings
// are not read meanwhile.
func (c *conn) onSent() {
	if c.out.backlog.Load() >= outboxFull {
		c.session.Touch()
	}
}

func (c *conn) readRequests(ctx context.Context, in io.Reader) error {
	var b body
	for buf := make([]byte, 2<<10); ; {
		c.out.awaitRoom()
		size, err := readSize(in, buf, maxFrame)
		switch {
		case err != nil:
		case size < headerSize:
			err = errMalformed
		case size <= len(buf):
			err = c.readRequest(ctx, in, buf[:size], &b)
		default:
			err = c.share.admit(ctx, size, func() error { return c.readRequest(ctx, in, make([]byte, size), &b) })
		}
		if err != nil {
			return err
		}
		if cap(b.ops) > 1 || size > len(buf) { // an idle connection keeps nothing large
			b = body{}
		}
	}
}

// readRequest fills frame and serves it. It returns io.EOF after the session's last.
func (c *conn) readRequest(ctx context.Context, in io.Reader, frame []byte, b *body) error {
	if _, err := io.ReadFull(in, frame); err != nil {
		return err
	}
	c.session.Touch()
	r := reader{rest: frame}
	req := r.request(b)
	req.arrived = clock()
	if r.bad { // the next frame starts where it should all the same
		c.inTurn(&req, func(t *znode.Tree) { c.replyBare(t, &req, errMalformed) })
	} else if err := c.handle(ctx, &req, b); err != nil || req.op == opCloseSession {
		return cmp.Or(err, io.EOF)
	}
	return nil
}

// handle serves one request. An error ends the connection.
func (c *conn) handle(ctx context.Context, req *request, b *body) (err error) {
	depth := maxPipeline
	if c.share.crowded() {
		depth = crowdPipeline
	}
	if !c.awaitPipeline(depth - 1) {
		return net.ErrClosed
	}
	switch {
	case req.write:
		c.enqueue(req)
		if err = c.session.Write(ctx, b.ops, c.written); err != nil {
			c.abort()
		}
		return err
	case (req.op == opExists || req.op == opGetData) && len(req.path) <= maxPipelinedPath:
		if !c.enqueue(req) {
			c.now(req, func(t *znode.Tree) { c.replyRead(t, req) })
		}
		return nil
	case req.op == opPing: // the one reply that may overtake
		c.now(req, func(t *znode.Tree) { c.replyBare(t, req, nil) })
		return nil
	case req.op == opSync:
		err = c.server.tree.Sync(ctx)
	case req.op == opCloseSession:
		err = c.session.Close(ctx)
	}
	if err == nil {
		c.inTurn(req, func(t *znode.Tree) { err = c.answer(t, req, b) })
	}
	return err
}

func (c *conn) now(req *request, reply func(*znode.Tree)) {
	c.server.tree.View(reply)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.traffic.add(req, clock())
}

// inTurn replies once all earlier requests have been answered.
func (c *conn) inTurn(req *request, reply func(*znode.Tree)) {
	if c.awaitPipeline(0) {
		c.share.composing <- struct{}{}
		c.now(req, reply)
		<-c.share.composing
	}
}

// enqueue adds req to the pipeline, unless it is a read with nothing to wait for.
func (c *conn) enqueue(req *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return true
	}
	if !req.write && c.head == len(c.pipeline) {
		return false
	}
	if len(c.pipeline) == cap(c.pipeline) && c.head >= len(c.pipeline)/2 {
		c.pipeline, c.head = slices.Delete(c.pipeline, 0, c.head), 0
	}
	c.pipeline = append(c.pipeline, *req)
	return true
}

// awaitPipeline waits until at most n requests are in it, and reports whether the
// connection still lasts.
func (c *conn) awaitPipeline(n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.pipeline)-c.head > n {
		c.moved.Wait()
	}
	return !c.ended
}

// onWritten answers the write at the head of the pipeline, which has just been
// applied, and then the reads behind it.
func (c *conn) onWritten(result any, err error) {
	if err != nil {
		c.abort()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	t, req := c.session.Held(), &c.pipeline[c.head]
	c.replyWrite(t, req, result.(*znode.Result))
	for now := clock(); ; c.replyRead(t, req) {
		c.traffic.add(req, now)
		*req = request{}
		if c.head++; c.head == len(c.pipeline) || c.pipeline[c.head].write {
			break
		}
		req = &c.pipeline[c.head]
	}
	c.moved.Signal()
}

// hangUp drops the connection without blocking. No reply may slip out meanwhile:
// its zxid would tell the client that it has had all events up to there.
func (c *conn) hangUp() {
	c.out.close()
	c.cancel()
}

// abort drops the connection when the fate of a write is unknown, or its session
// has gone. The client learns which when it reconnects.
func (c *conn) abort() {
	c.end()
	c.cancel()
}

// end stops all answering: a reply that is missing must have none after it.
func (c *conn) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended, c.pipeline, c.head = true, nil, 0
	c.moved.Signal()
	c.out.close()
}
