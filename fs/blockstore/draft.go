package blockstore

import (
	"errors"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/fs/transfer"
)

// Draft is a replica being written, by the holder of its block's claim. Its first
// packet goes to a pack if it is small, and a second moves it out to a file.
type Draft struct {
	// Uncached has a long replica leave the page cache as it reaches the disk.
	Uncached bool

	store *Store
	entry entry
	// tail is shared with readers, under the store's lock.
	tail *tail
	// sent is the checksum that packets come with.
	sent transfer.Checksum
	// A hidden draft takes the place of the block's replica only when it is finished.
	hidden bool

	receipt receipt
	file    *file
	// vouched says that some of the bytes have been synced, and named that the
	// file's present name has.
	vouched, named bool
	// flushed is the length at which writing back to disk was last started.
	flushed  int64
	flushing errgroup.Group
}

// flushEvery bounds what the sync at the end of a block has left to do, so that
// the disk works while data arrives and a slow sync is not taken for a dead node.
const flushEvery = 8 << 20

// Create begins a replica for a pipeline.
func (c *Claim) Create(sent transfer.Checksum) (*Draft, error) {
	if old, ok := c.store.lookup(c.replica.Block); ok && (old.stage != empty || old.Stamp >= c.replica.Stamp) {
		return nil, fault.Exists.Errorf("block %d already has a replica here", c.replica.Block)
	}
	d, err := c.Replace(sent)
	if err != nil {
		return nil, err
	}
	d.hidden, d.Uncached = false, false
	return d, d.become(d.entry)
}

// Replace begins a copy, which takes the place of any older replica once it is finished.
func (c *Claim) Replace(sent transfer.Checksum) (*Draft, error) {
	if err := c.checkCurrent(); err != nil {
		return nil, err
	}
	disk, err := c.store.choose()
	if err != nil {
		return nil, err
	}
	disk.use()
	e := entry{Replica: c.replica, disk: disk.number, stage: empty}
	return &Draft{store: c.store, entry: e, tail: &tail{checksum: sent}, sent: sent, hidden: true, Uncached: true}, nil
}

// become enters the draft in the index as e. What else was there is erased, but only
// after e is sure to outlast a crash if that was.
func (d *Draft) become(e entry) error {
	s, from, t := d.store, d.entry, d.tail
	if e.stage == finished || e.stage == stranded {
		t = nil
	}
	old, err := s.enter(e, from, t)
	if err != nil {
		return err
	}
	d.entry, d.hidden, d.named = e, false, false
	if old.stage == empty || s.samePlace(old, from) || s.samePlace(old, e) {
		return nil
	}
	if !d.vouched {
		return s.erase(old)
	}
	if err := d.syncName(); err != nil {
		return err
	}
	return errors.Join(s.erase(old), s.syncPlaces(old))
}

func (s *Store) samePlace(a, b entry) bool {
	if a.loose() && b.loose() {
		return s.path(a) == s.path(b)
	}
	return a.pack != 0 && a.disk == b.disk && a.pack == b.pack && a.slot == b.slot
}

// publish shows readers how far the file has come.
func (d *Draft) publish() {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.tail.mark = d.file.mark
	d.tail.visible = min(d.tail.visible, d.file.length)
}

// Length returns how many bytes the replica has.
func (d *Draft) Length() int64 { return d.tail.length }

// Acknowledge notes that the whole pipeline has so many bytes. Any goroutine may call it.
func (d *Draft) Acknowledge(length int64) {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	d.tail.visible = max(d.tail.visible, min(length, d.tail.length))
}

// Add stores a verified packet. It may overlap what is there, as a writer resends
// both unacknowledged packets and a chunk that it flushed half full.
func (d *Draft) Add(p *transfer.Packet) error {
	if p.End() <= d.Length() {
		return nil
	}
	if p.Offset > d.Length() {
		return fault.Invalid.Errorf("a packet at byte %d does not continue a replica of %d bytes", p.Offset, d.Length())
	}
	return d.store.blame(d.entry, d.add(p))
}

