// Package blockstore keeps one node's replicas on its disks, at most one for each
// block. A large replica has a file to itself; small ones share packs, and syncs.
//
// Whoever changes a replica first claims its block. Bytes that were synced survive
// a crash at any later moment, and bytes that were only added survive the end of the
// process. Nothing is read without being verified.
package blockstore

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/google/btree"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Store is the replicas of one node.
type Store struct {
	Config
	disks []*disk
	// littered wakes the compactor.
	littered chan struct{}
	// moving is held while a replica changes place, and shared while one is opened.
	moving [folders]sync.RWMutex

	mu     sync.Mutex
	index  *btree.BTreeG[entry]
	tails  map[namespace.BlockID]*tail
	claims map[namespace.BlockID]*Claim
	// fences has the stamps of recoveries under way. Older writers are refused.
	fences map[namespace.BlockID]namespace.Stamp
}

// Config is what a Store needs.
type Config struct {
	// Dir is the node's own directory, which remembers its disks.
	Dir string
	// Disks are the directories that take replicas. None means those of the last
	// start, and at first Dir/blocks.
	Disks []string
	Owner Owner
	Log   *slog.Logger
	// Space measures a disk, in bytes. Nil asks the kernel.
	Space func(dir string) (free, total uint64, err error)
}

// entry says where a replica lies. It has no pointers, so the collector skips the index.
type entry struct {
	namespace.Replica
	size int64 // on disk
	// A packed replica has a pack number above 0.
	pack, offset uint32
	slot         uint16
	disk         uint8
	stage        stage
}

type stage uint8

const (
	finished stage = iota
	// stranded was being written when the process last stopped, or a sync failed. It
	// can be read and recovered, but no pipeline may build on it.
	stranded
	writing
	copying
	// empty has been begun by a pipeline, and has nothing on disk yet.
	empty
)

// tail is how far an unfinished replica has come.
type tail struct {
	checksum transfer.Checksum
	mark
	visible int64
}

// Open loads the replicas' names and places. It reads none of their data.
func Open(c Config) (*Store, error) {
	if c.Space == nil {
		c.Space = DiskSpace
	}
	s := &Store{
		Config: c, littered: make(chan struct{}, 1),
		index:  btree.NewG(32, func(a, b entry) bool { return a.Block < b.Block }),
		tails:  map[namespace.BlockID]*tail{},
		claims: map[namespace.BlockID]*Claim{},
		fences: map[namespace.BlockID]namespace.Stamp{},
	}
	if err := s.mount(); err != nil {
		return nil, err
	}
	s.litter()
	return s, nil
}

// Run frees the space of deleted replicas and watches the disks, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for _, d := range s.disks {
		watchers.Go(func() { s.watch(ctx, d, checkEvery) })
	}
	for {
		select {
		case <-s.littered:
			peer.Pause(ctx, compactPause)
			s.compact(ctx)
		case <-ctx.Done():
			s.closePacks()
			return
		}
	}
}

func key(id namespace.BlockID) entry { return entry{Block: id} }

func (s *Store) lookup(id namespace.BlockID) (entry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.Get(key(id))
}

// List returns up to limit replicas whose blocks follow after, in order.
func (s *Store) List(after namespace.BlockID, limit int) (replicas []namespace.Replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.AscendGreaterOrEqual(key(after+1), func(e entry) bool {
		replicas = append(replicas, e.Replica)
		return len(replicas) < limit
	})
	return replicas
}

// enter makes e the block's replica, and returns the one that was. If e has a
// file, from is what that is called now.
func (s *Store) enter(e, from entry, t *tail) (old entry, err error) {
	lock := &s.moving[e.Block%folders]
	lock.Lock()
	defer lock.Unlock()
	if e.loose() {
		if err := s.rename(from, e); err != nil {
			return entry{stage: empty}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.disks[e.disk]; e.stage != empty && d.failure != nil {
		return entry{stage: empty}, d.failure
	}
	old, replaced := s.index.ReplaceOrInsert(e)
	if !replaced {
		old.stage = empty
	}
	s.count(old, -1)
	s.count(e, 1)
	if t != nil {
		s.tails[e.Block] = t
	} else {
		delete(s.tails, e.Block)
	}
	if s.fences[e.Block] <= e.Stamp {
		delete(s.fences, e.Block)
	}
	return old, nil
}

func (e entry) loose() bool { return e.pack == 0 && e.stage != empty }

// count adds an entry to the figures of its disk, or takes it out. s.mu is held.
func (s *Store) count(e entry, sign int64) {
	if e.stage != empty {
		s.disks[e.disk].used += sign * e.size
	}
}

// Remove deletes the replicas of these blocks, unless they are newer than the stamps named.
func (s *Store) Remove(ctx context.Context, replicas []namespace.Replica) error {
	var gone []entry
	for _, r := range replicas {
		c, err := s.Claim(ctx, namespace.Replica{Block: r.Block, Stamp: r.Stamp + 1}, func() {})
		if errors.Is(err, fault.Exists) {
			continue
		}
		if err != nil {
			return err
		}
		e, ok := s.lookup(r.Block)
		if ok = ok && e.Stamp <= r.Stamp; ok {
			gone = append(gone, e)
			err = s.withdraw(e)
		}
		s.mu.Lock()
		if s.fences[r.Block] <= r.Stamp {
			delete(s.fences, r.Block)
		}
		s.mu.Unlock()
		if c.Release(); err != nil {
			return err
		}
	}
	return s.syncPlaces(gone...)
}

// withdraw erases the block's replica, and takes it out of the index.
func (s *Store) withdraw(e entry) error {
	lock := &s.moving[e.Block%folders]
	lock.Lock()
	err := s.erase(e)
	if err == nil {
		s.mu.Lock()
		s.forget(e)
		s.mu.Unlock()
	}
	lock.Unlock()
	return s.blame(e, err)
}

// forget takes a block out of the index. s.mu is held.
func (s *Store) forget(e entry) {
	if e, ok := s.index.Delete(e); ok {
		s.count(e, -1)
		delete(s.tails, e.Block)
	}
}

// erase takes a replica off its disk. That lasts once its place is synced.
func (s *Store) erase(e entry) error {
	if e.loose() {
		return removeFile(s.path(e))
	}
	if p := s.packOf(e); p != nil {
		defer s.litter()
		return p.erase(e)
	}
	return nil
}

// syncPlaces syncs the folders and packs in which these replicas lie or lay, each once.
func (s *Store) syncPlaces(entries ...entry) (err error) {
	done := map[string]bool{}
	for _, e := range entries {
		if p := s.packOf(e); p != nil && !done[p.path] {
			done[p.path], err = true, errors.Join(err, s.blame(e, p.sync(p.latest())))
		} else if e.loose() && !done[s.folder(e)] {
			done[s.folder(e)], err = true, errors.Join(err, s.blame(e, syncDir(s.folder(e))))
		}
	}
	return err
}
