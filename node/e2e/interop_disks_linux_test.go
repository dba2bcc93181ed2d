//go:build interop

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// mountDisk returns a small file system of its own.
func mountDisk(t *testing.T, mebibytes int) string {
	t.Helper()
	dir := TempDir(t)
	Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)))
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }) // the test may have done so
	return dir
}

func awaitFinding(t *testing.T, n *Node, code string) {
	t.Helper()
	Eventually(t, "the doctor finds "+code, func() bool { return strings.Contains(n.Try("doctor", "--json").Stdout, `"`+code+`"`) })
}

func TestInteropAFullDiskRecovers(t *testing.T) {
	c, files := New(t), ledgerOfFiles{}
	for range 3 {
		// The log is on the same disk as the blocks, and must not run out.
		n := c.Plan()
		n.Dir = filepath.Join(mountDisk(t, 400), "node")
		c.Launch(n)
	}
	c.WaitHealthy()
	door := c.Any()
	kept := files.put(t, door, 1<<20, func() {})
	put := func(path string, size int) Result {
		cmd := door.Command("fs", "put", "--block-size", "8M", "-", path)
		cmd.Stdin = bytes.NewReader(fileNoise(size))
		return Capture(t, cmd)
	}
	var r Result
	for i := 0; r.Status == 0; i++ {
		if r = put(fmt.Sprint("/filler/", i), 16<<20); i > 400/16 {
			t.Fatal("the disks took more than they can hold")
		}
	}
	WantRefusal(t, r, "no space left")
	files.verify(t, door)
	if h := fsck(t, door); h.Missing+h.Corrupt+h.OpenFiles > 0 {
		t.Fatalf("fsck says %+v", h.FSCounts)
	}

	door.Run("fs", "rm", "-r", "--skip-trash", "/filler")
	Eventually(t, "there is room again", func() bool { return put("/after", 64<<20).Status == 0 })
	awaitCleanFsck(t, door)
	if door.Run("fs", "cat", kept) != string(files[kept]) || door.Run("fs", "cat", "/after") != string(fileNoise(64<<20)) {
		t.Fatal("a file has changed")
	}
}

func TestInteropADrainNeedsRoom(t *testing.T) {
	c, files, disk := Start(t, 1), ledgerOfFiles{}, mountDisk(t, 16)
	first := c.Any()
	c.Add("--disk", disk)
	c.WaitHealthy()
	filler := filepath.Join(disk, "filler")
	Check(t, os.WriteFile(filler, make([]byte, 10<<20), 0o600))
	files.put(t, first, 6<<20, func() {}, "--block-size", "1M", "--replication", "1")
	WantRefusal(t, first.Try("node", "drain", first.Addr), "no room", "delete files")
	Check(t, os.Remove(filler))
	first.Run("node", "drain", first.Addr)
	if held := holdings(t, first); held[first.Addr] > 0 {
		t.Fatalf("the nodes hold %v", held)
	}
	files.verify(t, first)
}

func TestInteropLostDisksAreHealed(t *testing.T) {
	c, files := New(t), ledgerOfFiles{}
	unmounted, failed := mountDisk(t, 64), mountDisk(t, 64)
	a, b := c.Add("--disk", unmounted, "--disk", mountDisk(t, 64)), c.Add("--disk", failed, "--disk", mountDisk(t, 64))
	door := c.Add()
	c.WaitHealthy()
	write := func() {
		files.put(t, a, 6<<20, func() {}, "--block-size", "256K")
		files.put(t, b, 96<<10, func() {}, "--block-size", "4K")
	}
	// whole reports whether the node's good disks have all that has been written.
	whole := func(n *Node) bool {
		for _, data := range files {
			for at := 1000; at < len(data); at += max(4<<10, len(data)/24) {
				if file, _ := locate(n.Flags[len(c.Flags)+3], data[at:at+16]); file == "" {
					return false
				}
			}
		}
		return true
	}
	write()
	if whole(a) || whole(b) {
		t.Fatal("a node used only one of its disks")
	}

	Check(t, syscall.Unmount(unmounted, syscall.MNT_DETACH))
	files.verify(t, a)
	awaitFinding(t, door, "disk-failed")
	Eventually(t, "the unmounted disk's replicas are copied to the other", func() bool { return whole(a) })

	// A disk that fails often turns read-only. A second mount over it leaves open files alone, as that does.
	Check(t, syscall.Mount(failed, failed, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { _ = syscall.Unmount(failed, syscall.MNT_DETACH) })
	Check(t, syscall.Mount("", failed, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	write()
	Eventually(t, "the failed disk's replicas are copied to the other", func() bool { return whole(b) })
	awaitCleanFsck(t, door)

	a.Stop()
	a.Start()
	c.WaitHealthy()
	write()
	awaitCleanFsck(t, door)
	if left, _ := os.ReadDir(unmounted); len(left) > 0 {
		t.Fatalf("the node wrote %v into a bare mount point", left)
	}
	files.verify(t, a)
	files.verify(t, b)
}
