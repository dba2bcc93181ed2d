package client

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namenode"
	"bigc/fs/placement"
	"bigc/fs/transfer"
)

// Reader reads a file as it was when opened. Every byte has passed its checksum.
// It is for one goroutine, and lasts as long as the context given to Open.
type Reader struct {
	ctx    context.Context
	fs     *FS
	path   string
	info   Info
	starts []int64 // the offset of each block
	closed bool

	position int64
	ready    []byte // the bytes from position on that have arrived
	download *transfer.Download
	source   peer.ID
}

// Open opens a file for reading.
func (f *FS) Open(ctx context.Context, path string) (*Reader, error) {
	r := &Reader{ctx: ctx, fs: f, path: f.Abs(path)}
	var err error
	if r.info, err = namenode.Open.Do(ctx, f.client.group, f.caller, r.path); err != nil {
		return nil, err
	}
	var offset int64
	for _, b := range r.info.Blocks {
		r.starts = append(r.starts, offset)
		offset += b.Length
	}
	return r, nil
}

// Size returns the file's length.
func (r *Reader) Size() int64 { return r.info.Size }

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	if err := r.fill(); err != nil {
		return 0, err
	}
	n := copy(p, r.ready)
	r.advance(n)
	return n, nil
}

// WriteTo implements io.WriterTo, which spares io.Copy a copy.
func (r *Reader) WriteTo(w io.Writer) (written int64, err error) {
	for err == nil && r.position < r.Size() {
		if err = r.fill(); err == nil {
			var n int
			n, err = w.Write(r.ready)
			r.advance(n)
			written += int64(n)
		}
	}
	return written, err
}

func (r *Reader) advance(n int) { r.ready, r.position = r.ready[n:], r.position+int64(n) }

// Seek implements io.Seeker.
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.position
	case io.SeekEnd:
		offset += r.Size()
	}
	if offset < 0 {
		return 0, fault.Invalid.Errorf("%s: cannot seek to %d", r.path, offset)
	}
	if skip := offset - r.position; skip >= 0 && skip <= int64(len(r.ready)) {
		r.advance(int(skip))
	} else {
		r.hangUp()
		r.position = offset
	}
	return offset, nil
}

// Close implements io.Closer.
func (r *Reader) Close() error {
	r.hangUp()
	r.closed = true
	return nil
}

func (r *Reader) hangUp() {
	if r.download != nil {
		r.download.Close()
	}
	r.download, r.ready = nil, nil
}

// retries are the pauses before asking again where a block lies, when none of its
// replicas would serve.
var retries = []time.Duration{0, 200 * time.Millisecond, time.Second}

// fill sees to it that some bytes are ready.
func (r *Reader) fill() error {
	switch {
	case r.closed:
		return fs.ErrClosed
	case len(r.ready) > 0:
		return nil
	case r.position >= r.Size():
		return io.EOF
	}
	i, atStart := slices.BinarySearch(r.starts, r.position)
	if !atStart {
		i--
	} else {
		r.hangUp()
	}
	var failure error
	var broken peer.ID
	if r.download != nil {
		if failure = r.receive(i); failure == nil {
			return nil
		}
		broken = r.source
	}
	for round := 0; ; round++ {
		for _, r.source = range r.sources(i, broken) {
			if failure = r.receive(i); failure == nil {
				return nil
			}
		}
		if round == len(retries) {
			return r.unreadable(i, failure)
		}
		if err := r.relocate(i, retries[round]); err != nil {
			return fmt.Errorf("%s: %w", r.path, err)
		}
	}
}

// sources returns the nodes to try for block i, the most promising first.
func (r *Reader) sources(i int, broken peer.ID) []peer.ID {
	c := r.fs.client
	online := placement.Online(c.transport.Book(), r.info.Blocks[i])
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	doubtful := append(c.silent.list(), broken)
	sources := slices.DeleteFunc(placement.IDs(placement.Nearest(online, c.transport.Self(), random)),
		func(id peer.ID) bool { return slices.Contains(doubtful, id) })
	for _, id := range slices.Concat(placement.IDs(online), r.info.Blocks[i].Nodes) {
		if !slices.Contains(sources, id) {
			sources = append(sources, id)
		}
	}
	return sources
}

// receive takes the next packet of block i from r.source.
func (r *Reader) receive(i int) (err error) {
	c, b, offset := r.fs.client, r.info.Blocks[i], r.position-r.starts[i]
	began := time.Now()
	if r.download == nil {
		header := c.key.Header(transfer.Grant{Op: transfer.OpRead, Block: uint64(b.ID), Stamp: uint64(b.Stamp)}, began)
		r.download, err = c.links.Read(r.ctx, r.source, transfer.ReadRequest{Header: header, Offset: offset, Length: b.Length - offset})
	}
	var p *transfer.Packet
	if err == nil {
		p, err = r.download.Next()
	}
	if err == nil && (p.End() <= offset || p.End() > b.Length) {
		err = fault.Corrupt.Errorf("the replica's length is not the block's")
	}
	if err != nil {
		r.hangUp()
		c.silent.failed(r.source, began)
		return err
	}
	r.ready = p.Data[offset-p.Offset:]
	return nil
}

func (r *Reader) relocate(i int, after time.Duration) error {
	if !peer.Pause(r.ctx, after) {
		return r.ctx.Err()
	}
	b, err := namenode.Locate.Do(r.ctx, r.fs.client.group, r.fs.caller, r.info.Blocks[i].ID)
	if err == nil {
		r.info.Blocks[i] = b
	}
	return err
}

func (r *Reader) unreadable(i int, failure error) error {
	switch b := r.info.Blocks[i]; {
	case len(b.Nodes) > 0:
		return fault.Unavailable.Errorf("%s: no node could serve block %d (%v): see `bigc status` and `bigc fs fsck`", r.path, i, failure)
	case len(b.Corrupt) > 0:
		return fault.Corrupt.Errorf("%s: every replica of block %d is corrupt: restore the file from another copy", r.path, i)
	}
	return fault.Unavailable.Errorf("%s: no node has block %d: bring back the disk that held it, or restore the file from another copy", r.path, i)
}
