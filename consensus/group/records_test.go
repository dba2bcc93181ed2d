package group

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

type recordSet = map[state.Key][]byte

func readAll(path string) (h head, order []state.Key, all recordSet, err error) {
	all = recordSet{}
	h, err = readCheckpoint(path, func(key state.Key, value []byte) error {
		order, all[key] = append(order, key), bytes.Clone(value)
		return nil
	})
	return h, order, all, err
}

func wantRecords(t *testing.T, path string, index uint64, want recordSet) {
	t.Helper()
	h, order, got, err := readAll(path)
	must(t, err)
	if h.Index != index || !maps.EqualFunc(got, want, bytes.Equal) || !slices.Equal(order, slices.SortedFunc(maps.Keys(want), compareKeys)) {
		t.Fatalf("at index %d the file has index %d and %d records, which are not the %d wanted, in order", index, h.Index, len(order), len(want))
	}
}

// The first half fills the header with small runs, and the second doubles the file with large ones.
func TestACheckpointFileHoldsWhatAMapWould(t *testing.T) {
	t.Parallel()
	random, path, want := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), checkpointFile), recordSet{}
	for index := range uint64(2*maxRuns + 10) {
		changes := recordSet{}
		for range random.IntN(40) {
			key, sizes := state.Key{Table: uint8(1 + random.IntN(2)), ID: random.Uint64N(30) << (8 * random.IntN(3))}, []int{0, 1, 200}
			if index > uint64(maxRuns+5) && random.IntN(20) == 0 {
				sizes = []int{fullBlock / 2, 2 * fullBlock}
			}
			want[key] = bytes.Repeat([]byte{byte(index)}, sizes[random.IntN(len(sizes))])
			if random.IntN(4) == 0 {
				delete(want, key)
			}
			changes[key] = want[key]
		}
		must(t, writeRecords(path, head{Index: index}, changes))
		must(t, compact(path))
		wantRecords(t, path, index, want)
	}
	for key := range want {
		want[key] = nil
	}
	for range mergeAtRuns {
		must(t, writeRecords(path, head{}, want))
		must(t, compact(path))
	}
	if info, err := os.Stat(path); err != nil || info.Size() > 64<<10 {
		t.Errorf("with all deleted the file is %+v, %v", info, err)
	}
}

// twoRuns returns a file as it is after each of two checkpoints.
func twoRuns(t testing.TB) (path string, first, second []byte) {
	path = filepath.Join(t.TempDir(), checkpointFile)
	write := func(index uint64, records recordSet) []byte {
		must(t, writeRecords(path, head{Index: index}, records))
		file, err := os.ReadFile(path)
		must(t, err)
		return file
	}
	return path, write(1, recordSet{{Table: 1, ID: 1}: {1}, {Table: 1, ID: 2}: {2}}), write(2, recordSet{{Table: 1, ID: 1}: nil, {Table: 1, ID: 3}: {3}})
}

func TestARunThatACrashLeftUnlistedIsOverwritten(t *testing.T) {
	path, first, second := twoRuns(t)
	must(t, os.WriteFile(path, append(first, second[len(first):]...), 0o600))
	want := recordSet{{Table: 1, ID: 1}: {1}, {Table: 1, ID: 2}: {2}}
	wantRecords(t, path, 1, want)
	must(t, writeRecords(path, head{Index: 3}, recordSet{}))
	wantRecords(t, path, 3, want)
}

func TestAnyFlippedBitOrLostEndOfACheckpointIsNoticed(t *testing.T) {
	path, _, whole := twoRuns(t)
	for at := range whole {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1 << (at % 8)
		for _, file := range [][]byte{flipped, whole[:at]} {
			must(t, errors.Join(os.Remove(path), os.WriteFile(path, file, 0o600)))
			if _, _, _, err := readAll(path); !errors.Is(err, fault.Corrupt) {
				t.Fatalf("with damage at byte %d of %d it read with %v", at, len(file), err)
			}
		}
	}
}

// The checksums are made to fit, so that the bytes reach the decoder behind them.
func FuzzRun(f *testing.F) {
	path, first, _ := twoRuns(f)
	f.Add(first[headerSize+blockHeaderSize:])
	f.Fuzz(func(t *testing.T, records []byte) {
		file, err := createRecords(path)
		must(t, err)
		defer file.Close()
		w := runWriter{file: file.File, at: headerSize, block: append(make([]byte, blockHeaderSize), records...)}
		must(t, w.flush())
		file.bounds = append(file.bounds, w.at)
		size := 0
		err = file.each(func(_ state.Key, value []byte) error {
			size += len(value)
			return nil
		})
		if size > len(records) || err != nil && !errors.Is(err, fault.Corrupt) {
			t.Errorf("got %d bytes of values, and %v", size, err)
		}
	})
}
