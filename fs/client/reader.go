package client

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Reader reads a file as it was when opened; of one that is being written, as much as
// had been flushed. Every byte has passed its checksum. It is for one goroutine, and
// lasts as long as the context given to Open.
type Reader struct {
	ctx    context.Context
	fs     *FS
	path   string
	info   Info
	closed bool

	position, end int64
	ready         []byte // the bytes from position on that have arrived
	tap           *tap
}

// tap is a download of the rest of a block from one node.
type tap struct {
	node     peer.ID
	cancel   context.CancelFunc
	download *transfer.Download
	packet   *transfer.Packet // the latest
}

func (t *tap) close() {
	if t.download != nil {
		t.download.Close()
	}
	t.cancel()
}

// Open opens a file for reading.
func (f *FS) Open(ctx context.Context, path string) (*Reader, error) {
	path = f.Abs(path)
	info, err := namenode.Open.Do(ctx, f.client.group, f.caller, path)
	if err != nil {
		return nil, err
	}
	r := &Reader{ctx: ctx, fs: f, path: path, info: info}
	for i := range info.Blocks {
		b := &info.Blocks[i]
		if !b.Sealed() {
			if b.Length, err = f.client.Visible(ctx, *b); err != nil {
				return nil, fault.Unavailable.Errorf("%s is being written, and no node could say how far (%v): see `bigc status`", path, err)
			}
		}
		b.Offset, r.end = r.end, r.end+b.Length
	}
	r.info.Size = r.end
	return r, nil
}

// Info describes the file. Its Size counts all that can be read.
func (r *Reader) Info() Info { return r.info }

// Size returns the file's length.
func (r *Reader) Size() int64 { return r.info.Size }

// Narrow moves to offset, and has reading end length bytes later, so that no more
// than those are fetched. A negative length is the rest of the file. It returns how
// many bytes are left to read.
func (r *Reader) Narrow(offset, length int64) int64 {
	r.hangUp()
	r.position, r.end = min(max(offset, 0), r.Size()), r.Size()
	if length >= 0 && length < r.end-r.position {
		r.end = r.position + length
	}
	return r.end - r.position
}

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
	for err == nil && r.position < r.end {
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
	if r.tap != nil {
		r.tap.close()
	}
	r.tap, r.ready = nil, nil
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
	case r.position >= r.end:
		return io.EOF
	}
	blocks := r.info.Blocks
	i := sort.Search(len(blocks), func(i int) bool { return blocks[i].Offset+blocks[i].Length > r.position })
	if blocks[i].Offset == r.position {
		r.hangUp()
	}
	for round := 0; ; round++ {
		failure := r.receive(blocks[i])
		if failure == nil {
			return nil
		}
		if round == len(retries) {
			return r.unreadable(i, failure)
		}
		if err := r.relocate(&blocks[i], retries[round]); err != nil {
			return fmt.Errorf("%s: %w", r.path, err)
		}
	}
}

// receive takes the block's next packet from the node that gave the last, or from
// another if that one fails or is late.
func (r *Reader) receive(b namespace.Block) (err error) {
	c, current, offset := r.fs.client, r.tap, r.position-b.Offset
	end := min(b.Length, r.end-b.Offset)
	nodes := c.sources(b)
	if current != nil {
		nodes = slices.Insert(slices.DeleteFunc(nodes, func(id peer.ID) bool { return id == current.node }), 0, current.node)
	}
	r.tap, err = hedged[*tap]{pace: &c.paces.packet, spare: (*tap).close, try: func(race context.Context, node peer.ID) (_ *tap, err error) {
		t, life := current, r.ctx
		if t == nil || t.node != node {
			t = &tap{node: node}
			life, t.cancel = context.WithCancel(life) // the winner outlives the race
		}
		finish := context.AfterFunc(race, t.cancel)
		if t.download == nil {
			t.download, err = c.links.Read(life, node, transfer.ReadRequest{Header: c.readHeader(b), Offset: offset, Length: end - offset})
		}
		if err == nil {
			t.packet, err = t.download.Next()
		}
		if !finish() {
			err = race.Err()
		} else if err == nil && t.packet.End() <= offset {
			err = fault.Corrupt.Errorf("the replica is shorter than the block")
		}
		if err != nil {
			t.close()
		}
		return t, err
	}}.ask(r.ctx, c, nodes)
	if err == nil {
		p := r.tap.packet // which may reach past the range, or past what had been written
		r.ready = p.Data[offset-p.Offset : min(p.End(), end)-p.Offset]
	}
	return err
}

func (c *Client) readHeader(b namespace.Block) transfer.Header {
	return c.key.Header(transfer.Grant{Op: transfer.OpRead, Block: uint64(b.ID), Stamp: uint64(b.Stamp)}, time.Now())
}

func (r *Reader) relocate(b *namespace.Block, after time.Duration) error {
	if !peer.Pause(r.ctx, after) {
		return r.ctx.Err()
	}
	now, err := namenode.Locate.Do(r.ctx, r.fs.client.group, r.fs.caller, b.ID)
	if err != nil {
		return err
	}
	if now.Sealed() && now.Length < b.Length {
		return fault.Conflict.Errorf("the file was truncated while it was being read")
	}
	b.Stamp, b.Nodes, b.Corrupt = now.Stamp, now.Nodes, now.Corrupt
	return nil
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
