package datanode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
//	xx/BLOCK_STAMP           whole and synced
//	xx/BLOCK_STAMP.writing   in a pipeline, or left by one that broke
//	xx/BLOCK_STAMP.copying   on its way from another node
//
// A replica never changes folder, so one sync of it makes a rename durable.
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
	// stranded was being written when the process last stopped, or a sync failed. Nothing
	// says that its bytes reached the disk, so no pipeline may build on it.
	stranded
	writing
	copying
)

var suffixes = []string{finished: "", stranded: ".writing", writing: ".writing", copying: ".copying"}

const (
	// folders is prime, so that ids with any stride spread over all of them.
	folders    = 251
	maxReserve = 2 << 30
)

func openStore(dir string, space func(string) (uint64, uint64, error)) (*store, error) {
	s := &store{
		dir: dir, space: space, claims: map[namespace.BlockID]*claim{},
		index: btree.NewG(32, func(a, b entry) bool { return a.Block < b.Block }),
	}
	for i := range namespace.BlockID(folders) {
		files, err := os.ReadDir(s.folder(i))
		if errors.Is(err, fs.ErrNotExist) {
			err = os.MkdirAll(s.folder(i), 0o700)
		}
		for _, f := range files {
			if e, ours := parseName(f.Name()); ours && s.path(e) == s.folder(i)+"/"+f.Name() {
				err = errors.Join(err, s.load(e))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return s, errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)))
}

func parseName(name string) (e entry, ok bool) {
	suffix := filepath.Ext(name)
	block, stamp, _ := strings.Cut(strings.TrimSuffix(name, suffix), "_")
	id, badBlock := strconv.ParseUint(block, 10, 64)
	generation, badStamp := strconv.ParseUint(stamp, 10, 64)
	i := slices.Index(suffixes, suffix)
	return entry{replicaOf(id, generation), stage(i)}, badBlock == nil && badStamp == nil && i >= 0
}

// load takes in a file found at the start. A crash can leave two for one block.
func (s *store) load(e entry) error {
	other, twice := s.index.Get(e)
	if e.stage == copying || twice && (other.Stamp > e.Stamp || other.Stamp == e.Stamp && other.stage == finished) {
		return removeFile(s.path(e))
	}
	return s.enter(e)
}

func (s *store) folder(id namespace.BlockID) string {
	return fmt.Sprintf("%s/%02x", s.dir, uint64(id%folders))
}

func (s *store) path(e entry) string {
	return fmt.Sprintf("%s/%d_%d%s", s.folder(e.Block), e.Block, e.Stamp, suffixes[e.stage])
}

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
		return nil, unreadable(err)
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
		return fault.NoSpace.Errorf("%s on the disk, but for a reserve of %s", fault.NoSpace, humanize.IBytes(reserve))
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
