package datanode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/google/btree"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
)

// store is the directory of replicas, at most one for each block:
//
//	finished/xx/BLOCK_STAMP   whole and synced
//	writing/BLOCK_STAMP       in a pipeline, or left by one that broke
//	copying/BLOCK_STAMP       on its way from another node
//
// Whoever changes a block's replica first claims the block.
type store struct {
	dir   string
	space func(dir string) (free, total uint64, err error)

	mu     sync.Mutex
	index  *btree.BTreeG[entry]
	claims map[namespace.BlockID]*claim
}

type entry struct {
	namespace.Replica
	stage stage
}

type stage uint8

const (
	finished stage = iota
	writing
	// stranded was being written when the process last stopped. Nothing says that
	// its bytes reached the disk, so no pipeline may build on it.
	stranded
	copying
)

const (
	fanOut = 256
	// Blocks written together share a directory, and so share its syncs.
	neighbours = 1024
	maxReserve = 2 << 30
)

func openStore(dir string, space func(string) (uint64, uint64, error)) (*store, error) {
	s := &store{
		dir: dir, space: space, claims: map[namespace.BlockID]*claim{},
		index: btree.NewG(32, func(a, b entry) bool { return a.Block < b.Block }),
	}
	if err := os.RemoveAll(s.folder(entry{stage: copying})); err != nil {
		return nil, err
	}
	folders := []entry{{stage: copying}, {stage: stranded}}
	for i := range namespace.BlockID(fanOut) {
		folders = append(folders, entry{Replica: namespace.Replica{Block: i * neighbours}})
	}
	for _, f := range folders {
		if err := s.load(s.folder(f), f.stage); err != nil {
			return nil, err
		}
	}
	return s, errors.Join(syncDir(filepath.Join(dir, "finished")), syncDir(dir), syncDir(filepath.Dir(dir)))
}

func (s *store) load(folder string, stage stage) error {
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(folder, 0o700)
	}
	for _, f := range files {
		block, stamp, _ := strings.Cut(f.Name(), "_")
		id, badBlock := strconv.ParseUint(block, 10, 64)
		generation, badStamp := strconv.ParseUint(stamp, 10, 64)
		if badBlock != nil || badStamp != nil {
			continue // not ours
		}
		// A crash can leave the replica that a copy was to replace.
		e := entry{replicaOf(id, generation), stage}
		if old, ok := s.index.Get(e); ok && old.Stamp > e.Stamp {
			err = errors.Join(err, os.Remove(filepath.Join(folder, f.Name())))
		} else {
			err = errors.Join(err, s.enter(e))
		}
	}
	return err
}

func (s *store) folder(e entry) string {
	switch e.stage {
	case finished:
		return fmt.Sprintf("%s/finished/%02x", s.dir, uint64(e.Block/neighbours%fanOut))
	case copying:
		return s.dir + "/copying"
	}
	return s.dir + "/writing"
}

func (s *store) path(e entry) string { return fmt.Sprintf("%s/%d_%d", s.folder(e), e.Block, e.Stamp) }

func (s *store) lookup(id namespace.BlockID) (entry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.Get(entry{Replica: namespace.Replica{Block: id}})
}

// enter makes e the block's replica, and removes the file of any earlier one.
func (s *store) enter(e entry) error {
	s.mu.Lock()
	old, replaced := s.index.ReplaceOrInsert(e)
	s.mu.Unlock()
	if replaced && s.path(old) != s.path(e) {
		return removeFile(s.path(old))
	}
	return nil
}

// list returns up to limit replicas whose blocks follow after, in order.
func (s *store) list(after namespace.BlockID, limit int) (replicas []namespace.Replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.AscendGreaterOrEqual(entry{Replica: namespace.Replica{Block: after + 1}}, func(e entry) bool {
		replicas = append(replicas, e.Replica)
		return len(replicas) < limit
	})
	return replicas
}

// open returns a finished replica for reading.
func (s *store) open(r namespace.Replica) (*file, error) {
	f, err := os.Open(s.path(entry{r, finished}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound.Errorf("no replica of block %d with stamp %d", r.Block, r.Stamp)
	}
	if err != nil {
		return nil, err
	}
	return adoptFile(f)
}

// remove deletes the block's replica unless it is newer than r. It is not synced:
// a replica that comes back after a crash is found by the next inventory.
func (s *store) remove(ctx context.Context, r namespace.Replica) error {
	c, err := s.claim(ctx, r.Block, r.Stamp+1, func() {})
	if errors.Is(err, fault.Exists) {
		return nil
	}
	if err != nil {
		return err
	}
	defer c.release()
	e, ok := s.lookup(r.Block)
	if !ok || e.Stamp > r.Stamp {
		return nil
	}
	if err := removeFile(s.path(e)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.Delete(e)
	return nil
}

// checkRoom keeps a tenth of the disk, or 2 GiB if that is less, for Raft. Without
// it a full cluster could not commit the deletes that would free it.
func (s *store) checkRoom() error {
	free, total, err := s.space(s.dir)
	if reserve := min(total/10, maxReserve); err == nil && free < reserve {
		return fault.NoSpace.Errorf("the disk is full, but for a reserve of %s", humanize.IBytes(reserve))
	}
	return err
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
