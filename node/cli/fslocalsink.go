package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// localSink writes files within one local directory. No name and no symbolic link
// leads out of it.
type localSink struct {
	root  *os.Root
	flags CopyFlags
}

func newLocalSink(dir string, flags CopyFlags) (*localSink, error) {
	root, err := os.OpenRoot(cmp.Or(dir, "."))
	return &localSink{root, flags}, err
}

// failure names the path as the user knows it.
func (s *localSink) failure(e entry, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", s.name(e), failure.Err)
	}
	return err
}

func (s *localSink) name(e entry) string { return filepath.Join(s.root.Name(), e.to) }

func localMode(e entry) fs.FileMode {
	if e.Mode&sticky != 0 {
		return fs.FileMode(e.Mode).Perm() | fs.ModeSticky
	}
	return fs.FileMode(e.Mode).Perm()
}

func (s *localSink) mkdir(_ context.Context, dir entry) error {
	return s.failure(dir, s.root.MkdirAll(dir.to, localMode(dir).Perm()|0o700))
}

func (s *localSink) preserve(_ context.Context, dir entry) error {
	return s.failure(dir, cmp.Or(s.root.Chtimes(dir.to, time.Time{}, dir.Modified), s.root.Chmod(dir.to, localMode(dir))))
}

func (s *localSink) store(ctx context.Context, files []entry, contents []api.Contents) ([]error, error) {
	errs := make([]error, len(files))
	for start, end := 0, 0; start < len(files); start = end {
		parent := path.Dir(files[start].to)
		dir, err := s.root.OpenRoot(parent) // once, to spare each step of each file the way there
		for end = start; end < len(files) && path.Dir(files[end].to) == parent; end++ {
			if errs[end] = s.failure(files[end], cmp.Or(ctx.Err(), err)); errs[end] == nil {
				errs[end] = s.create(dir, files[end], func(f *os.File) error {
					_, err := f.Write(contents[end].Data)
					return err
				})
			}
		}
		if err == nil {
			dir.Close()
		}
	}
	return errs, nil
}

func (s *localSink) write(_ context.Context, file entry, data io.Reader) error {
	dir, err := s.root.OpenRoot(path.Dir(file.to))
	if err != nil {
		return s.failure(file, err)
	}
	defer dir.Close()
	return s.create(dir, file, func(f *os.File) error {
		_, err := api.Copy(f, data)
		return err
	})
}

// create fills a file under a temporary name, which is short because its own may be as
// long as a name can be.
func (s *localSink) create(dir *os.Root, file entry, fill func(*os.File) error) (err error) {
	temporary := ".bigc-" + rand.Text()
	old, err := s.existing(dir, file)
	if err != nil {
		return s.failure(file, err)
	}
	f, err := dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, localMode(file).Perm())
	if err != nil {
		return s.failure(file, err)
	}
	defer func() {
		if err = s.failure(file, err); err != nil {
			_ = dir.Remove(temporary)
		}
	}()
	if old != nil {
		err = succeed(f, old)
	}
	if err == nil && s.flags.Preserve {
		err = f.Chmod(localMode(file))
	}
	if err == nil {
		err = fill(f)
	}
	if err == nil && old != nil {
		err = f.Sync() // or a power cut could leave neither the old contents nor the new
	}
	if err = cmp.Or(err, f.Close()); err == nil && s.flags.Preserve {
		err = dir.Chtimes(temporary, time.Time{}, file.Modified)
	}
	if err == nil && !file.small() { // it has been a while
		_, err = s.existing(dir, file)
	}
	if err != nil {
		return err
	}
	return dir.Rename(temporary, path.Base(file.to))
}

// succeed gives f the owner, group and mode of the file that it replaces, as writing over
// that would. If the group cannot be kept, the new one gets no more rights than others.
func succeed(f *os.File, old fs.FileInfo) error {
	was, mode := old.Sys().(*syscall.Stat_t), old.Mode().Perm()
	if f.Chown(int(was.Uid), int(was.Gid)) != nil && f.Chown(-1, int(was.Gid)) != nil {
		mode &= 0o707 | mode<<3
	}
	return f.Chmod(mode)
}

// existing returns the file that is to be replaced, or nil, and fails if it may not be.
func (s *localSink) existing(dir *os.Root, file entry) (fs.FileInfo, error) {
	info, err := dir.Lstat(path.Base(file.to))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fault.Invalid.Errorf("%s is not a regular file: choose another name, or redirect `bigc fs cat`", s.name(file))
	case !s.flags.Force:
		return nil, fault.Exists.Errorf("%s: already exists", s.name(file))
	}
	return info, nil
}
