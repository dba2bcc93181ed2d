package datanode

import (
	"os"

	"golang.org/x/sys/unix"
)

// writeBack waits for the last round of writing f to disk, and starts the next.
func writeBack(f *os.File) error {
	return os.NewSyscallError("sync_file_range", unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE))
}

// DiskSpace returns the bytes of the disk that holds dir.
func DiskSpace(dir string) (free, total uint64, err error) {
	var s unix.Statfs_t
	err = os.NewSyscallError("statfs", unix.Statfs(dir, &s))
	return s.Bavail * uint64(s.Bsize), s.Blocks * uint64(s.Bsize), err
}

func socketPair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}
