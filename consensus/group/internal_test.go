package group

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

func TestLedgerRejectsRepeatsAndGaps(t *testing.T) {
	var l ledger
	l.reset()
	for i, step := range []struct {
		boot, seq uint64
		want      bool
	}{
		{1, 1, true},
		{1, 1, false}, // forwarded twice
		{1, 3, false}, // 2 was lost
		{1, 2, true},
		{1, 3, true},
		{2, 2, false}, // the new process's first was lost
		{2, 1, true},
		{1, 4, false}, // from the process that died
	} {
		if got := l.admit(stamp{Origin: 7, Boot: step.boot, Seq: step.seq}); got != step.want {
			t.Errorf("step %d: admitted = %v", i, got)
		}
	}
}

func TestLedgerKeepsOutcomesWhileTheyCanBeRetried(t *testing.T) {
	var l, reloaded ledger
	l.reset()
	for seq := range uint64(100) {
		l.record(stamp{7, 1, seq, max(seq, 3) - 3}, outcomeOf(seq, nil))
	}
	reloaded.reset()
	l.drain(func(key state.Key, value []byte) { must(t, reloaded.load(key, value)) })
	if n := len(reloaded.accounts[7].Outcomes); n != 4 {
		t.Errorf("kept %d outcomes, want 4", n)
	}
	if o, ok := reloaded.prior(stamp{Origin: 7, Boot: 1, Seq: 96}); !ok || !bytes.Equal(o.Body, state.Encode(96)) {
		t.Errorf("a retry got %+v, %v", o, ok)
	}
	if o, ok := reloaded.prior(stamp{Origin: 7, Boot: 1, Seq: 95}); !ok || !errors.Is(o.Err, fault.Conflict) {
		t.Errorf("a late copy of a finished write got %+v, %v", o, ok)
	}
	if _, ok := reloaded.prior(stamp{Origin: 7, Boot: 2, Seq: 96}); ok {
		t.Error("a new process's write was taken for a retry")
	}
}

func TestANewLeaderRenewsAProposersPatience(t *testing.T) {
	var p proposer
	p.init(1, 1)
	must(t, p.add(t.Context(), command{}, nil))
	p.seal()
	for range 10 * lastResendTicks {
		p.tick()
	}
	p.resend()
	p.sent = 1 // and lost, as the link is still being dialled
	for range firstResendTicks {
		p.tick()
	}
	if p.sent != 0 {
		t.Errorf("the batch waits %d ticks", p.patience)
	}
}

func TestAFencedCommandIsSkippedInAnotherTerm(t *testing.T) {
	if _, err := new(Group).applyCommand(state.Moment{}, 4, command{term: 3}); !errors.Is(err, fault.NotLeader) {
		t.Errorf("got %v", err)
	}
}

func FuzzBatch(f *testing.F) {
	seed := make([]byte, batchHeaderSize)
	putBatchHeader(seed, stamp{1, 2, 3, 0}, time.Unix(5, 0))
	f.Add(appendCommand(appendCommand(seed, command{data: []byte("a")}), command{[]byte("bc"), 4, stamp{5, 6, 7, 8}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := readBatch(data)
		for c, ok := in.next(); ok; c, ok = in.next() {
			again := batchReader{rest: appendCommand(nil, c)}
			if got, _ := again.next(); !reflect.DeepEqual(got, c) {
				t.Errorf("%+v came back as %+v", c, got)
			}
		}
	})
}

// A message for the node that had this address before must not reach Raft.
func FuzzMessage(f *testing.F) {
	for _, ends := range [][2]uint64{{2, 1}, {2, 3}, {3, 1}} {
		var frame bytes.Buffer
		w := bufio.NewWriter(&frame)
		writeMessage(w, &pb.Message{Type: pb.MsgVote.Enum(), From: &ends[0], To: &ends[1], Entries: entries(1, 3, 7, 8)})
		must(f, w.Flush())
		f.Add(frame.Bytes())
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := (&Group{id: 1}).readMessage(bufio.NewReader(bytes.NewReader(frame)), 2, nil)
		if err == nil && (m.GetTo() != 1 || (m.GetType() == pb.MsgVote && m.GetFrom() != 2)) {
			t.Errorf("node 1 took %v from node 2", m)
		}
	})
}

