package node

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/node/api"
)

// maxBackupHeader bounds the entries that are read into memory.
const maxBackupHeader = 64 << 20

// Backup is an open backup file.
type Backup struct {
	api.BackupManifest
	archive *zip.ReadCloser
	seed    coordinator.Seed
}

// OpenBackup reads a backup through, so that it is known to be whole.
func OpenBackup(path string) (*Backup, error) {
	archive, err := zip.OpenReader(path)
	if _, fromDisk := errors.AsType[*fs.PathError](err); fromDisk {
		return nil, err
	}
	b := &Backup{archive: archive}
	if err == nil {
		if err = b.check(); err != nil {
			b.Close()
		}
	}
	if errors.Is(err, fault.Unsupported) {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil, fault.Corrupt.Errorf("%s is not a whole backup (%v): use a file that `bigc backup` wrote", path, err)
	}
	return b, nil
}

func (b *Backup) check() error {
	small := func(name string, decode func([]byte, any) error, v any) error {
		return b.read(name, func(r io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(r, maxBackupHeader))
			if err != nil {
				return err
			}
			return decode(data, v)
		})
	}
	if err := small(api.BackupManifestEntry, json.Unmarshal, &b.BackupManifest); err != nil {
		return err
	}
	if b.Format != api.BackupFormat {
		return fault.Unsupported.Errorf("a newer bigc wrote it (format %d; this one knows %d): upgrade bigc", b.Format, api.BackupFormat)
	}
	err := small(api.BackupSeedEntry, state.Decode, &b.seed)
	for _, name := range groupNames {
		err = errors.Join(err, b.read(name, func(r io.Reader) error {
			_, err := io.Copy(io.Discard, r) // the checksum is checked at the end
			return err
		}))
	}
	return err
}

func (b *Backup) read(name string, use func(io.Reader) error) error {
	entry, err := b.archive.Open(name)
	if err != nil {
		return err
	}
	defer entry.Close()
	return use(entry)
}

// Close closes the file.
func (b *Backup) Close() { b.archive.Close() }
