package blockstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"bigc/fs/namespace"
)

// A replica that has a file to itself is found by name:
//
//	xx/BLOCK_STAMP           whole and synced
//	xx/BLOCK_STAMP.writing   in a pipeline, or left by one that broke
//	xx/BLOCK_STAMP.copying   on its way from another node, or out of a pack
//
// It never changes folder, so one sync of that makes a rename durable.
var suffixes = []string{finished: "", stranded: ".writing", writing: ".writing", copying: ".copying"}

// folders is prime, so that ids with any stride spread over all of them.
const folders = 251

func (d *disk) folder(id namespace.BlockID) string {
	return fmt.Sprintf("%s/%02x", d.Path, uint64(id%folders))
}

func (s *Store) folder(e entry) string { return s.disks[e.disk].folder(e.Block) }

func (s *Store) path(e entry) string {
	return fmt.Sprintf("%s/%d_%d%s", s.folder(e), e.Block, e.Stamp, suffixes[e.stage])
}

func (s *Store) rename(from, to entry) error {
	if from, to := s.path(from), s.path(to); from != to {
		return os.Rename(from, to)
	}
	return nil
}

func parseName(name string) (e entry, ok bool) {
	suffix := filepath.Ext(name)
	block, stamp, _ := strings.Cut(strings.TrimSuffix(name, suffix), "_")
	id, badBlock := strconv.ParseUint(block, 10, 64)
	generation, badStamp := strconv.ParseUint(stamp, 10, 64)
	i := slices.Index(suffixes, suffix)
	e.Block, e.Stamp, e.stage = namespace.BlockID(id), namespace.Stamp(generation), stage(i)
	return e, badBlock == nil && badStamp == nil && i >= 0
}

func (s *Store) loadFolders(d *disk) error {
	for i := range namespace.BlockID(folders) {
		files, err := os.ReadDir(d.folder(i))
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.Join(os.Mkdir(d.folder(i), 0o700), syncDir(d.Path))
		}
		if err != nil {
			return err
		}
		for _, f := range files {
			e, ours := parseName(f.Name())
			if e.disk = d.number; !ours || s.path(e) != d.folder(i)+"/"+f.Name() {
				continue
			}
			if info, err := f.Info(); err == nil { // else it is found damaged when read
				e.size = info.Sys().(*syscall.Stat_t).Blocks * sectorSize
			}
			s.load(e)
		}
	}
	return nil
}

// load takes in a replica found at the start. A crash can leave two for one block.
func (s *Store) load(e entry) {
	loser := e
	if e.stage != copying {
		other, twice := s.index.ReplaceOrInsert(e)
		if s.count(e, 1); !twice {
			return
		}
		if loser = other; !s.supersedes(e, other) {
			loser = e
			s.index.ReplaceOrInsert(other)
		}
		s.count(loser, -1)
	}
	if err := errors.Join(s.erase(loser), s.syncPlaces(loser)); err != nil {
		s.Log.Warn("could not remove a leftover", "block", e.Block, "error", err)
	}
}

// supersedes chooses between two replicas. With equal stamps, a file has moved out of
// the pack. Of two records the earlier stays, as its copy may not have been synced.
func (s *Store) supersedes(e, earlier entry) bool {
	if e.Stamp != earlier.Stamp {
		return e.Stamp > earlier.Stamp
	}
	if e.disk != earlier.disk { // one may have been away during an append that kept the stamp
		if lead := s.length(e) - s.length(earlier); lead != 0 {
			return lead > 0
		}
	}
	if e.loose() != earlier.loose() {
		return e.loose()
	}
	return e.stage < earlier.stage
}

// length is that of a replica found at the start, or -1 if it cannot be opened.
func (s *Store) length(e entry) int64 {
	defer delete(s.tails, e.Block) // which may be the loser's
	r, err := s.open(e, nil)
	if err != nil {
		return -1
	}
	defer r.Close()
	return r.Length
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
