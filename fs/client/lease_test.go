package client_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/fs/fstest"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
)

// flushed returns a writer that has appended data to a file, and has not closed it.
func (r rig) flushed(path string, data []byte) *client.Writer {
	r.Helper()
	w, err := r.fs.Append(r.Context(), path)
	r.must(err)
	r.Cleanup(w.Abort)
	_, err = w.Write(data)
	r.must(err)
	r.must(w.Flush())
	return w
}

func (r rig) awaitClosed(path string) {
	r.Helper()
	grouptest.Eventually(r, path+" is closed", func() bool {
		closed, err := r.fs.IsClosed(r.Context(), path)
		return err == nil && closed
	})
}

func (r rig) crash(i int) {
	r.Kill(i)
	r.down(i)
}

func (r rig) comeBack(i int) {
	r.Restart(i)
	r.revive(i)
}

// expectOnEach reads a file from each of three nodes in turn, once all have it.
func (r rig) expectOnEach(path string, want []byte) {
	r.Helper()
	r.awaitListed(path, 1, 2, 3)
	for _, c := range r.Clients {
		rig{r.Cluster, r.T, c.As(trust.System)}.expect(path, want)
	}
}

func TestATightAppendLoopNeverMeetsItsOwnLease(t *testing.T) {
	r, data := start(t, 3, 1), noise(50*300)
	r.put("/f", nil, client.CreateOptions{BlockSize: 4096})
	for part := range slices.Chunk(data, 300) {
		r.must(r.flushed("/f", part).Close())
	}
	r.expectOnEach("/f", data)
}

func TestAppendAndTruncateWithANodeDown(t *testing.T) {
	r, data := start(t, 3, 0), noise(3000)
	r.put("/f", noise(2000), client.CreateOptions{})
	r.crash(2)
	closed, err := r.fs.Truncate(t.Context(), "/f", 700)
	if r.must(err); !closed {
		t.Fatal("two nodes could not cut the block")
	}
	// The node that is down has as many bytes as there are to be, but not these.
	r.must(r.flushed("/f", data[:1300]).Close())
	want := slices.Concat(noise(2000)[:700], data[:1300])
	r.comeBack(2)
	r.expectOnEach("/f", want)

	r.crash(1)
	r.must(r.flushed("/f", data).Close())
	r.comeBack(1)
	r.expectOnEach("/f", slices.Concat(want, data))
}

func TestAppendWithOneOfTwoReplicasDown(t *testing.T) {
	r, data := start(t, 3, 0), noise(3000)
	r.put("/f", data[:1000], client.CreateOptions{Replication: 2})
	r.crash(int(slices.Max(r.blocks("/f")[0].Nodes)) - 1)
	r.must(r.flushed("/f", data[1000:]).Close())
	r.expect("/f", data)
}

func TestRecoveryKeepsWhatWasFlushed(t *testing.T) {
	for name, trouble := range map[string]func(rig){
		"the writer is alive": func(rig) {},
		"a node is down":      func(r rig) { r.crash(2) },
		"the NameNode died":   func(r rig) { r.Stop(r.Groups[0]) },
		"every node restarted": func(r rig) {
			for i := range 3 {
				r.Restart(i)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, data := start(t, 3, 1), noise(300_000)
			r.put("/f", data[:1000], client.CreateOptions{})
			w := r.flushed("/f", data[1000:])
			_, err := r.fs.Append(t.Context(), "/f")
			r.want(err, fault.LeaseHeld)
			trouble(r)
			grouptest.Eventually(t, "the lease is recovered", func() bool {
				closed, err := r.fs.RecoverLease(t.Context(), "/f")
				return err == nil && closed
			})
			if _, _ = w.Write(data); w.Flush() == nil {
				t.Fatal("the old writer flushed after the recovery")
			}
			r.expect("/f", data)
		})
	}
}

func TestRecoveryWaitsForTheNodesOfTheBlock(t *testing.T) {
	t.Parallel()
	c, data := fstest.New(t, 3, fstest.Options{LeaseTerm: 600 * time.Millisecond}), noise(5000)
	r := rig{c, t, c.Clients[0].As(trust.System)}
	w, err := r.fs.Create(t.Context(), "/f", client.CreateOptions{Visible: true})
	r.must(err)
	defer w.Abort()
	_, err = w.Write(data)
	r.must(err)
	r.must(w.Sync())
	for i := range 3 {
		r.crash(i)
	}
	if closed, err := r.fs.RecoverLease(t.Context(), "/f"); closed || err != nil {
		t.Fatalf("with no node up the file was closed: %v, %v", closed, err)
	}
	r.comeBack(1)
	r.comeBack(2)
	r.awaitClosed("/f")
	r.expect("/f", data)
}

func TestLeasesLapse(t *testing.T) {
	t.Parallel()
	c := fstest.New(t, 1, fstest.Options{LeaseTerm: 60 * time.Millisecond})
	r := rig{c, t, c.Clients[0].As(trust.System)}
	for _, path := range []string{"/wanted", "/forgotten"} {
		_, err := r.fs.Begin(t.Context(), namespace.Create{Path: path, Visible: true, Holder: "silent"})
		r.must(err)
	}
	grouptest.Eventually(t, "another writer gets the file", func() bool {
		_, err := r.fs.Reopen(t.Context(), namespace.Append{Path: "/wanted", Holder: "another"})
		return err == nil
	})
	r.awaitClosed("/forgotten")
}

