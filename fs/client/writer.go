package client

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/placement"
	"bigc/fs/transfer"
)

// Writer writes a file. It is for one goroutine, and lasts as long as the context
// that it was opened with. Either Close or Abort must be called.
type Writer struct {
	ctx    context.Context
	end    context.CancelFunc
	fs     *FS
	path   string
	holder string
	info   Info
	// err is set once the file is closed or given up.
	err error

	sealed namespace.Seal // the last block that was finished
	block  *upload
	packet *transfer.Packet // being filled
	// avoid are the nodes that have failed this file.
	avoid []peer.ID
	// latest is the last block that data went to, and announced the last that was flushed.
	latest, announced namespace.BlockID
	// fewest is the length of the shortest pipeline that has been synced.
	fewest int
}

// CreateOptions are the choices for a new file. Zero values are the defaults.
type CreateOptions struct {
	// Overwrite replaces an existing file. Without it, Create or Close fails with fault.Exists.
	Overwrite bool
	// Parents makes missing directories.
	Parents     bool
	BlockSize   int64
	Replication int
	// Mode is the file's permission bits. Nil is 644.
	Mode     *namespace.Mode
	Modified time.Time
	// Visible gives the file its name at once, as HDFS does, and readers see what
	// has been flushed. Without it the file appears, whole, at Close.
	Visible bool
}

func (o CreateOptions) op(path, holder string) namespace.Create {
	op := namespace.Create{
		Path: path, Holder: holder, Overwrite: o.Overwrite, Parents: o.Parents,
		BlockSize: o.BlockSize, Replication: o.Replication, Mode: o.Mode, Visible: o.Visible,
	}
	if !o.Modified.IsZero() {
		op.Modified = new(o.Modified.UnixMilli())
	}
	return op
}

// Create starts a file.
func (f *FS) Create(ctx context.Context, path string, o CreateOptions) (*Writer, error) {
	holder := NewHolder()
	info, err := f.Begin(ctx, o.op(path, holder))
	if err != nil {
		return nil, err
	}
	w := f.newWriter(ctx, path, holder, info)
	if len(info.Blocks) > 0 {
		w.block = &upload{writer: w, block: info.Blocks[0], stamp: info.Blocks[0].Stamp}
	}
	return w, nil
}

// Append opens a closed file for writing at its end. Readers see what has been flushed.
func (f *FS) Append(ctx context.Context, path string) (*Writer, error) {
	holder := NewHolder()
	info, err := f.Reopen(ctx, namespace.Append{Path: path, Holder: holder})
	if err != nil {
		return nil, err
	}
	w := f.newWriter(ctx, path, holder, info)
	if last := info.Last; last != nil && last.Sealed() {
		w.sealed = w.seal(*last, last.Length)
	} else if last != nil {
		w.block = &upload{writer: w, block: *last, stamp: last.Stamp, sent: last.Known, acked: last.Known}
	}
	return w, nil
}

func (f *FS) newWriter(ctx context.Context, path, holder string, info Info) *Writer {
	w := &Writer{fs: f, path: f.Abs(path), holder: holder, info: info}
	w.sealed = w.seal(namespace.Block{}, 0)
	w.ctx, w.end = context.WithCancel(ctx)
	go w.renew()
	return w
}

func (w *Writer) seal(b namespace.Block, length int64) namespace.Seal {
	return namespace.Seal{File: w.info.ID, Holder: w.holder, Block: b.ID, Stamp: b.Stamp, Length: length}
}

func (w *Writer) renew() {
	for peer.Pause(w.ctx, namenode.RenewEvery) {
		_ = w.fs.RenewLease(w.ctx, w.holder) // if the lease is lost, the next step of the write says so
	}
}

// Write implements io.Writer. An error ends the write as Abort does.
func (w *Writer) Write(p []byte) (n int, err error) {
	for w.err == nil && n < len(p) {
		added := copy(w.room(), p[n:])
		n += added
		w.filled(added)
	}
	return n, w.err
}