func (d *Draft) add(p *transfer.Packet) error {
	if d.entry.stage == empty && len(p.Data) <= MaxSmall && d.sent == d.tail.checksum {
		return d.pack(p)
	}
	if d.file == nil {
		if err := d.moveOut(d.entry.Replica); err != nil {
			return err
		}
	}
	f, sums, data := d.file, p.Sums, p.Data[d.Length()-p.Offset:]
	if p.Offset != f.length || p.Offset%f.checksum.Chunk != 0 || d.sent != f.checksum {
		sums = f.checksum.Continue(f.crc, f.length, data)
	}
	if err := f.write(sums, data); err != nil {
		return err
	}
	if d.publish(); f.length < d.flushed+flushEvery {
		return nil
	}
	if err := d.store.checkRoom(d.store.disks[d.entry.disk]); err != nil {
		return err
	}
	return d.strand(d.flush())
}

// flush starts a round of writing back, in the background: a writer with few packets
// under way would stand still whenever any node of its pipeline did this.
func (d *Draft) flush() error {
	if err := d.flushing.Wait(); err != nil {
		return err
	}
	_, written, _ := d.file.locate(d.flushed)
	d.flushed = d.file.length
	d.flushing.Go(func() error {
		err := writeBack(d.file.os)
		if d.Uncached {
			dropCache(d.file.os, written)
		}
		return err
	})
	return nil
}

func (d *Draft) pack(p *transfer.Packet) error {
	s := d.store
	e, receipt, err := s.appendRecord(s.disks[d.entry.disk], d.entry.Replica, d.sent, p.Sums, p.Data)
	if err != nil {
		return err
	}
	e.stage = writing
	s.mu.Lock()
	d.tail.length = p.End()
	s.mu.Unlock()
	if d.receipt = receipt; d.hidden {
		d.entry = e
		return nil
	}
	return d.become(e)
}

// strand follows a write to disk that may have failed. The kernel reports a lost write
// only once, so no later pipeline may resume the replica and sync it "again", and its
// length is found anew from what the disk really has.
func (d *Draft) strand(err error) error {
	if err == nil || d.hidden {
		return err
	}
	if d.file != nil {
		dropCache(d.file.os, 0)
	}
	e := d.entry
	e.stage = stranded
	return errors.Join(err, d.become(e))
}

// Sync puts what has been added so far on disk.
func (d *Draft) Sync() error {
	err := d.syncData()
	if err == nil {
		err = d.syncName()
	}
	return d.store.blame(d.entry, err)
}

func (d *Draft) syncData() error {
	if d.entry.stage == empty {
		return nil
	}
	if d.vouched = true; d.file != nil {
		if err := d.flushing.Wait(); err != nil {
			return d.strand(err)
		}
		return d.strand(d.file.sync())
	}
	return d.strand(d.receipt.sync())
}

func (d *Draft) syncName() error {
	if d.named || d.file == nil {
		return nil
	}
	err := syncDir(d.store.folder(d.entry))
	d.named = err == nil
	return err
}

// Finish makes the replica durable and whole, in place of any other.
func (d *Draft) Finish(length int64) error {
	if d.Length() != length {
		return fault.Invalid.Errorf("block %d ends at byte %d, but %d arrived", d.entry.Block, length, d.Length())
	}
	return d.store.blame(d.entry, d.finish())
}

func (d *Draft) finish() error {
	if d.entry.stage == empty {
		if err := d.moveOut(d.entry.Replica); err != nil {
			return err
		}
	}
	if err := d.syncData(); err != nil {
		return err
	}
	e := d.entry
	if e.stage = finished; d.file != nil {
		e.size = d.file.length + d.file.checksum.Size(d.file.length)
	}
	if err := d.become(e); err != nil {
		return err
	}
	return d.syncName()
}

// Close ends the writing. A replica of a pipeline stays as it is, and a copy that
// is not finished is thrown away.
func (d *Draft) Close() {
	if err := d.flushing.Wait(); err != nil && d.entry.stage != stranded {
		d.store.Log.Warn("could not write a replica to disk", "block", d.entry.Block, "error", d.strand(err))
	}
	if d.file != nil {
		d.file.close()
	}
	if d.hidden {
		if err := d.store.erase(d.entry); err != nil {
			d.store.Log.Warn("could not remove an unfinished copy", "block", d.entry.Block, "error", err)
		}
	}
}