func TestLogOpensOnceAForkedChildLetsGoOfIt(t *testing.T) {
	dir := t.TempDir()
	s, _, _ := openTestStore(t, dir)
	s.close()
	segments, err := filepath.Glob(filepath.Join(s.path(), logDir, "*.wal"))
	must(t, err)
	held, err := fileutil.LockFile(segments[0], os.O_RDWR, 0)
	must(t, err)
	time.AfterFunc(100*time.Millisecond, func() { held.Close() })
	if s, _, _ = openTestStore(t, dir); s.wal == nil {
		t.Fatal("the log is not open")
	}
}

func openTestStore(t testing.TB, dir string) (*store, *pb.HardState, []*pb.Entry) {
	t.Helper()
	s, err := openStore(dir)
	must(t, err)
	t.Cleanup(s.close)
	h, err := readCheckpoint(s.checkpointPath(), func(state.Key, []byte) error { return nil })
	must(t, err)
	hard, entries, err := s.openLog(h)
	must(t, err)
	return s, hard, entries
}

func entries(term uint64, size int, indexes ...uint64) (all []*pb.Entry) {
	for _, index := range indexes {
		all = append(all, &pb.Entry{Term: &term, Index: &index, Data: make([]byte, size)})
	}
	return all
}

func checkpointAt(s *store, index, term uint64) checkpoint {
	return checkpoint{s.generation, head{Index: index, Term: term}, map[state.Key][]byte{}}
}

func TestOverruledEntriesDoNotReturnAfterACheckpoint(t *testing.T) {
	dir := t.TempDir()
	s, _, _ := openTestStore(t, dir)
	must(t, s.save(&pb.HardState{Term: new(uint64(1))}, entries(1, 0, 1, 2, 3, 4)))
	must(t, s.save(&pb.HardState{Term: new(uint64(2))}, entries(2, 0, 2, 3)))
	must(t, s.commit(checkpointAt(s, 3, 2)))
	s.close()
	if _, hard, left := openTestStore(t, dir); len(left) > 0 || hard.GetCommit() != 3 {
		t.Errorf("got commit %d and %v, want 3 and no entries", hard.GetCommit(), left)
	}
}

// After a power cut any sector of the last write may be missing, and later ones there.
func TestALastWriteWithAHoleIsDropped(t *testing.T) {
	dir := t.TempDir()
	s, _, _ := openTestStore(t, dir)
	hard := &pb.HardState{Term: new(uint64(1))}
	must(t, s.save(hard, entries(1, 0, 1)))
	last := entries(1, 0, 2, 3, 4, 5)
	last[0].Data = bytes.Repeat([]byte("torn"), 500)
	must(t, s.save(hard, last))
	path, segment := lastSegment(t, s)
	clear(segment[(bytes.Index(segment, []byte("torn"))+1000)&^511:][:512])
	must(t, os.WriteFile(path, segment, 0o600))
	if _, _, left := openTestStore(t, dir); len(left) != 1 {
		t.Errorf("got %v, want the first entry alone", left)
	}
}

func FuzzSegment(f *testing.F) {
	s, hard, _ := openTestStore(f, f.TempDir())
	for index := range uint64(4) {
		must(f, s.save(&pb.HardState{Term: new(uint64(1)), Commit: hard.Commit}, entries(1, 10, index+1)))
	}
	_, segment := lastSegment(f, s)
	f.Add(segment[:512], uint16(100))
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		syncedAfterDamage(data) // must not panic
		if at := int(cut % 512); syncedAfterDamage(append(segment[:at:at], make([]byte, 512)...)) {
			t.Errorf("a log that ends after %d bytes was not taken for torn", at)
		}
	})
}