// ReadFrom implements io.ReaderFrom, which spares io.Copy a copy.
func (w *Writer) ReadFrom(r io.Reader) (n int64, err error) {
	for w.err == nil && err == nil {
		var added int
		added, err = r.Read(w.room())
		n += int64(added)
		w.filled(added)
	}
	if w.err != nil || err == io.EOF {
		err = w.err
	}
	return n, err
}

// room returns the free part of the current packet, which is never empty.
func (w *Writer) room() []byte {
	if w.block == nil {
		w.block = &upload{writer: w}
	}
	if w.packet == nil {
		w.packet = transfer.NewPacket()
	}
	return w.packet.Data[len(w.packet.Data):min(transfer.PacketSize, w.info.BlockSize-w.block.sent)]
}

// filled notes that n bytes were put into room.
func (w *Writer) filled(n int) {
	w.packet.Data = w.packet.Data[:len(w.packet.Data)+n]
	if len(w.room()) > 0 {
		return
	}
	err := w.send()
	if err == nil && w.block.sent == w.info.BlockSize {
		err = w.endBlock()
	}
	if err != nil {
		w.fail(err)
	}
}

func (w *Writer) send() error {
	p := w.packet
	if p == nil || len(p.Data) == 0 {
		return nil
	}
	w.packet = nil
	return w.block.send(p)
}

func (w *Writer) endBlock() (err error) {
	if w.block != nil && w.block.sent > 0 {
		if err = w.block.finish(); err == nil {
			w.sealed = w.seal(w.block.block, w.block.sent)
			w.block = nil
		}
	}
	return err
}

func (w *Writer) progress(failed []peer.ID) namenode.Progress {
	return namenode.Progress{Last: w.sealed, Failed: failed, Avoid: slices.Concat(w.avoid, w.fs.client.silent.list())}
}

// Flush returns once every node of the pipeline has all that was written, and new
// readers of a visible file can see it. It is HDFS's hflush.
func (w *Writer) Flush() error {
	if w.err != nil {
		return w.err
	}
	err := w.send()
	if err == nil && w.block != nil {
		err = w.block.await(0)
	}
	// Once for each block the NameNode must hear of it. That fences a writer that has lost
	// its lease, and tells recovery that the block has data which it may not drop.
	if err == nil && w.announced != w.latest {
		err = w.fs.Fsync(w.ctx, namespace.Fsync{File: w.info.ID, Holder: w.holder})
		w.announced = w.latest
	}
	if err != nil {
		w.fail(err)
	}
	return w.err
}

// Sync is Flush, and has the data on the replicas' disks too. It is HDFS's hsync.
func (w *Writer) Sync() error {
	if w.Flush() != nil {
		return w.err
	}
	var err error
	if w.block != nil && w.block.sent > 0 { // a block that has ended is synced
		err = w.block.sync()
	}
	if need := min(2, placement.Attainable(w.fs.client.transport.Book(), w.info.Replication)); err == nil && w.fewest > 0 && w.fewest < need {
		err = fault.Unavailable.Errorf("some of the data is synced on %d nodes and needs %d: see `bigc status`", w.fewest, need)
	}
	if err != nil {
		w.fail(err)
	}
	return w.err
}

// Close returns nil once the file is synced on its replicas and has its name.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	err := w.send()
	if err == nil {
		err = w.endBlock()
	}
	if err != nil {
		w.fail(err)
		return w.err
	}
	if err := w.fs.Complete(w.ctx, w.progress(nil)); err != nil {
		w.Abort()
		w.err = err
		return err
	}
	w.err = fs.ErrClosed
	w.end()
	return nil
}

func (w *Writer) fail(err error) {
	w.Abort()
	w.err = fmt.Errorf("write %s: %w", w.path, err)
}

// abortTimeout is short because the end of the lease does the same work.
const abortTimeout = 2 * time.Second

// Abort throws away a file that has no name yet, and closes one that has, with all that
// was flushed and perhaps more. After Close it does nothing, so it can be deferred.
func (w *Writer) Abort() {
	if w.err != nil {
		return
	}
	w.err = fs.ErrClosed
	w.end() // which also hangs up on the pipeline
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
	defer cancel()
	_ = w.fs.Abandon(ctx, namespace.Abandon{File: w.info.ID, Holder: w.holder})
}
