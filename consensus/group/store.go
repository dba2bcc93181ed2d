package group

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// A log keeps two segments allocated, and a node has three logs.
func init() { wal.SegmentSizeBytes = 8 << 20 }

const (
	checkpointFile = "state.db"
	logDir         = "log"
)

// store is a group's directory. It holds one generation: a numbered directory with a
// checkpoint and the log that follows it. A snapshot replaces both, so it is built
// aside as the next generation and takes effect in one rename.
type store struct {
	dir string
	// files is held to change the checkpoint or the generation, and shared to copy it.
	files      sync.RWMutex
	generation int
	wal        *wal.WAL
	hard       *pb.HardState // the last one saved
}

// Found makes dir a group whose only voter is self, and whose state is m's. It
// replaces whatever dir held.
func Found(dir string, self peer.ID, m state.Machine) error {
	s, err := findStore(dir)
	if err != nil {
		return err
	}
	// Starting at index 1 leaves no log from the very start, so every later member
	// begins with a snapshot, which carries this state and the list of members.
	return s.start(head{Index: 1, Term: 1, Voters: []uint64{uint64(self)}}, drainAll(m))
}

func drainAll(m state.Machine) map[state.Key][]byte {
	records := map[state.Key][]byte{}
	for clean := false; !clean; {
		clean = m.Drain(drainStep, func(key state.Key, value []byte) { records[key] = bytes.Clone(value) })
	}
	return records
}

// Exists reports whether a group has ever been opened or founded in dir.
func Exists(dir string) bool {
	found, _ := fs.Glob(os.DirFS(dir), "[0-9]*/"+checkpointFile)
	return len(found) > 0
}

