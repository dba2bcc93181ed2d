package group

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// append writes all that Raft has asked to store with one sync, and only then
// sends the votes and acknowledgements that depend on it.
func (g *Group) append(ctx context.Context, requests []*pb.Message) error {
	began := time.Now()
	g.writingSince.Store(&began)
	defer g.writingSince.Store(nil)

	hard := g.store.hard
	var entries []*pb.Entry
	for _, m := range requests {
		if m.Term != nil {
			hard = &pb.HardState{Term: m.Term, Vote: m.Vote, Commit: m.Commit}
		}
		if !raft.IsEmptySnap(m.GetSnapshot()) {
			// Entries gathered so far are superseded, and so is the log they were for.
			entries = nil
			if err := g.installSnapshot(ctx, m.GetSnapshot(), hard); err != nil || ctx.Err() != nil {
				return err
			}
		}
		if more := m.GetEntries(); len(more) > 0 {
			if len(entries) > 0 { // a new leader's entries may overrule some
				keep := max(more[0].GetIndex(), entries[0].GetIndex()) - entries[0].GetIndex()
				entries = entries[:min(keep, uint64(len(entries)))]
			}
			entries = append(entries, more...)
		}
	}
	if hard != g.store.hard || len(entries) > 0 {
		if err := g.store.save(hard, entries); err != nil {
			return fmt.Errorf("write the log: %w", err)
		}
	}
	if len(entries) > 0 {
		g.writes.Add(1)
		g.writeTime.Add(int64(time.Since(began)))
	}
	if err := g.log.Append(entries); err != nil {
		return err
	}
	g.drive(func() {
		for _, m := range requests {
			for _, response := range m.GetResponses() {
				g.route(response)
			}
		}
	})
	return nil
}

// LogWrites returns how often entries have been written and synced, and the time it took.
func (g *Group) LogWrites() (count int64, took time.Duration) {
	return g.writes.Load(), time.Duration(g.writeTime.Load())
}
