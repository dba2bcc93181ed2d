package blockstore

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
)

const (
	// compactPause lets a run of deletes go on, so that less is moved only to be deleted.
	compactPause = time.Second
	// minWaste is what a pack must give back to be worth rewriting.
	minWaste = 256 << 10
)

var errBusy = errors.New("a replica is in use")

func (s *Store) litter() {
	select {
	case s.littered <- struct{}{}:
	default:
	}
}

// compact rewrites the packs that are at least half waste. A disk that is full
// gets back the waste in all of them, which takes no room.
func (s *Store) compact(ctx context.Context) {
	for _, d := range s.working() {
		s.mu.Lock()
		packs := slices.Collect(maps.Values(d.packs))
		s.mu.Unlock()
		for _, p := range packs {
			if ctx.Err() != nil {
				return
			}
			if err := s.tidy(d, p); errors.Is(err, errBusy) {
				s.litter()
			} else if err = s.examine(d, err); err != nil && !errors.Is(err, fault.NoSpace) {
				s.Log.Warn("could not compact a pack", "pack", p.path, "error", err)
			}
		}
	}
}

func (s *Store) tidy(d *disk, p *pack) error {
	p.mu.Lock()
	live, waste, punched, stuck := p.live, p.end-tableSize-p.live, p.punched, p.stuck
	p.mu.Unlock()
	rewrite := live == 0 || waste >= max(live, minWaste) && live != stuck
	punch := live > 0 && waste > punched && s.room(d) == 0
	if !rewrite && !punch {
		return nil
	}
	d.packing.Lock()
	if d.current == p {
		d.closePack()
	}
	d.packing.Unlock()
	entries, _, err := p.readTable(d, make([]byte, tableSize))
	if err != nil {
		return err
	}
	if punch {
		if err := p.punch(entries); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		p.mu.Lock()
		p.punched = waste
		p.mu.Unlock()
	}
	if !rewrite {
		return nil
	}
	return s.rewrite(d, p, entries)
}

// punch frees the space between the records that remain. Their neighbours' slots
// must be erased for good first.
func (p *pack) punch(entries []entry) error {
	if err := p.sync(p.latest()); err != nil {
		return err
	}
	if err := p.checkListed(entries); err != nil {
		return err
	}
	f, err := openFile(p.path, true)
	if err != nil {
		return err
	}
	defer f.Close()
	from := int64(tableSize)
	for _, e := range append(entries, entry{offset: uint32(p.end)}) {
		if gap := int64(e.offset) - from; gap > 0 {
			if err := punchHole(f, from, gap); err != nil {
				return err
			}
		}
		from = int64(e.offset) + e.size
	}
	return nil
}

// checkListed fails if the table has lost the slot of a record that is still in use.
func (p *pack) checkListed(entries []entry) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	unlisted := p.live
	for _, e := range entries {
		unlisted -= e.size
	}
	if unlisted > 0 {
		return fault.Corrupt.Errorf("its table is damaged")
	}
	return nil
}

// rewrite moves a pack's records to the current one, syncs that, and removes the old.
func (s *Store) rewrite(d *disk, p *pack, entries []entry) error {
	var busy error
	for batch := range slices.Chunk(entries, 256) { // a writer may have to wait for one batch
		if err := s.move(d, batch); errors.Is(err, errBusy) {
			busy = err
		} else if err != nil {
			return err
		}
	}
	if busy != nil {
		return busy
	}
	if !p.retire() {
		return fault.Corrupt.Errorf("it stays until its damaged replicas have been replaced")
	}
	if err := errors.Join(removeFile(p.path), syncDir(d.Path+"/"+packsDir)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(d.packs, p.number)
	return nil
}

// retire reports whether the pack is empty, so that nobody need sync it any more.
func (p *pack) retire() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stuck = p.live; p.live == 0 {
		p.synced = math.MaxUint64
	}
	return p.live == 0
}

func (s *Store) move(d *disk, entries []entry) error {
	var drafts []*Draft
	var busy error
	for _, e := range entries {
		c, _ := s.tryClaim(namespace.Replica{Block: e.Block}, func() {})
		if c == nil {
			busy = errBusy
			continue
		}
		defer c.Release()
		draft, err := s.duplicate(d, e)
		if err != nil {
			return err
		}
		if draft != nil {
			defer draft.Close()
			drafts = append(drafts, draft)
		}
	}
	for _, draft := range drafts {
		if err := draft.receipt.sync(); err != nil {
			return err
		}
	}
	for _, draft := range drafts {
		old, err := s.enter(draft.entry, entry{}, draft.tail)
		if draft.hidden = err != nil; err == nil {
			err = s.erase(old)
		}
		if err != nil {
			return err
		}
	}
	return busy
}

// duplicate copies a record to the current pack, even if its data is damaged: only the
// NameNode may give up on a replica. It returns nil for one that is gone or unreadable.
func (s *Store) duplicate(d *disk, e entry) (*Draft, error) {
	now, _ := s.lookup(e.Block)
	if e.stage = now.stage; now != e {
		return nil, nil
	}
	r, err := s.readPacked(e)
	if errors.Is(err, fault.Corrupt) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.close()
	draft := &Draft{store: s, hidden: true}
	if draft.entry, draft.receipt, err = s.appendRecord(d, e.Replica, r.checksum, r.sums, r.data); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	draft.entry.stage, draft.tail = e.stage, s.tails[e.Block]
	return draft, nil
}