// lastSegment closes the store, and reads the end of its log.
func lastSegment(t testing.TB, s *store) (path string, segment []byte) {
	s.close()
	paths, err := filepath.Glob(filepath.Join(s.path(), logDir, "*.wal"))
	must(t, err)
	path = paths[len(paths)-1]
	segment, err = os.ReadFile(path)
	must(t, err)
	return path, segment
}

func TestTheVoteOutlivesItsSegment(t *testing.T) {
	dir := t.TempDir()
	s, _, _ := openTestStore(t, dir)
	must(t, s.save(&pb.HardState{Term: new(uint64(1)), Vote: new(uint64(9))}, nil))
	s.close()
	s, hard, _ := openTestStore(t, dir)
	for index := range uint64(4) {
		must(t, s.save(hard, entries(1, 5<<20, index+1)))
	}
	must(t, s.commit(checkpointAt(s, 4, 1)))
	s.close()
	if _, hard, _ := openTestStore(t, dir); hard.GetVote() != 9 {
		t.Errorf("got %v", hard)
	}
}

func TestTheLogGrowsWhileASnapshotIsCopied(t *testing.T) {
	s, hard, _ := openTestStore(t, t.TempDir())
	r, w := io.Pipe()
	go func() { w.CloseWithError(s.sendCheckpoint(bufio.NewWriterSize(w, 16))) }()
	_, err := r.Read(make([]byte, 1))
	must(t, errors.Join(err, s.save(hard, entries(1, 5<<20, 1, 2, 3))))
	_, err = io.Copy(io.Discard, r)
	must(t, err)
	c := checkpointAt(s, 3, 1)
	for id := range uint64(100_000) {
		c.records[state.Key{Table: 1, ID: id}] = []byte{1}
	}
	must(t, s.commit(c))
	next := uint64(0)
	_, err = readCheckpoint(s.checkpointPath(), func(key state.Key, _ []byte) error {
		if key.ID == next {
			next++
		}
		return nil
	})
	if err != nil || next != 100_000 {
		t.Errorf("read %d records in order, then %v", next, err)
	}
}

func TestAHalfReceivedSnapshotIsDiscarded(t *testing.T) {
	dir := t.TempDir()
	s, hard, _ := openTestStore(t, dir)
	must(t, s.save(hard, entries(1, 0, 1)))
	whole, err := os.ReadFile(s.checkpointPath())
	must(t, err)
	if _, _, err := s.receive(&exactly{bytes.NewReader(whole[:len(whole)-1]), int64(len(whole))}); err == nil {
		t.Error("a short file was staged")
	}
	s.close()
	_, _, left := openTestStore(t, dir)
	if found, _ := filepath.Glob(filepath.Join(dir, "*")); len(found) != 1 || len(left) != 1 {
		t.Errorf("found %v and %d entries, want the old generation alone", found, len(left))
	}
}

// Work that follows a snapshot which was never installed would leave a hole in the log.
func TestAQueueStartsNothingAfterItsContextEnds(t *testing.T) {
	for range 100 {
		ctx, cancel := context.WithCancel(t.Context())
		q, batches := newQueue[int](), 0
		q.push(1)
		must(t, q.serve(ctx, func([]int) error {
			batches++
			cancel()
			q.push(2)
			return nil
		}))
		if batches != 1 {
			t.Fatalf("it handled %d batches", batches)
		}
	}
}

func TestRestoreRefusesAReplicaThatNeverGotTheState(t *testing.T) {
	from := t.TempDir()
	s, _, _ := openTestStore(t, from)
	s.close()
	err := Restore(Restoration{From: from, To: t.TempDir(), Self: 1, Incarnation: 1, Machine: nothing{}, Edit: func() {}})
	if !errors.Is(err, fault.NotFound) {
		t.Errorf("got %v, want NotFound", err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
