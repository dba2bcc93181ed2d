package blockstore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/dustin/go-humanize"

	"bigc/consensus/fault"
)

// disk is one directory of replicas.
type disk struct {
	known
	number uint8

	// These are guarded by the store's lock. A disk that has failed stays so until the next start.
	failure error
	used    int64
	packs   map[uint32]*pack

	packing  sync.Mutex
	current  *pack
	lastPack uint32
	scratch  []byte

	probing sync.Mutex
	busy    atomic.Bool // since the last check
}

const maxReserve = 2 << 30

func (s *Store) working() []*disk {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.disks), func(d *disk) bool { return d.failure != nil })
}

// Failures counts the disks that are out of use.
func (s *Store) Failures() int { return len(s.disks) - len(s.working()) }

// measure leaves out of free a tenth of the disk, or 2 GiB if that is less. Without
// that reserve a full cluster could not commit the deletes that would free it.
func (s *Store) measure(d *disk) (free, total, reserve int64) {
	unused, size, err := s.Space(d.Path)
	if err != nil {
		return 0, 0, 0
	}
	reserve = min(int64(size)/10, maxReserve)
	return max(0, int64(unused)-reserve), int64(size), reserve
}

func (s *Store) room(d *disk) int64 {
	free, _, _ := s.measure(d)
	return free
}

func (s *Store) checkRoom(d *disk) error {
	if free, _, reserve := s.measure(d); free == 0 {
		return fault.NoSpace.Errorf("%s on the disk, but for a reserve of %s", fault.NoSpace, humanize.IBytes(uint64(reserve)))
	}
	return nil
}

// Full reports whether no disk can take a replica.
func (s *Store) Full() bool {
	_, err := s.choose()
	return err != nil
}

// choose draws a disk by its free space, so that all work, and all fill up together.
func (s *Store) choose() (chosen *disk, _ error) {
	var sum int64
	var full *disk
	for _, d := range s.working() {
		if d.Retired {
			continue
		}
		if room := s.room(d); room == 0 {
			full = d
		} else if sum += room; rand.Int64N(sum) < room {
			chosen = d
		}
	}
	switch {
	case chosen != nil:
		return chosen, nil
	case full != nil:
		return full, s.checkRoom(full)
	}
	return nil, fault.Unavailable.Errorf("the node has no working disk: see `bigc doctor`")
}

// blame returns err, having looked at the replica's disk if that may be the cause.
func (s *Store) blame(e entry, err error) error { return s.examine(s.disks[e.disk], err) }

func (s *Store) examine(d *disk, err error) error {
	if err == nil || fault.Of(err) != fault.Internal || shortage(err) {
		return err
	}
	if outOfSpace(err) {
		return fault.NoSpace.Errorf("%s on the disk at %s", fault.NoSpace, d.Path)
	}
	s.try(d)
	return err
}

// try takes a disk out of use unless a small synced write works.
func (s *Store) try(d *disk) {
	d.probing.Lock()
	defer d.probing.Unlock()
	if s.checkLabel(d) {
		if cause := probe(d.Path); cause != nil && !shortage(cause) && !outOfSpace(cause) {
			s.fail(d, broken(d, cause))
		}
	}
}

func outOfSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func probe(dir string) error {
	f, err := os.OpenFile(filepath.Join(dir, "probe"), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(magic)
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}

func broken(d *disk, cause error) error {
	return fmt.Errorf("the disk at %s has failed (%w)", d.Path, cause)
}

// checkLabel reports whether a disk is still the one that it was.
func (s *Store) checkLabel(d *disk) bool {
	found, err := readLabel(d.Path)
	switch {
	case shortage(err) || err == nil && found.Disk == d.ID:
		return true
	case err == nil || errors.Is(err, os.ErrNotExist):
		s.fail(d, missing(d))
	default:
		s.fail(d, broken(d, err))
	}
	return false
}

// fail takes a disk out of use, and its replicas out of the index.
func (s *Store) fail(d *disk, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.failure != nil {
		return
	}
	d.failure = fault.Unavailable.Errorf("%v", cause)
	var lost []entry
	s.index.Ascend(func(e entry) bool {
		if e.disk == d.number {
			lost = append(lost, e)
		}
		return true
	})
	for _, e := range lost {
		s.forget(e)
	}
	s.Log.Error("a disk is out of use, and its replicas will be copied from other nodes: see `bigc doctor`", "error", cause)
}
