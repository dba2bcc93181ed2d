package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// localSource reads local files. What is named on the command line is followed and read,
// whatever it is. Within a directory, only plain files and directories are.
type localSource struct {
	stdin io.Reader
	// follow takes a symbolic link within a directory for what it points to.
	follow bool
}

func localInfo(name string, info fs.FileInfo) api.FileInfo {
	out := api.FileInfo{Path: name, Dir: info.IsDir(), Size: info.Size(), Mode: api.FileMode(info.Mode().Perm()), Modified: info.ModTime()}
	if info.Mode()&fs.ModeSticky != 0 {
		out.Mode |= sticky
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		out.Size = unknownSize
	}
	return out
}

func (s *localSource) describe(_ context.Context, name string) (api.FileInfo, error) {
	if name == "-" {
		return api.FileInfo{Path: name, Size: unknownSize}, nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return api.FileInfo{}, err
	}
	return localInfo(name, info), nil
}

func (s *localSource) walk(_ context.Context, top string, visit func(api.FileInfo, string)) error {
	var descend func(dir, relative string, above []fs.FileInfo) error
	descend = func(dir, relative string, above []fs.FileInfo) error {
		here, err := os.Stat(dir)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(here, other) }) {
			return fault.Invalid.Errorf("%s leads back to a directory that it is in, so it was left empty", dir)
		}
		entries, err := os.ReadDir(dir)
		return joinFailures(err, inTurn(entries, func(e fs.DirEntry) error {
			name, below := dir+"/"+e.Name(), path.Join(relative, e.Name()) // Join would undo a link/..
			info, err := s.inspect(name)
			if err != nil {
				return err
			}
			if visit(info, below); !info.Dir {
				return nil
			}
			return descend(name, below, append(above, here))
		}))
	}
	return descend(top, "", nil)
}

func (s *localSource) inspect(name string) (api.FileInfo, error) {
	look := os.Lstat
	if s.follow {
		look = os.Stat
	}
	info, err := look(name)
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		err = fault.Unsupported.Errorf("%s is a symbolic link, and was left out: use -L to copy what it points to", name)
	case !info.IsDir() && !info.Mode().IsRegular():
		err = fault.Unsupported.Errorf("%s is a pipe, socket or device, and was left out: name it on its own to read from it", name)
	default:
		return localInfo(name, info), nil
	}
	return api.FileInfo{}, err
}

func (s *localSource) open(_ context.Context, file entry) (io.ReadCloser, error) {
	flags := os.O_RDONLY
	if file.named && file.Path == "-" {
		return io.NopCloser(s.stdin), nil
	} else if !file.named && !s.follow {
		flags |= syscall.O_NOFOLLOW // it may have been replaced since it was planned
	}
	return os.OpenFile(file.Path, flags, 0)
}

func (s *localSource) load(ctx context.Context, files []entry) ([]api.SmallFile, error) {
	loaded := make([]api.SmallFile, len(files))
	for i, file := range files {
		data, err := s.read(ctx, file)
		// One that is longer than it was, or than it says as in /proc, must be streamed.
		loaded[i] = api.SmallFile{Contents: api.NewContents(data), Skipped: int64(len(data)) > file.Size, Err: fault.Flatten(err)}
	}
	return loaded, nil
}

func (s *localSource) read(ctx context.Context, file entry) ([]byte, error) {
	f, err := s.open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, file.Size+1)
	n, err := io.ReadFull(f, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return data[:n], err
}
