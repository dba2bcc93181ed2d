package blockstore

import (
	"errors"
	"io/fs"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Reader is a replica as it was when opened.
type Reader struct {
	State
	Checksum transfer.Checksum
	contents contents
}

// State describes a replica.
type State struct {
	Stamp namespace.Stamp
	// Visible is the part of Length that the replica's pipeline has acknowledged.
	Length, Visible int64
	Finished        bool
	// Stranded was being written when the process stopped or a sync failed, so it
	// may lack bytes that were acknowledged, or have some that were not.
	Stranded bool
}

// contents is a file or a record.
type contents interface {
	read(p *transfer.Packet, end int64) error
	close()
}

// Read opens the block's replica if it has r's stamp or a newer one.
func (s *Store) Read(r namespace.Replica) (*Reader, error) {
	lock := &s.moving[r.Block%folders]
	lock.RLock()
	s.mu.Lock()
	e, ok := s.index.Get(key(r.Block))
	var t *tail
	if live := s.tails[r.Block]; live != nil {
		t = new(*live)
	}
	s.mu.Unlock()
	var reader *Reader
	err := fs.ErrNotExist
	if ok && e.Stamp >= r.Stamp {
		s.disks[e.disk].use()
		reader, err = s.open(e, t)
	}
	lock.RUnlock()
	if ok && err != nil {
		s.checkLabel(s.disks[e.disk])
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound.Errorf("no replica of block %d with stamp %d", r.Block, r.Stamp)
	}
	return reader, err
}

func (s *Store) open(e entry, t *tail) (*Reader, error) {
	r := &Reader{Stamp: e.Stamp, Finished: e.stage == finished, Stranded: e.stage == stranded}
	switch {
	case e.stage == empty:
		r.Checksum, r.contents = t.checksum, nothing{}
	case e.pack != 0:
		record, err := s.readPacked(e)
		if err != nil {
			return nil, err
		}
		r.Checksum, r.Length, r.contents = record.checksum, int64(len(record.data)), record
	default:
		f, err := s.openLoose(e, t)
		if err != nil {
			return nil, err
		}
		r.Checksum, r.Length, r.contents = f.checksum, f.length, f
	}
	if r.Visible = r.Length; t != nil {
		r.Visible = t.visible
	}
	return r, nil
}

func (s *Store) openLoose(e entry, t *tail) (*file, error) {
	handle, err := openFile(s.path(e), false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err != nil {
		return nil, unreadable(err)
	}
	f := &file{os: handle}
	if t != nil { // the header lags, and may be changing
		f.checksum, f.mark = t.checksum, t.mark
		return f, nil
	}
	if err = f.readHeader(); err == nil && e.stage == stranded {
		if err = f.salvage(); err == nil {
			s.mu.Lock()
			s.tails[e.Block] = &tail{f.checksum, f.mark, f.length}
			s.mu.Unlock()
		}
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// Read fills p with verified chunks from p.Offset, a chunk border before end. They
// may stop short of end, and reach at most to the end of its chunk.
func (r *Reader) Read(p *transfer.Packet, end int64) error { return r.contents.read(p, end) }

// Scan passes on the packets that cover the bytes from start to end. Each is the
// callee's until it returns.
func (r *Reader) Scan(start, end int64, each func(*transfer.Packet) error) error {
	return scan(r.contents, r.Checksum.Floor(start), end, each)
}

func scan(c contents, start, end int64, each func(*transfer.Packet) error) (err error) {
	p := transfer.NewPacket()
	defer p.Release()
	for p.Offset = start; p.Offset < end && err == nil; p.Offset, p.Seq = p.End(), p.Seq+1 {
		if err = c.read(p, end); err == nil {
			err = each(p)
		}
	}
	return err
}

// Close ends the reading.
func (r *Reader) Close() { r.contents.close() }

// nothing is the contents of an empty replica.
type nothing struct{}

func (nothing) read(_ *transfer.Packet, end int64) error { return tooShort(0, end) }
func (nothing) close()                                   {}
