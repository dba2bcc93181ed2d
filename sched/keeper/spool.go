package keeper

import "os"

// roomCheck is how much a Spool takes between looks at the disk.
const roomCheck = 8 << 20

// Spool is a file of a task's input or output. It fails rather than eat into the disk's reserve.
type Spool struct {
	dir       Dir
	file      *os.File
	unchecked int
}

// Create makes a spool at path.
func (d Dir) Create(path string) (*Spool, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return &Spool{dir: d, file: file}, nil
}

func (s *Spool) Write(p []byte) (int, error) {
	if s.unchecked += len(p); s.unchecked > roomCheck {
		s.unchecked = 0
		if err := s.dir.Room(); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

// Close closes the file without syncing it.
func (s *Spool) Close() error { return s.file.Close() }