// findStore finds the latest generation, and removes all that a crash left beside it.
func findStore(dir string) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &store{dir: dir}
	for _, e := range entries {
		n, _ := strconv.Atoi(e.Name())
		s.generation = max(s.generation, n)
	}
	for _, e := range entries {
		if path := filepath.Join(dir, e.Name()); path != s.path() {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return s, errors.Join(err, syncDir(filepath.Dir(dir)))
}

func openStore(dir string) (*store, error) {
	s, err := findStore(dir)
	if err == nil && s.generation == 0 {
		err = s.start(head{}, map[state.Key][]byte{})
	}
	return s, err
}

func (s *store) path() string           { return filepath.Join(s.dir, strconv.Itoa(s.generation)) }
func (s *store) checkpointPath() string { return filepath.Join(s.path(), checkpointFile) }

// stage returns a directory in which to put the next generation's checkpoint.
func (s *store) stage() (string, error) { return os.MkdirTemp(s.dir, "next-") }

// start begins a generation that holds only these records.
func (s *store) start(h head, records map[state.Key][]byte) error {
	staged, err := s.stage()
	if err != nil {
		return err
	}
	return s.seed(staged, h, records)
}

// seed adds records to whatever checkpoint is staged, and begins a generation with it.
func (s *store) seed(staged string, h head, records map[state.Key][]byte) error {
	if err := writeRecords(filepath.Join(staged, checkpointFile), h, records); err != nil {
		return err
	}
	return s.promote(staged, h, &pb.HardState{Term: &h.Term, Commit: &h.Index})
}

// promote gives a staged checkpoint an empty log, and makes it the current generation.
func (s *store) promote(staged string, h head, hard *pb.HardState) error {
	w, err := wal.Create(zap.NewNop(), filepath.Join(staged, logDir), nil)
	if err != nil {
		return err
	}
	if err := errors.Join(w.SaveSnapshot(h.marker()), w.Save(hard, nil), w.Close(), syncDir(staged)); err != nil {
		return err
	}
	old := s.path()
	s.generation++
	if err := os.Rename(staged, s.path()); err != nil {
		return err
	}
	if err := syncDir(s.dir); err != nil {
		return err
	}
	return os.RemoveAll(old)
}

// install switches a running store to a snapshot that has been staged.
func (s *store) install(staged string, h head, hard *pb.HardState) error {
	s.files.Lock()
	defer s.files.Unlock()
	s.close()
	if err := s.promote(staged, h, hard); err != nil {
		return err
	}
	_, _, err := s.openLog(h)
	return err
}

// openLog returns what the log holds after the checkpoint h, and readies it for save.
func (s *store) openLog(h head) (*pb.HardState, []*pb.Entry, error) {
	dir := filepath.Join(s.path(), logDir)
	read := func() (hard *pb.HardState, entries []*pb.Entry, err error) {
		if s.wal, err = openWAL(dir, h.marker()); err != nil {
			return nil, nil, err
		}
		if _, hard, entries, err = s.wal.ReadAll(); err != nil {
			s.close()
		}
		return hard, entries, err
	}
	hard, entries, err := read()
	// A write that a crash cut short was never acknowledged. Any other damage may
	// be to entries that were, and a voter must not carry on without those.
	if errors.Is(err, io.ErrUnexpectedEOF) {
		if repairable, err := torn(dir); err != nil {
			return nil, nil, err
		} else if !repairable {
			return nil, nil, damaged(dir, "a record is bad, and others were synced after it")
		}
		if wal.Repair(zap.NewNop(), dir) {
			hard, entries, err = read()
		}
	}
	if _, fromDisk := errors.AsType[*os.PathError](err); fromDisk || errors.Is(err, fileutil.ErrLocked) {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, damaged(dir, err)
	}
	// The reader misses that entries were overruled if their successors all lie
	// within the checkpoint. Terms never fall along a real log.
	if len(entries) > 0 && entries[0].GetTerm() < h.Term {
		entries = nil
	}
	// bbolt falls back on the checkpoint before, without a word, if its last meta page is bad.
	if hard.GetCommit() > h.Index+uint64(len(entries)) {
		s.close()
		return nil, nil, damaged(s.path(), "it lacks entries that were committed")
	}
	// A change of the commit index alone is not synced, so the checkpoint can be ahead.
	hard.Commit = new(max(hard.GetCommit(), h.Index))
	// A reopened log forgets the vote, and would leave it out of its next segment.
	return hard, entries, s.save(hard, nil)
}

// openWAL waits for the log's locks. A child that was forked while the log was last
// open shares them, until it has started its own program.
func openWAL(dir string, after *walpb.Snapshot) (*wal.WAL, error) {
	for end := time.Now().Add(5 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		w, err := wal.Open(zap.NewNop(), dir, after)
		if !errors.Is(err, fileutil.ErrLocked) || time.Now().After(end) {
			return w, err
		}
	}
}

// save appends to the log, and syncs it unless only the commit index changed.
func (s *store) save(hard *pb.HardState, entries []*pb.Entry) error {
	s.hard = hard
	return s.wal.Save(hard, entries)
}

// commit makes a checkpoint durable, and deletes the log segments that it covers.
func (s *store) commit(c checkpoint) error {
	s.files.Lock()
	defer s.files.Unlock()
	if c.generation != s.generation {
		return nil
	}
	// In a new file, these changes would pass for the whole state.
	if _, err := os.Stat(s.checkpointPath()); err != nil {
		return err
	}
	if err := s.wal.SaveSnapshot(c.head.marker()); err != nil {
		return err
	}
	if err := writeRecords(s.checkpointPath(), c.head, c.records); err != nil {
		return err
	}
	// If the last compaction's rename were lost in a crash, this checkpoint would be too.
	if err := syncDir(s.path()); err != nil {
		return err
	}
	return s.dropLog(c.head.Index)
}

// compact keeps the checkpoint file in proportion to the state. On a full disk it can wait.
func (s *store) compact() error {
	s.files.Lock()
	defer s.files.Unlock()
	// A crash may have left half a merge.
	if err := os.RemoveAll(s.checkpointPath() + mergeSuffix); err != nil {
		return err
	}
	room, err := roomIn(s.dir)
	if err == nil {
		err = compact(s.checkpointPath(), room)
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		slog.Warn("no room to compact a checkpoint: free some space on its disk", "file", s.checkpointPath())
		return nil
	}
	return err
}

// dropLog deletes the segments that hold nothing from index on.
func (s *store) dropLog(index uint64) error {
	if err := s.wal.ReleaseLockTo(index); err != nil {
		return err
	}
	dir := filepath.Join(s.path(), logDir)
	entries, err := os.ReadDir(dir)
	previous := ""
	for _, e := range entries {
		var seq, first uint64
		if _, bad := fmt.Sscanf(e.Name(), "%016x-%016x.wal", &seq, &first); bad != nil || filepath.Ext(e.Name()) != ".wal" {
			continue
		}
		if first >= index {
			break
		}
		if previous != "" {
			err = errors.Join(err, os.Remove(filepath.Join(dir, previous)))
		}
		previous = e.Name()
	}
	return err
}

// sendCheckpoint writes the file's size in 8 bytes and then the file, which holds
// still meanwhile.
func (s *store) sendCheckpoint(w *bufio.Writer) error {
	s.files.RLock()
	defer s.files.RUnlock()
	f, err := os.Open(s.checkpointPath())
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	_, _ = w.Write(binary.BigEndian.AppendUint64(nil, uint64(info.Size())))
	_, err = io.CopyN(w, f, info.Size())
	return errors.Join(err, w.Flush())
}

func (s *store) close() {
	if s.wal != nil {
		s.wal.Close() // all that matters was synced by save
		s.wal = nil
	}
}

func (h head) marker() *walpb.Snapshot {
	return &walpb.Snapshot{Index: &h.Index, Term: &h.Term, ConfState: h.confState()}
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
