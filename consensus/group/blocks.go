package group

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"

	"bigc/consensus/state"
)

// A checkpoint file is a bbolt database with one bucket of numbered blocks. Block 0 lists
// the runs that the others make up. A block ends with a CRC32C that is begun with its
// number, as bbolt does not check its data pages.
var (
	blocksBucket = []byte("blocks")
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

// The file is closed after this much is read or written. That bounds a transaction's
// memory and its sync, and keeps the mapped pages from counting against the node.
const sitting = 4 << 20

type recordFile struct {
	path string
	runs []run

	db   *bbolt.DB // open for reading, or nil
	read int       // since it was opened
}

// run is the blocks from First up to End.
type run struct {
	First uint64 `cbor:"1,keyasint"`
	End   uint64 `cbor:"2,keyasint"`
	Size  int    `cbor:"3,keyasint"`
}

// openRecords returns a file to be closed even after an error.
func openRecords(path string) (*recordFile, error) {
	f := &recordFile{path: path}
	list, err := f.readBlock(0, nil)
	if err != nil {
		return f, err
	}
	if err := state.Decode(list, &f.runs); err != nil || len(f.runs) == 0 {
		return f, damaged(path, "its list of runs is bad")
	}
	return f, nil
}

func (f *recordFile) close() {
	if f.db != nil {
		f.db.Close() // it was only read
		f.db, f.read = nil, 0
	}
}

func blockKey(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

func blockSum(number uint64, block []byte) uint32 {
	return crc32.Update(uint32(number), castagnoli, block)
}

// guard runs use, which opens or reads the file. bbolt trusts its pages, and panics or
// faults on a damaged one.
func (f *recordFile) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = damaged(f.path, p)
		}
	}()
	return use()
}

// open tells a bad file from a host that is short of something.
func (f *recordFile) open(options bbolt.Options) (*bbolt.DB, error) {
	// A child of this process shares the file's lock from its fork to its exec.
	options.Timeout = time.Minute
	db, err := bbolt.Open(f.path, 0o600, &options)
	if errors.Is(err, syscall.EBADF) { // bbolt has tried to begin it, though opened for reading
		return nil, damaged(f.path, "it is empty")
	} else if _, fromHost := errors.AsType[syscall.Errno](err); fromHost || errors.Is(err, berrors.ErrTimeout) {
		return nil, fmt.Errorf("open the checkpoint %s: %w", f.path, err)
	} else if err != nil {
		return nil, damaged(f.path, err)
	}
	return db, nil
}

// readBlock checks a block, and copies it into buf.
func (f *recordFile) readBlock(number uint64, buf []byte) (block []byte, err error) {
	if f.read >= sitting {
		f.close()
	}
	err = f.guard(func() (err error) {
		if f.db == nil {
			if f.db, err = f.open(bbolt.Options{ReadOnly: true}); err != nil {
				return err
			}
		}
		return f.db.View(func(tx *bbolt.Tx) error {
			stored := tx.Bucket(blocksBucket).Get(blockKey(number))
			size := len(stored) - crc32.Size
			if size <= 0 || binary.BigEndian.Uint32(stored[size:]) != blockSum(number, stored[:size]) {
				return damaged(f.path, "a block is missing, or fails its checksum")
			}
			block, f.read = append(buf[:0], stored[:size]...), f.read+size
			return nil
		})
	})
	return block, err
}

// writeBlocks stores blocks in one transaction.
func (f *recordFile) writeBlocks(blocks map[uint64][]byte) error {
	return f.guard(func() error {
		// A transaction that outgrows the mapping copies all that it holds.
		db, err := f.open(bbolt.Options{InitialMmapSize: 1 << 30})
		if err != nil {
			return err
		}
		db.AllocSize = 0 // snapshots and backups would carry the padding
		err = db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(blocksBucket)
			if err != nil {
				return err
			}
			for number, block := range blocks {
				if err := bucket.Put(blockKey(number), binary.BigEndian.AppendUint32(block, blockSum(number, block))); err != nil {
					return err
				}
			}
			return nil
		})
		return errors.Join(err, db.Close())
	})
}

// warm reads the file straight through, ten times faster than faulting it in by page.
func (f *recordFile) warm() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}
