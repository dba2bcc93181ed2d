package group

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// bboltPage returns where the first page of a type lies in the file.
func bboltPage(t *testing.T, path, kind string) (offset int) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bbolt.Tx) error {
		for id := 0; ; id++ {
			if page, err := tx.Page(id); err != nil || page.Type == kind {
				offset = id * db.Info().PageSize
				return err
			}
		}
	}))
	return offset
}

// No record depends on the list of free pages until the next checkpoint is written
// over them. A snapshot would carry such damage to every new replica.
func TestADamagedListOfFreePagesIsRefused(t *testing.T) {
	t.Parallel()
	path, want := filepath.Join(t.TempDir(), checkpointFile), recordSet{}
	for id := range uint64(6) {
		key := state.Key{Table: 1, ID: id}
		want[key] = bytes.Repeat([]byte{1}, 5000)
		must(t, writeRecords(path, head{Index: id}, recordSet{key: want[key]}))
	}
	whole, err := os.ReadFile(path)
	must(t, err)
	const count, firstID = 10, 16 // in a page, which begins with its own id in 8 bytes
	list := bboltPage(t, path, "freelist")
	if binary.NativeEndian.Uint16(whole[list+count:]) == 0 {
		t.Fatal("no page is free")
	}
	for bit := 8 * 8; bit < 8*(firstID+8); bit++ {
		flipped, path := bytes.Clone(whole), filepath.Join(t.TempDir(), checkpointFile)
		flipped[list+bit/8] ^= 1 << (bit % 8)
		must(t, os.WriteFile(path, flipped, 0o600))
		if _, _, _, err := readAll(path); !errors.Is(err, fault.Corrupt) {
			t.Fatalf("with bit %d of the page flipped, it read with %v", bit, err)
		}
	}
	whole[list+8] = 0 // its type
	must(t, os.WriteFile(path, whole, 0o600))
	if err := writeRecords(path, head{}, maps.Clone(want)); !errors.Is(err, fault.Corrupt) {
		t.Errorf("a checkpoint was added with %v", err)
	}
}

// The bit is in the head of a page, where bbolt keeps what no checksum covers.
func FuzzCheckpointFile(f *testing.F) {
	path, want := filepath.Join(f.TempDir(), checkpointFile), recordSet{}
	const last = 9 // enough blocks for a branch page
	for id := range uint64(last + 1) {
		key := state.Key{Table: 1, ID: id}
		want[key] = bytes.Repeat([]byte{1}, os.Getpagesize()/3)
		must(f, writeRecords(path, head{Index: id}, recordSet{key: want[key]}))
	}
	whole, err := os.ReadFile(path)
	must(f, err)
	pages := len(whole) / os.Getpagesize()
	for page := range uint8(pages) {
		f.Add(page, uint16(8*12)) // its length
	}
	f.Fuzz(func(t *testing.T, page uint8, bit uint16) {
		flipped, path := bytes.Clone(whole), filepath.Join(t.TempDir(), checkpointFile)
		flipped[int(page)%pages*os.Getpagesize()+int(bit/8%128)] ^= 1 << (bit % 8)
		must(t, os.WriteFile(path, flipped, 0o600))
		h, _, _, err := readAll(path)
		if errors.Is(err, fault.Corrupt) || (err == nil && h.Index == last-1) { // which the log shows up
			return
		}
		must(t, err)
		// Only a write looks at the first key of a branch page.
		if err := writeRecords(path, head{Index: last + 1}, recordSet{}); !errors.Is(err, fault.Corrupt) {
			must(t, err)
			wantRecords(t, path, last+1, want)
		}
	})
}

// The changes alone would pass for the whole state, here and in snapshots and backups.
func TestACheckpointDoesNotBeginAFileThatHasVanished(t *testing.T) {
	s, hard, _ := openTestStore(t, t.TempDir())
	must(t, s.save(hard, entries(1, 0, 1)))
	must(t, os.Remove(s.checkpointPath()))
	if err := s.commit(checkpointAt(s, 1, 1)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

// bbolt falls back on the transaction before, without a word, if the last one's meta page is bad.
func TestACheckpointThatIsOlderThanItsLogIsRefused(t *testing.T) {
	s, _, _ := openTestStore(t, t.TempDir())
	staged, err := s.stage()
	must(t, err)
	must(t, s.install(staged, head{Index: 9, Term: 1}, &pb.HardState{Term: new(uint64(1)), Commit: new(uint64(9))}))
	s.close()
	if _, _, err := s.openLog(head{Index: 5, Term: 1}); !errors.Is(err, fault.Corrupt) {
		t.Errorf("got %v", err)
	}
}
