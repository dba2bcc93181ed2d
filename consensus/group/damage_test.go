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