func TestAPipelineCanGainANode(t *testing.T) {
	r := start(t, 4, 0)
	info, err := r.fs.Begin(t.Context(), namespace.Create{Path: "/f", Visible: true, Holder: "w"})
	r.must(err)
	b, err := r.fs.AddBlock(t.Context(), namenode.Progress{Last: namespace.Seal{File: info.ID, Holder: "w"}})
	r.must(err)
	wider, err := r.fs.AddNodes(t.Context(), namenode.Widen{Block: b.ID, Holder: "w", Have: b.Nodes[:2], Failed: b.Nodes[2:], Count: 1})
	if r.must(err); b.ID != info.Blocks[0].ID || len(wider.Nodes) != 3 || slices.Contains(b.Nodes, wider.Nodes[2]) {
		t.Fatalf("%+v became %+v, and then %+v", info.Blocks[0], b, wider)
	}
	first, err := r.fs.ReserveStamp(t.Context(), "w", b.ID)
	r.must(err)
	r.Stop(r.Groups[0])
	r.fs = r.Clients[1].As(trust.System)
	second, err := r.fs.ReserveStamp(t.Context(), "w", b.ID)
	if r.must(err); first.Stamp <= b.Stamp || second.Stamp <= first.Stamp || r.blocks("/f")[0].Stamp != b.Stamp {
		t.Fatalf("after stamp %d came %d and %d", b.Stamp, first.Stamp, second.Stamp)
	}
	op := namespace.Restamp{Block: b.ID, Holder: "w", Stamp: second.Stamp, Pipeline: []peer.ID{1, 99}}
	_, err = r.fs.Restamp(t.Context(), op)
	r.want(err, fault.Invalid)
	op.Pipeline = wider.Nodes
	b, err = r.fs.Restamp(t.Context(), op)
	if r.must(err); b.Stamp != second.Stamp || !slices.Equal(b.Nodes, wider.Nodes) {
		t.Fatalf("the block is %+v", b)
	}
}

func TestARetryAtAnotherNodeAppliesOnce(t *testing.T) {
	r := start(t, 3, 1)
	r.must(r.fs.Mkdir(t.Context(), "/a"))
	r.must(r.fs.Once([]byte("client"), 7).Rename(t.Context(), "/a", "/b"))
	r.must(r.fs.Mkdir(t.Context(), "/a"))
	r.Stop(r.Groups[0])
	other := r.Clients[2].As(trust.System)
	r.must(other.Once([]byte("client"), 7).Rename(t.Context(), "/a", "/b"))
	r.want(other.Once([]byte("client"), 8).Rename(t.Context(), "/a", "/b"), fault.Exists)
}

func TestAHomeIsThereWhenItsUserLooks(t *testing.T) {
	r := start(t, 1, 0)
	alice := r.Clients[0].As(trust.Caller{User: "alice"})
	_, err := alice.Stat(t.Context(), "/user/bob")
	r.want(err, fault.NotFound)
	home, err := alice.Stat(t.Context(), ".")
	if r.must(err); !home.Dir || home.Owner != "alice" {
		t.Fatalf("the home is %+v", home)
	}
}

func TestALargeTreeIsFreedInTheBackground(t *testing.T) {
	r := start(t, 1, 0)
	r.put("/d/a", noise(unpacked), client.CreateOptions{Parents: true}) // the last to be reached
	for batch := range 3 {
		files := make([]namespace.Create, namespace.MaxBatch)
		for i := range files {
			files[i] = namespace.Create{Path: fmt.Sprintf("/d/f%d-%d", batch, i), Visible: true, Empty: true}
		}
		_, err := r.fs.BeginAll(t.Context(), files)
		r.must(err)
	}
	r.must(r.fs.DeleteAll(t.Context(), "/d"))
	r.awaitReplicas(0)
}

func TestRecoveryLooksFurtherBeforeItDropsFlushedBytes(t *testing.T) {
	r, data := start(t, 3, 0), noise(unpacked)
	w, err := r.fs.Create(t.Context(), "/f", client.CreateOptions{Visible: true})
	r.must(err)
	defer w.Abort()
	_, err = w.Write(data)
	r.must(err)
	r.must(w.Sync())
	for i := range 3 {
		r.Kill(i)
	}
	r.lose(1)
	r.lose(2)
	r.Restart(0) // which waits for it to let go of its files
	r.Kill(0)
	for _, file := range r.replicas(0) {
		r.must(os.Remove(file))
	}
	r.Restart(0)
	if closed, err := r.fs.RecoverLease(t.Context(), "/f"); closed || err != nil {
		t.Fatalf("the file was closed without its bytes: %v, %v", closed, err)
	}
	r.comeBack(1)
	r.comeBack(2)
	if closed, err := r.fs.RecoverLease(t.Context(), "/f"); !closed {
		t.Fatalf("the file is still open: %v", err)
	}
	r.expect("/f", data)
}

func TestALateFirstBlockAvoidsNodesThatHaveGoneDown(t *testing.T) {
	r := start(t, 3, 0)
	first := map[bool]namespace.Seal{}
	for _, flushed := range []bool{false, true} {
		info, err := r.fs.Begin(t.Context(), namespace.Create{Path: fmt.Sprint("/", flushed), Visible: true})
		r.must(err)
		if first[flushed] = (namespace.Seal{File: info.ID}); flushed {
			r.must(r.fs.Fsync(t.Context(), namespace.Fsync{File: info.ID}))
		}
	}
	r.crash(2)
	for flushed, last := range first { // for a flushed file, this is a stray repeat
		b, err := r.fs.AddBlock(t.Context(), namenode.Progress{Last: last})
		if r.must(err); slices.Contains(b.Nodes, 3) != flushed {
			t.Errorf("flushed %v: the pipeline is %v", flushed, b.Nodes)
		}
	}
}
