package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"bigc/consensus/fault"
	"bigc/sched/task"
)

// Dir is the absolute path of the directory that a node shares with its keeper.
// Other users can pass through it to their own sandboxes, and nowhere else.
type Dir string

func (d Dir) private() string   { return filepath.Join(string(d), "keeper") }
func (d Dir) lock() string      { return filepath.Join(d.private(), "lock") }
func (d Dir) journal() string   { return filepath.Join(d.private(), "exits") }
func (d Dir) stderr() string    { return filepath.Join(d.private(), "stderr") }
func (d Dir) sandboxes() string { return filepath.Join(string(d), "sandboxes") }

// Logs is the root of the jobs' logs.
func (d Dir) Logs() string { return filepath.Join(string(d), "logs") }

// Spool holds a directory for each attempt that has an input or an output. The
// node makes and removes them.
func (d Dir) Spool() string { return filepath.Join(string(d), "spool") }

// SpoolOf is the directory of an attempt's Stdin and Stdout.
func (d Dir) SpoolOf(id task.AttemptID) string { return under(d.Spool(), id) }

// Stdin is the file that an attempt with an input reads.
func (d Dir) Stdin(id task.AttemptID) string { return filepath.Join(d.SpoolOf(id), "stdin") }

// Stdout is the file that an attempt with an output writes.
func (d Dir) Stdout(id task.AttemptID) string { return filepath.Join(d.SpoolOf(id), "stdout") }

func (d Dir) sandbox(id task.AttemptID) string { return under(d.sandboxes(), id) }

func under(dir string, id task.AttemptID) string {
	return filepath.Join(dir, strconv.FormatUint(uint64(id), 10))
}

// Attempts returns those that have an entry in dir.
func Attempts(dir string) ([]task.AttemptID, error) { return numbered[task.AttemptID](dir) }

func numbered[ID task.AttemptID | int](dir string) (ids []ID, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if id, err := strconv.ParseUint(e.Name(), 10, 64); err == nil {
			ids = append(ids, ID(id))
		}
	}
	return ids, err
}

// Make creates the directory and its parts, whatever the umask.
func (d Dir) Make() error {
	for path, mode := range map[string]fs.FileMode{
		string(d): 0o711, d.sandboxes(): 0o711, d.private(): 0o700, d.Logs(): 0o700, d.Spool(): 0o700,
	} {
		if err := errors.Join(os.MkdirAll(path, mode), os.Chmod(path, mode)); err != nil {
			return err
		}
	}
	return nil
}

// InUse reports whether a keeper has tasks here, or exits that nobody has taken.
func (d Dir) InUse() bool {
	running, _ := Attempts(d.sandboxes())
	journal, err := os.Stat(d.journal())
	return len(running) > 0 || err == nil && journal.Size() > 0
}

// Room fails when the disk is down to the reserve that is left for Raft.
func (d Dir) Room() error {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(d), &disk); err != nil {
		return fmt.Errorf("measure %s: %w", d, err)
	}
	if block := uint64(disk.Bsize); disk.Bavail*block < min(1<<30, disk.Blocks*block/20) {
		return fault.NoSpace.Errorf("the disk of %s is nearly full", d)
	}
	return nil
}

// atSocket calls use with a name for the keeper's socket. The real path may be
// longer than the hundred bytes that a socket's address holds.
func (d Dir) atSocket(use func(path string) error) error {
	dir, err := os.Open(d.private())
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(byDescriptor(dir) + "/socket")
}

// byDescriptor names an open file without going through its parents.
func byDescriptor(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// removeTree removes a sandbox, even one whose task left read-only directories.
func removeTree(path string) error {
	if unix.Rmdir(path) == nil || os.RemoveAll(path) == nil {
		return nil
	}
	_ = os.Chmod(path, 0o700)
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
