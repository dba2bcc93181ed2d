package blockstore

import (
	"errors"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Reopen goes on with a replica, finished or not, under the claim's stamp. The replica
// must have the oldest stamp or a newer, and between least and most bytes.
func (c *Claim) Reopen(oldest namespace.Stamp, least, most int64, sent transfer.Checksum) (*Draft, error) {
	d, err := c.reopen(oldest, func(r State, on *disk) error {
		switch {
		case r.Stranded:
			return fault.NotFound.Errorf("the replica of block %d was cut short, and awaits recovery", c.replica.Block)
		case r.Length < least || r.Length > most:
			return fault.Invalid.Errorf("the replica of block %d, with %d bytes, is not what the writer sent", c.replica.Block, r.Length)
		}
		return c.store.checkRoom(on)
	})
	if err == nil {
		d.sent = sent
	}
	return d, err
}

// Settle cuts a replica to a length and finishes it, under the claim's stamp.
func (c *Claim) Settle(oldest namespace.Stamp, length int64) error {
	d, err := c.reopen(oldest, func(r State, _ *disk) error {
		if length <= 0 || r.Length < length {
			return fault.Invalid.Errorf("cannot cut the %d bytes of block %d to %d", r.Length, c.replica.Block, length)
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.file.cut(length); err != nil {
		return d.strand(err)
	}
	d.publish()
	return d.Finish(length)
}

// reopen syncs a replica and its new name before anything in it changes.
func (c *Claim) reopen(oldest namespace.Stamp, admit func(State, *disk) error) (*Draft, error) {
	s := c.store
	if err := c.checkCurrent(); err != nil {
		return nil, err
	}
	r, err := s.Read(namespace.Replica{Block: c.replica.Block, Stamp: oldest})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	old, _ := s.lookup(c.replica.Block)
	if err := admit(r.State, s.disks[old.disk]); err != nil {
		return nil, err
	}
	d := &Draft{store: s, entry: old, tail: &tail{checksum: r.Checksum, visible: r.Visible}, vouched: r.Length > 0}
	switch contents := r.contents.(type) {
	case *packed:
		err = d.moveOut(c.replica)
	case *file:
		err = d.adopt(c.replica, contents.mark)
	default:
		err = d.become(entry{Replica: c.replica, disk: old.disk, stage: empty})
	}
	if err != nil {
		d.Close()
		return nil, s.blame(old, err)
	}
	return d, nil
}

func (d *Draft) adopt(r namespace.Replica, end mark) error {
	handle, err := openFile(d.store.path(d.entry), true)
	if err != nil {
		return err
	}
	d.file = &file{os: handle, checksum: d.tail.checksum, mark: end, synced: end}
	if err := syncData(handle); err != nil {
		return d.strand(err)
	}
	d.tail.mark, d.flushed = end, end.length
	if err := d.become(entry{Replica: r, size: d.entry.size, disk: d.entry.disk, stage: writing}); err != nil {
		return err
	}
	return d.syncName()
}

// moveOut gives the replica a file of its own, as r, with what its record holds.
func (d *Draft) moveOut(r namespace.Replica) (err error) {
	s, was := d.store, d.entry
	next := entry{Replica: r, disk: was.disk, stage: writing}
	if d.hidden || was.pack != 0 {
		next.stage = copying
	}
	if d.file, err = createFile(s.path(next), d.tail.checksum); err != nil {
		return err
	}
	if was.pack != 0 {
		err = d.unpack(was)
	}
	if d.entry = next; err == nil && d.hidden {
		return s.erase(was)
	}
	if err == nil {
		d.publish()
		err = d.become(entry{Replica: r, disk: was.disk, stage: writing})
	}
	if err != nil && d.entry == next {
		d.file.close()
		d.entry, d.file = was, nil
		return errors.Join(err, removeFile(s.path(next)))
	}
	return err
}

func (d *Draft) unpack(e entry) error {
	record, err := d.store.readPacked(e)
	if err != nil {
		return err
	}
	defer record.close()
	err = scan(record, 0, int64(len(record.data)), func(p *transfer.Packet) error { return d.file.write(p.Sums, p.Data) })
	if err == nil && d.vouched {
		err = d.file.sync()
	}
	return err
}
