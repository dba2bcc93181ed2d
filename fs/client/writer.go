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
	"bigc/fs/transfer"
)

// Writer writes a new file, which appears under its name, whole, at Close. It is
// for one goroutine, and lasts as long as the context given to Create. Either
// Close or Abort must be called.
type Writer struct {
	ctx  context.Context
	end  context.CancelFunc
	fs   *FS
	path string
	info Info
	// err is set once the file is closed or given up.
	err error

	sealed namespace.Seal // the last block that was finished
	block  *upload
	packet *transfer.Packet // being filled
	// avoid are the nodes that have failed this file.
	avoid []peer.ID
}

// CreateOptions are the choices for a new file. Zero values are the defaults.
type CreateOptions struct {
	// Overwrite replaces an existing file at Close. Without it, Create or Close
	// fails with fault.Exists.
	Overwrite bool
	// Parents makes missing directories.
	Parents     bool
	BlockSize   int64
	Replication int
	// Mode is the file's permission bits. Nil is 644.
	Mode *namespace.Mode
	// Visible gives the file its name at once, as HDFS does, and readers see what
	// has been flushed. Without it the file appears, whole, at Close.
	Visible bool
}

// Create starts a file.
func (f *FS) Create(ctx context.Context, path string, o CreateOptions) (*Writer, error) {
	if o.Visible || o.Mode != nil {
		return nil, fault.Unsupported.Errorf("a visible create")
	}
	op := namespace.Create{Path: f.Abs(path), Overwrite: o.Overwrite, Parents: o.Parents, BlockSize: o.BlockSize, Replication: o.Replication, Holder: NewHolder()}
	info, err := f.Begin(ctx, op)
	if err != nil {
		return nil, err
	}
	w := &Writer{fs: f, path: op.Path, info: info, sealed: namespace.Seal{File: info.ID, Holder: op.Holder}}
	w.ctx, w.end = context.WithCancel(ctx)
	go w.renew(op.Holder)
	return w, nil
}

func (w *Writer) renew(holder string) {
	for peer.Pause(w.ctx, namenode.RenewEvery) {
		// If the lease is lost, the next step of the write says so.
		_ = w.fs.RenewLease(w.ctx, holder)
	}
}

// Write implements io.Writer. After an error the file is gone.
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
	err := w.flush()
	if err == nil && w.block.sent == w.info.BlockSize {
		err = w.endBlock()
	}
	if err != nil {
		w.fail(err)
	}
}

func (w *Writer) flush() error {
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
			w.sealed = namespace.Seal{File: w.info.ID, Block: w.block.block.ID, Stamp: w.block.block.Stamp, Length: w.block.sent, Holder: w.sealed.Holder}
			w.block = nil
		}
	}
	return err
}

func (w *Writer) progress(failed []peer.ID) namenode.Progress {
	return namenode.Progress{Last: w.sealed, Failed: failed, Avoid: slices.Concat(w.avoid, w.fs.client.silent.list())}
}

// Close returns nil once the file is synced on its replicas and has its name.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	err := w.flush()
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

// Abort throws the file away. After Close it does nothing, so it can be deferred.
func (w *Writer) Abort() {
	if w.err != nil {
		return
	}
	w.err = fs.ErrClosed
	w.end() // which also hangs up on the pipeline
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
	defer cancel()
	_ = w.fs.Abandon(ctx, namespace.Abandon{File: w.info.ID, Holder: w.sealed.Holder})
}

// Append opens a file for writing at its end.
func (f *FS) Append(context.Context, string) (*Writer, error) {
	return nil, fault.Unsupported.Errorf("append")
}

// Flush returns once new readers can see all that was written: HDFS's hflush.
func (w *Writer) Flush() error { return fault.Unsupported.Errorf("flush") }

// Sync is Flush, and has the data on every replica's disk too: HDFS's hsync.
func (w *Writer) Sync() error { return fault.Unsupported.Errorf("sync") }
