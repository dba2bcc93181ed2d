package group

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// Backup writes a checkpoint that holds every write acknowledged before the call.
// It works on any node, and the group goes on serving.
func (g *Group) Backup(ctx context.Context, w io.Writer) error {
	leader, err := g.Confirm(ctx)
	if err != nil {
		return err
	}
	conn, err := g.Transport.Dial(ctx, leader, g.service("backup"))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var size int64
	if err = binary.Read(conn, binary.BigEndian, &size); err == nil {
		_, err = io.CopyN(w, moving{conn}, size)
	}
	if err != nil {
		return fault.Unavailable.Errorf("the copy of the %s group broke off (%v): try again", g.Name, err)
	}
	if size == 0 {
		node, _ := g.Transport.Book().Node(leader)
		return fault.Corrupt.Errorf("node %s has a damaged checkpoint of the %s group: see its log, and try again once another node leads", node.IP, g.Name)
	}
	return nil
}

// sendBackup sends a size of 0 for a damaged file. After any other failure the stream just ends short.
func (g *Group) sendBackup(ctx context.Context, _ peer.ID, conn net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, snapshotCheck)
	defer cancel()
	if g.Sync(ctx) != nil {
		return
	}
	index := g.replica.applied.Load()
	g.applies.push(func() error {
		g.replica.draft.wanted = true
		g.considerCheckpoint()
		return nil
	})
	if !g.checkpointed.await(ctx, func() (done bool) {
		g.drive(func() { done = g.log.latest.Index >= index })
		return done
	}) {
		return
	}
	if err := g.checkCheckpoint(ctx); err == nil {
		_ = g.store.sendCheckpoint(bufio.NewWriterSize(moving{conn}, 256<<10))
	} else if errors.Is(err, fault.Corrupt) {
		slog.Error("could not make a backup", "group", g.Name, "why", err)
		_ = binary.Write(moving{conn}, binary.BigEndian, int64(0))
	}
}

// Restoration describes a group to be rebuilt, offline, with one voter.
type Restoration struct {
	// Backup is what Group.Backup wrote. If it is nil, From is a replica's directory,
	// which is left as it is.
	Backup io.Reader
	From   string

	To          string
	Self        peer.ID
	Incarnation uint16
	// Machine is loaded with the state. Edit may then change it.
	Machine state.Machine
	Edit    func()
}

// Restore builds the group in r.To.
func Restore(r Restoration) error {
	to, err := findStore(r.To)
	if err != nil {
		return err
	}
	g := &Group{Machine: r.Machine, store: to}
	source := r.Backup
	if source == nil {
		if g.store, err = findStore(r.From); err != nil {
			return err
		}
		f, err := os.Open(g.store.checkpointPath())
		if err != nil {
			return err
		}
		defer f.Close()
		source = f
	}
	staged, _, err := to.receive(source)
	if err != nil {
		return err
	}
	path := filepath.Join(staged, checkpointFile)
	if err := g.loadMachine(path); err != nil {
		return err
	}
	if g.replica.head.Index == 0 {
		return fault.NotFound.Errorf("this node had yet to be sent its copy: use a voter's directory, or a backup")
	}
	if r.Backup == nil {
		if err := g.replayAll(); err != nil {
			return err
		}
	}
	r.Edit()
	records := drainAll(r.Machine)
	g.replica.ledger.drain(func(key state.Key, value []byte) { records[key] = value })
	h := head{Index: g.replica.head.Index + 1, Term: g.replica.head.Term + 1, Incarnation: r.Incarnation, Voters: []uint64{uint64(r.Self)}}
	return to.seed(staged, h, records)
}

// replayAll applies the whole log, committed or not. An entry that this replica did
// not know to be committed may have been acknowledged by the voters that are gone.
func (g *Group) replayAll() error {
	_, entries, err := g.store.openLog(g.replica.head)
	defer g.store.close()
	for _, e := range entries {
		if isBatch(e) {
			err = errors.Join(err, g.applyBatch(e))
		}
		g.replica.head.Index, g.replica.head.Term = e.GetIndex(), e.GetTerm()
	}
	return err
}
