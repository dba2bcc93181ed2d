package blockstore

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"bigc/consensus/fault"
)

func (r *rig) fill(from, to int) {
	r.Helper()
	for block := from; block <= to; block++ {
		r.put(block, noise(block, 100+block%2*MaxSmall))
	}
}

// unmount leaves a bare mount point, and returns where the disk has gone.
func (r *rig) unmount(disk string) string {
	away := filepath.Join(r.TempDir(), "away")
	r.must(os.Rename(disk, away))
	r.must(os.Mkdir(disk, 0o700))
	return away
}

func TestAnUnmountedDiskIsNeverRefilled(t *testing.T) {
	a, b := t.TempDir(), t.TempDir()
	r := start(t, a, b)
	r.fill(1, 60)
	away := r.unmount(b)
	r.check(t.Context(), r.disks[1], checkEvery)
	left := len(r.List(0, 100))
	if u := r.Usage(); left == 0 || left == 60 || r.Failures() != 1 || !strings.Contains(u.Disks[1].Failure, "missing") || u.Used != u.Disks[0].Used {
		t.Fatalf("%d replicas are left, and the usage is %+v", left, u)
	}
	r.fill(61, 70)
	r.Disks = nil
	r.restart()
	r.fill(71, 80)
	if files, _ := os.ReadDir(b); len(files) > 0 || r.Failures() != 1 {
		t.Fatalf("the mount point holds %v, with %d failures", files, r.Failures())
	}

	r.must(os.Remove(b))
	r.must(os.Rename(away, b))
	r.restart()
	if held := r.List(0, 100); len(held) != 80 || r.Failures() != 0 {
		t.Fatalf("%d replicas after the disk's return", len(held))
	}

	r.unmount(b)
	r.save(filepath.Join(b, adoptFile), nil)
	r.restart()
	r.fill(81, 140)
	if u := r.Usage(); u.Disks[1].Used == 0 {
		t.Fatalf("the new disk is not used: %+v", u)
	}
	r.unmount(b)
	if r.restart(); r.Failures() != 1 {
		t.Fatal("one request formatted two disks")
	}
}

func TestADiskThatHangsIsTakenOutOfUse(t *testing.T) {
	r := start(t, t.TempDir(), t.TempDir())
	r.fill(1, 60)
	stuck := filepath.Join(r.disks[1].Path, "probe")
	r.must(syscall.Mkfifo(stuck, 0o600)) // which blocks a writer until it has a reader
	r.watch(t.Context(), r.disks[1], time.Millisecond)
	r.fill(61, 80)
	if u := r.Usage(); r.Failures() != 1 || !strings.Contains(u.Disks[1].Failure, "not answered") || u.Disks[1].Used != 0 {
		t.Fatalf("the usage is %+v", u)
	}
	reader, err := os.Open(stuck)
	r.must(err)
	defer reader.Close()
	r.disks[1].probing.Lock() // the probe has ended
	defer r.disks[1].probing.Unlock()
}

func TestAWriteNoticesAFailedDisk(t *testing.T) {
	r := start(t)
	r.fill(1, 2)
	r.must(os.RemoveAll(r.disks[0].folder(3)))
	if r.tryPut(3, noise(3, 2*MaxSmall)) == nil || r.Failures() != 0 {
		t.Fatalf("one bad folder gave %d failures", r.Failures())
	}
	r.must(os.Mkdir(filepath.Join(r.disks[0].Path, "probe"), 0o700)) // so that no write succeeds
	if r.tryPut(3+folders, noise(3, 2*MaxSmall)) == nil || !r.Full() || len(r.List(0, 10)) > 0 {
		t.Fatalf("the failed disk is in use: %+v", r.Usage())
	}
	r.want(fault.Unavailable, r.tryPut(5, []byte("data")))
}

func TestAFullDiskIsPassedOver(t *testing.T) {
	a, b := t.TempDir(), t.TempDir()
	r := start(t, a, b)
	r.Space = func(dir string) (uint64, uint64, error) {
		return map[string]uint64{a: 1 << 30, b: 3 << 30}[dir], 1 << 40, nil
	}
	r.fill(1, 20)
	if u := r.Usage(); u.Disks[0].Used != 0 || u.Disks[0].Free != 0 || u.Disks[1].Free != 1<<30 || r.Full() {
		t.Fatalf("got %+v", u)
	}
}

func TestADiskThatIsLeftOutServesUntilItIsEmpty(t *testing.T) {
	r := start(t)
	r.fill(1, 2)
	r.restart()
	before := r.Usage().Used
	r.Disks = []string{t.TempDir()}
	r.restart()
	r.fill(3, 20)
	r.Disks = nil
	r.restart()
	r.expect(2, noise(2, 100))
	if old := r.Usage().Disks[1]; !old.Retired || old.Used != before {
		t.Fatalf("got %+v, want %d bytes", old, before)
	}
	r.remove(1, 2)
	if r.restart(); len(r.disks) != 1 {
		t.Fatalf("got %+v", r.Usage())
	}
}

func TestDisksMayChangePlaces(t *testing.T) {
	a, b := t.TempDir(), filepath.Join(t.TempDir(), "b")
	r := start(t, a)
	r.fill(1, 2)
	r.must(os.Rename(a, b))
	r.Disks = []string{b}
	r.restart()
	r.expect(2, noise(2, 100))
	if len(r.disks) != 1 {
		t.Fatalf("got %+v", r.Usage())
	}
}

func TestWrongDisksAreRefused(t *testing.T) {
	disk, used, link := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "link")
	r := start(t, disk)
	r.fill(1, 2)
	r.save(filepath.Join(used, "thesis"), nil)
	r.must(os.Symlink(disk, link))
	for complaint, change := range map[string]func(*Config){
		"another node":    func(c *Config) { c.Owner.Node = "other" },
		"another cluster": func(c *Config) { c.Owner.Cluster = "other" },
		"thesis":          func(c *Config) { c.Disks = []string{used} },
		"mount it":        func(c *Config) { c.Disks = []string{used + "/typo"} },
		"twice":           func(c *Config) { c.Disks = []string{disk, disk + "/"} },
		"the same disk":   func(c *Config) { c.Disks = []string{disk, link} },
	} {
		c := r.Config
		change(&c)
		if _, err := Open(c); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}
	r.restart()
	r.expect(2, noise(2, 100))
}

func TestADiskThatReturnsDoesNotUndoAnAppend(t *testing.T) {
	a, b := t.TempDir(), t.TempDir()
	r, data := start(t, a), noise(1, long+1)
	r.put(1, data[:long])
	away := r.unmount(a)
	r.Disks = []string{a, b}
	r.restart()
	r.put(1, data) // copied again, and appended to under the same stamp
	r.must(os.Remove(a))
	r.must(os.Rename(away, a))
	r.restart()
	r.expect(1, data)
}
