package group

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// A snapshot stream is Raft's message in a frame, the file's size in 8 bytes, and
// the file. The receiver answers with one byte once Raft has seen it.
const (
	snapshotStall = 30 * time.Second // checkpoints wait for a copy, so it must keep moving
	snapshotCheck = 10 * time.Minute
)

func (g *Group) sendSnapshot(m *pb.Message) {
	result := raft.SnapshotFinish
	if err := g.streamSnapshot(m); err != nil {
		result = raft.SnapshotFailure
		if peer.Pause(g.life, time.Second) {
			slog.Warn("could not send a snapshot", "group", g.Name, "to", peer.ID(m.GetTo()), "why", err)
		}
	}
	g.drive(func() { g.raft.ReportSnapshot(m.GetTo(), result) })
}

// checkCheckpoint reads the file through before it is copied. If it is damaged the group
// stops, so that another voter takes over. One that has no quorum without this node goes on from memory.
func (g *Group) checkCheckpoint(ctx context.Context) error {
	g.store.files.RLock()
	defer g.store.files.RUnlock()
	_, err := readCheckpoint(g.store.checkpointPath(), func(state.Key, []byte) error { return ctx.Err() })
	if errors.Is(err, fault.Corrupt) && len(g.status.Load().Voters) > 2 {
		g.applies.push(func() error { return err })
	}
	return err
}

func (g *Group) streamSnapshot(m *pb.Message) error {
	if err := g.checkCheckpoint(g.life); err != nil {
		return err
	}
	conn, err := g.Transport.Dial(g.life, peer.ID(m.GetTo()), g.service("snapshot"))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(g.life, func() { conn.Close() })()
	w := bufio.NewWriterSize(moving{conn}, 256<<10)
	writeMessage(w, m)
	if err := g.store.sendCheckpoint(w); err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(snapshotCheck))
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err
}

// moving fails a read or a write that stalls.
type moving struct{ conn net.Conn }

func (m moving) Read(p []byte) (int, error) {
	_ = m.conn.SetDeadline(time.Now().Add(snapshotStall))
	return m.conn.Read(p)
}

func (m moving) Write(p []byte) (int, error) {
	_ = m.conn.SetDeadline(time.Now().Add(snapshotStall))
	return m.conn.Write(p)
}

func (g *Group) receiveSnapshot(ctx context.Context, from peer.ID, conn net.Conn) {
	// It writes in the group's directory, so Run must not return before it does.
	running := false
	g.drive(func() {
		running = true
		g.wg.Add(1)
	})
	if !running {
		return
	}
	defer g.wg.Done()
	defer context.AfterFunc(g.life, func() { conn.Close() })()
	if err := g.takeSnapshot(from, bufio.NewReader(moving{conn})); err == nil {
		_, _ = moving{conn}.Write([]byte{1})
	} else if ctx.Err() == nil && g.life.Err() == nil {
		slog.Warn("could not take a snapshot", "group", g.Name, "from", from, "why", err)
	}
}

// takeSnapshot makes the file durable and checks it before Raft hears of it.
func (g *Group) takeSnapshot(from peer.ID, r *bufio.Reader) error {
	m, err := g.readMessage(r, from, nil)
	if err != nil {
		return err
	}
	var size int64
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if room, err := roomIn(g.store.dir); err != nil {
		return err
	} else if size > room {
		return fault.NoSpace.Errorf("it takes %d bytes, and %s has room for %d: free some space on that disk", size, g.store.dir, max(room, 0))
	}
	staged, h, err := g.store.receive(&exactly{r, size})
	accepted := false
	defer func() {
		if !accepted {
			os.RemoveAll(staged)
		}
	}()
	if err != nil {
		return err
	}
	if h.Term > m.GetTerm() {
		return fault.NotLeader.Errorf("the sender was deposed before it began")
	}
	// The file can be later than the checkpoint that Raft meant, so it describes itself.
	m.Snapshot = h.snapshot()
	m.Snapshot.Data = state.Encode(stagedSnapshot{staged, h})
	before := uint64(0)
	g.drive(func() {
		before, g.silence = g.restored, 0
		_ = g.raft.Step(m)
	})
	g.drive(func() { accepted = before < h.Index && g.restored >= h.Index })
	return nil
}

// exactly is io.LimitedReader, except that an early end is an error.
type exactly io.LimitedReader

func (e *exactly) Read(p []byte) (int, error) {
	n, err := (*io.LimitedReader)(e).Read(p)
	if errors.Is(err, io.EOF) && e.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// stagedSnapshot rides through Raft from takeSnapshot to installSnapshot.
type stagedSnapshot struct {
	Dir  string
	Head head
}

// receive stages a checkpoint file. The caller removes the directory on failure.
func (s *store) receive(r io.Reader) (staged string, h head, err error) {
	if staged, err = s.stage(); err != nil {
		return "", h, err
	}
	path := filepath.Join(staged, checkpointFile)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return staged, h, err
	}
	_, err = io.Copy(f, r)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return staged, h, err
	}
	h, err = readCheckpoint(path, func(state.Key, []byte) error { return nil })
	return staged, h, err
}

// installSnapshot runs on the append goroutine, which waits while the apply
// goroutine swaps the files and the machine. Neither is in use by anyone else then.
func (g *Group) installSnapshot(ctx context.Context, snapshot *pb.Snapshot, hard *pb.HardState) error {
	var staged stagedSnapshot
	if err := state.Decode(snapshot.GetData(), &staged); err != nil {
		return err
	}
	h := staged.Head
	hard = &pb.HardState{Term: hard.Term, Vote: hard.Vote, Commit: &h.Index}
	installed := make(chan struct{})
	g.applies.push(func() error {
		if err := g.store.install(staged.Dir, h, hard); err != nil {
			return fmt.Errorf("install a snapshot: %w", err)
		}
		err := g.loadMachine(g.store.checkpointPath())
		if err != nil {
			return fmt.Errorf("load a snapshot: %w", err)
		}
		g.drive(func() {
			err = g.log.reset(h, hard, nil)
			g.advance()
		})
		g.applied.fire()
		g.checkpointed.fire() // a backup may be waiting for the draft that this replaced
		close(installed)
		return err
	})
	select {
	case <-installed:
	case <-ctx.Done():
	}
	return nil
}
