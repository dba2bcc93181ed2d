package group

import (
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// maxLag is how much log before the checkpoint a leader keeps for a live follower
// that still needs it. Without it, a follower that takes longer to load a snapshot
// than the leader takes to checkpoint would need snapshots for ever.
const maxLag = 256 << 20

// memoryLog is the log since the last checkpoint, as Raft reads it. The log on disk
// is only ever read at start. Its own fields are guarded by Raft's lock.
type memoryLog struct {
	*raft.MemoryStorage
	latest head   // the checkpoint on disk
	needed uint64 // a snapshot must be at least this recent
}

func newMemoryLog() *memoryLog { return &memoryLog{MemoryStorage: raft.NewMemoryStorage()} }

func (l *memoryLog) reset(h head, hard *pb.HardState, entries []*pb.Entry) error {
	l.latest = h
	if err := l.ApplySnapshot(h.snapshot()); err != nil {
		return err
	}
	if err := l.SetHardState(hard); err != nil {
		return err
	}
	return l.Append(entries)
}

// Snapshot describes the checkpoint. The file itself is streamed apart from Raft.
func (l *memoryLog) Snapshot() (*pb.Snapshot, error) {
	if l.latest.Index < l.needed {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return l.latest.snapshot(), nil
}

func (l *memoryLog) requireSnapshotOf(index uint64) { l.needed = index }

// checkpointed drops the entries that h covers, but for those after keepAfter.
func (l *memoryLog) checkpointed(h head, keepAfter uint64) {
	if h.Index <= l.latest.Index {
		return
	}
	l.latest = h
	first, _ := l.FirstIndex()
	covered, err := l.Entries(first, max(first, h.Index+1), math.MaxUint64)
	if err != nil {
		return // a snapshot has replaced them
	}
	cut := h.Index
	for kept := 0; cut > keepAfter && cut >= first && kept < maxLag; cut-- {
		kept += entryCost(covered[cut-first])
	}
	_ = l.Compact(cut) // fails only if there is nothing to drop
}

// entryCost is about what an entry takes in memory.
func entryCost(e *pb.Entry) int { return len(e.GetData()) + 160 }
