package blockstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"sync"

	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// pack is a file that small replicas share:
//
//	table:   4096 slots, each describing one record, or zero
//	records: one after another, never overwritten
//
// The start reads only tables, and a delete only zeroes a slot, which takes no space.
// A crash may leave a slot whose record is torn. No sync had vouched for that one,
// and it fails its checksums like any other damaged replica.
type pack struct {
	path   string
	number uint32

	mu sync.Mutex
	// out is open while the pack takes records.
	out *os.File
	// slots and end say where the next record goes, and live what is not erased.
	slots, end, live int64
	// punched is how much of what is erased has been given back as holes.
	punched int64
	// stuck is what the last compaction could not move.
	stuck int64
	// changes counts writes, of which the first synced are on disk.
	changes, synced uint64
	syncing         chan struct{} // closed when the sync under way ends
	// failure is kept, since the kernel reports a lost write only once.
	failure error
}

const (
	packsDir    = "packs"
	packSlots   = 4096
	tableSize   = packSlots * slotSize
	maxPackSize = 32 << 20
)

func (d *disk) packPath(number uint32) string {
	return d.Path + "/" + packsDir + "/" + fmt.Sprintf("%08x", number)
}

func (s *Store) packOf(e entry) *pack {
	if e.pack == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.disks[e.disk].packs[e.pack]
}

func (s *Store) loadPacks(d *disk) error {
	files, err := os.ReadDir(d.Path + "/" + packsDir)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.Mkdir(d.Path+"/"+packsDir, 0o700), syncDir(d.Path))
	}
	table := make([]byte, tableSize)
	for _, f := range files {
		number, _ := strconv.ParseUint(f.Name(), 16, 32)
		p := &pack{path: d.packPath(uint32(number)), number: uint32(number), changes: 1} // the last run may not have synced
		if number == 0 || p.path != d.Path+"/"+packsDir+"/"+f.Name() {
			continue
		}
		d.lastPack = p.number
		entries, end, err := p.readTable(d, table)
		if shortage(err) {
			return err
		}
		if err != nil {
			s.Log.Warn("a pack cannot be read: its replicas will be copied from other nodes", "error", err)
			continue
		}
		p.end, d.packs[p.number] = end, p
		for _, e := range entries {
			p.live += e.size
		}
		for _, e := range entries {
			s.load(e)
		}
	}
	return err
}

// readTable returns the records that are not erased, in order, and the size of the pack.
func (p *pack) readTable(d *disk, table []byte) (entries []entry, end int64, _ error) {
	f, err := openFile(p.path, false)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	n, err := f.ReadAt(table, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	entries = make([]entry, 0, packSlots)
	for slot := range n / slotSize {
		if r, ok := decodeRecord(table[slot*slotSize:]); ok {
			entries = append(entries, entry{Replica: r.Replica, size: r.size(), pack: p.number, offset: r.offset, slot: uint16(slot), disk: d.number})
		}
	}
	end, err = f.Seek(0, io.SeekEnd)
	return entries, max(end, tableSize), err
}

// receipt is a record that has been written, and may not be on disk yet.
type receipt struct {
	pack   *pack
	change uint64
}

func (r receipt) sync() error { return r.pack.sync(r.change) }

// appendRecord writes a whole replica to the disk's current pack.
func (s *Store) appendRecord(d *disk, replica namespace.Replica, c transfer.Checksum, sums, data []byte) (entry, receipt, error) {
	d.packing.Lock()
	defer d.packing.Unlock()
	p := d.current
	if p == nil || !p.hasRoom() {
		var err error
		if p, err = s.startPack(d); err != nil {
			return entry{}, receipt{}, err
		}
	}
	r := record{replica, uint32(p.end), uint32(len(data)), c}
	d.scratch = append(append(append(d.scratch[:0], r.encode()...), sums...), data...)
	_, err := p.out.WriteAt(d.scratch, p.end)
	if err == nil {
		_, err = p.out.WriteAt(d.scratch[:slotSize], p.slots*slotSize)
	}
	if err != nil {
		return entry{}, receipt{}, err
	}
	e := entry{Replica: replica, size: r.size(), pack: p.number, offset: r.offset, slot: uint16(p.slots), disk: d.number}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slots, p.end, p.live, p.changes = p.slots+1, p.end+e.size, p.live+e.size, p.changes+1
	return e, receipt{p, p.changes}, nil
}

func (p *pack) hasRoom() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failure == nil && p.slots < packSlots && p.end < maxPackSize
}

// startPack replaces the disk's current pack. d.packing is held.
func (s *Store) startPack(d *disk) (_ *pack, err error) {
	d.closePack()
	d.lastPack++
	p := &pack{path: d.packPath(d.lastPack), number: d.lastPack, end: tableSize}
	if p.out, err = os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	if err := syncDir(d.Path + "/" + packsDir); err != nil {
		return nil, errors.Join(err, p.out.Close(), os.Remove(p.path))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d.current, d.packs[p.number] = p, p
	return p, nil
}

// closePack ends the current pack's intake. d.packing is held.
func (d *disk) closePack() {
	if d.current != nil {
		_ = d.current.out.Close() // a sync opens it anew
		d.current = nil
	}
}

func (s *Store) closePacks() {
	for _, d := range s.disks {
		d.packing.Lock()
		d.closePack()
		d.packing.Unlock()
	}
}

func (p *pack) erase(e entry) error {
	f, err := openFile(p.path, true)
	if err == nil {
		defer f.Close()
		_, err = f.WriteAt(make([]byte, slotSize), int64(e.slot)*slotSize)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live, p.changes = p.live-e.size, p.changes+1
	return nil
}

func (p *pack) latest() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changes
}

// sync returns once the pack is on disk as far as the given change. Those who arrive
// during one sync share the next.
func (p *pack) sync(change uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.synced < change && p.failure == nil {
		if done := p.syncing; done != nil {
			p.mu.Unlock()
			<-done
			p.mu.Lock()
			continue
		}
		if err := p.lead(); err != nil {
			return err
		}
	}
	if p.synced >= change {
		return nil
	}
	return p.failure
}

// lead does one sync for all who wait. p.mu is held, but not meanwhile.
func (p *pack) lead() error {
	covered := p.changes
	p.syncing = make(chan struct{})
	p.mu.Unlock()
	f, err := openFile(p.path, true)
	if err == nil {
		if err = syncData(f); err != nil {
			dropCache(f, 0)
		}
		_ = f.Close()
	}
	p.mu.Lock()
	close(p.syncing)
	if p.syncing = nil; err == nil {
		p.synced = max(p.synced, covered)
	} else if f != nil {
		p.failure = err
	}
	if p.synced >= covered { // also if it was compacted away meanwhile
		return nil
	}
	return err
}
