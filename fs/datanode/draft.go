package datanode

import (
	"errors"
	"os"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// draft is a replica being written. Its writer holds the block's claim.
type draft struct {
	*file
	store *store
	entry entry
	// flushed is the length at which writing back to disk was last started.
	flushed int64
}

// flushEvery bounds what the sync at the end of a block has left to do, so that
// the disk works while data arrives and a slow sync is not taken for a dead node.
const flushEvery = 8 << 20

// create begins a replica for a pipeline.
func (s *store) create(r namespace.Replica, c transfer.Checksum) (*draft, error) {
	if _, ok := s.lookup(r.Block); ok {
		return nil, fault.Exists.Errorf("block %d already has a replica here", r.Block)
	}
	d, err := s.begin(entry{r, writing}, c)
	if err == nil {
		err = s.enter(d.entry)
	}
	return d, err
}

// begin makes an empty file for e.
func (s *store) begin(e entry, c transfer.Checksum) (*draft, error) {
	if err := s.checkRoom(); err != nil {
		return nil, err
	}
	f, err := createFile(s.path(e), c)
	if err != nil {
		return nil, err
	}
	return &draft{file: f, store: s, entry: e}, nil
}

// resume reopens a replica for a rebuilt pipeline, under the new stamp.
func (s *store) resume(req transfer.WriteRequest) (*draft, error) {
	r := replicaOf(req.Block, req.NewStamp)
	old, ok := s.lookup(r.Block)
	if !ok || old.stage == stranded || old.Stamp < namespace.Stamp(req.Stamp) || old.Stamp >= r.Stamp {
		return nil, fault.NotFound.Errorf("no replica of block %d to resume", r.Block)
	}
	handle, err := os.OpenFile(s.path(old), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	f, err := adoptFile(handle)
	if err != nil {
		return nil, err
	}
	d := &draft{file: f, store: s, entry: old}
	if f.checksum != req.Checksum || f.length < req.Acked || f.length > req.Sent {
		err = fault.Invalid.Errorf("the replica of block %d, with %d bytes, is not what the writer sent", r.Block, f.length)
	} else {
		err = d.move(entry{r, writing})
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) move(to entry) error {
	if err := os.Rename(d.store.path(d.entry), d.store.path(to)); err != nil {
		return err
	}
	d.entry = to
	return d.store.enter(to)
}

// add stores a verified packet.
func (d *draft) add(p *transfer.Packet) error {
	if err := d.write(p); err != nil || d.length < d.flushed+flushEvery {
		return err
	}
	d.flushed = d.length
	if err := d.store.checkRoom(); err != nil {
		return err
	}
	return d.flush(writeBack)
}

// flush writes to disk by the given means. The kernel reports a lost write only once,
// so after a failure no later pipeline may resume the replica and sync it "again".
func (d *draft) flush(how func(*os.File) error) error {
	err := how(d.os)
	if err != nil && d.entry.stage == writing {
		d.entry.stage = stranded
		return errors.Join(err, d.store.enter(d.entry))
	}
	return err
}

// sync puts what has been written so far on disk.
func (d *draft) sync() error {
	if err := d.flush((*os.File).Sync); err != nil {
		return err
	}
	return syncDir(d.store.folder(d.entry.Block))
}

// finish makes the replica durable and readable, in place of any other.
func (d *draft) finish(length int64) error {
	if d.length != length {
		return fault.Invalid.Errorf("block %d ends at byte %d, but %d arrived", d.entry.Block, length, d.length)
	}
	if err := d.flush((*os.File).Sync); err != nil {
		return err
	}
	if err := d.move(entry{d.entry.Replica, finished}); err != nil {
		return err
	}
	return syncDir(d.store.folder(d.entry.Block))
}
