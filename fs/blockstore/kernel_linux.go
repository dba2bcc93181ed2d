package blockstore

import (
	"os"

	"golang.org/x/sys/unix"
)

// DiskSpace returns the bytes of the disk that holds dir.
func DiskSpace(dir string) (free, total uint64, err error) {
	var s unix.Statfs_t
	err = os.NewSyscallError("statfs", unix.Statfs(dir, &s))
	return s.Bavail * uint64(s.Bsize), s.Blocks * uint64(s.Bsize), err
}

func deviceOf(dir string) uint64 {
	var s unix.Stat_t
	_ = unix.Stat(dir, &s) // the disk's next check reports it
	return s.Dev
}

// openFile spares the five system calls with which os.Open tries to poll a file.
func openFile(path string, write bool) (*os.File, error) {
	mode := unix.O_RDONLY
	if write {
		mode = unix.O_RDWR
	}
	fd, err := unix.Open(path, mode|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func syncData(f *os.File) error { return os.NewSyscallError("fdatasync", unix.Fdatasync(int(f.Fd()))) }

// writeBack waits for the last round of writing f to disk, and starts the next.
func writeBack(f *os.File) error {
	return os.NewSyscallError("sync_file_range", unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE))
}

// dropCache frees the memory of what has been written back, up to end if that is not 0.
// Later reads see what the disk has, not what it was meant to have.
func dropCache(f *os.File, end int64) { _ = unix.Fadvise(int(f.Fd()), 0, end, unix.FADV_DONTNEED) }

func punchHole(f *os.File, offset, length int64) error {
	return os.NewSyscallError("fallocate", unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length))
}
