package group

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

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

// The later runs have several blocks.
func TestACheckpointFileHoldsWhatAMapWould(t *testing.T) {
	t.Parallel()
	random, path, want := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), checkpointFile), recordSet{}
	for index := range uint64(2*mergeAtRuns + 20) {
		changes := recordSet{}
		for range random.IntN(40) {
			key, sizes := state.Key{Table: uint8(1 + random.IntN(2)), ID: random.Uint64N(30) << (8 * random.IntN(3))}, []int{0, 1, 200}
			if index > mergeAtRuns+5 && random.IntN(20) == 0 {
				sizes = []int{fullBlock / 2, 2 * fullBlock}
			}
			want[key] = bytes.Repeat([]byte{byte(index)}, sizes[random.IntN(len(sizes))])
			if random.IntN(4) == 0 {
				delete(want, key)
			}
			changes[key] = want[key]
		}
		must(t, writeRecords(path, head{Index: index}, changes))
		must(t, compact(path, math.MaxInt64))
		wantRecords(t, path, index, want)
	}
	for key := range want {
		want[key] = nil
	}
	for range mergeAtRuns {
		must(t, writeRecords(path, head{}, want))
		must(t, compact(path, math.MaxInt64))
	}
	if info, err := os.Stat(path); err != nil || info.Size() > 1<<20 {
		t.Errorf("with all deleted the file is %+v, %v", info, err)
	}
}

func TestARunThatWasCutOffDoesNotCount(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), checkpointFile), recordSet{{Table: 1, ID: 1}: {1}}
	must(t, writeRecords(path, head{Index: 1}, maps.Clone(want)))
	f, err := openRecords(path)
	f.close()
	must(t, err)
	crash := errors.New("crash")
	err = f.addRun(func(put func(state.Key, []byte) error) error {
		for id := range uint64(2*sitting/fullBlock + 1) { // two transactions commit
			must(t, put(state.Key{Table: 1, ID: id}, make([]byte, fullBlock)))
		}
		return crash
	})
	if !errors.Is(err, crash) {
		t.Fatal(err)
	}
	wantRecords(t, path, 1, want)

	for id := range uint64(2*sitting/fullBlock - 3) {
		want[state.Key{Table: 2, ID: id}] = bytes.Repeat([]byte{byte(id)}, fullBlock)
	}
	must(t, writeRecords(path, head{Index: 2}, maps.Clone(want)))
	wantRecords(t, path, 2, want)
}

func TestACheckpointFileStaysInProportionToItsState(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), checkpointFile), recordSet{}
	const checkpoints = leastMerge/sitting + 3 // and far fewer than mergeAtRuns
	for index := range uint64(checkpoints) {
		want[state.Key{Table: 1}] = bytes.Repeat([]byte{byte(index)}, sitting)
		must(t, writeRecords(path, head{Index: index}, maps.Clone(want)))
		must(t, compact(path, math.MaxInt64))
	}
	wantRecords(t, path, checkpoints-1, want)
	if info, err := os.Stat(path); err != nil || info.Size() > checkpoints*sitting {
		t.Errorf("the file is %+v, %v", info, err)
	}
}

func TestAMergeNeedsRoomOnlyForTheRecordsThatCount(t *testing.T) {
	t.Parallel()
	const size = 100_000
	path, want := filepath.Join(t.TempDir(), checkpointFile), recordSet{{Table: 1}: make([]byte, size)}
	for range mergeAtRuns {
		must(t, writeRecords(path, head{Index: 1}, maps.Clone(want)))
	}
	if err := compact(path, size); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("without room for them, got %v", err)
	}
	must(t, compact(path, 2*size))
	wantRecords(t, path, 1, want)
	if info, err := os.Stat(path); err != nil || info.Size() > 2*size {
		t.Errorf("the file is %+v, %v", info, err)
	}
}

// It would fill the disk under the other groups' logs, again at every try.
func TestASnapshotThatCannotFitIsRefusedAtOnce(t *testing.T) {
	g := openByHand(t, 1, head{Voters: []uint64{1, 2, 3}})
	var stream bytes.Buffer
	w := bufio.NewWriter(&stream)
	writeMessage(w, &pb.Message{Type: pb.MsgSnap.Enum(), From: new(uint64(2)), To: new(uint64(1))})
	must(t, errors.Join(binary.Write(w, binary.BigEndian, int64(math.MaxInt64)), w.Flush()))
	if err := g.takeSnapshot(2, bufio.NewReader(&stream)); !errors.Is(err, fault.NoSpace) {
		t.Errorf("got %v", err)
	}
}

func TestACheckpointFileThatWasCutShortIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), checkpointFile)
	must(t, writeRecords(path, head{Index: 1}, recordSet{{Table: 1, ID: 1}: bytes.Repeat([]byte{1}, 3*fullBlock)}))
	for _, size := range []int64{2 * fullBlock, 16 << 10, 5000, 100, 0} {
		must(t, os.Truncate(path, size))
		if _, _, _, err := readAll(path); !errors.Is(err, fault.Corrupt) {
			t.Errorf("cut to %d bytes, it read with %v", size, err)
		}
	}
}

func FuzzBlock(f *testing.F) {
	f.Add([]byte{1, 7, 3, 'h', 'i', 1, 8, 0})
	f.Fuzz(func(t *testing.T, block []byte) {
		var again runWriter
		r := runReader{file: &recordFile{}, rest: block[:min(len(block), fullBlock-1)]}
		err := r.next()
		for ; err == nil; err = r.next() {
			must(t, again.put(r.key, r.value))
		}
		if len(again.block) > len(block) || !errors.Is(err, io.EOF) && !errors.Is(err, fault.Corrupt) {
			t.Errorf("got %d bytes of records, and %v", len(again.block), err)
		}
	})
}
