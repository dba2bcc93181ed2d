package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"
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

const mib = 1 << 20

// rig is a cluster, seen by the superuser on one of its nodes.
type rig struct {
	*fstest.Cluster
	*testing.T
	fs *client.FS
}

func start(t *testing.T, nodes, at int) rig {
	t.Parallel()
	c := fstest.New(t, nodes, fstest.Options{})
	return rig{c, t, c.Clients[at].As(trust.System)}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data)
	return data
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) want(err error, kind fault.Kind) {
	r.Helper()
	if !errors.Is(err, kind) {
		r.Fatalf("got %v, want %q", err, kind)
	}
}

// write stores data, and calls midway once half of it is on its way.
func (r rig) write(path string, data []byte, o client.CreateOptions, midway func()) error {
	w, err := r.fs.Create(r.Context(), path, o)
	if err != nil {
		return err
	}
	if _, err := w.Write(data[:len(data)/2]); err != nil {
		return err
	}
	midway()
	if _, err := w.ReadFrom(bytes.NewReader(data[len(data)/2:])); err != nil {
		return err
	}
	return w.Close()
}

func (r rig) put(path string, data []byte, o client.CreateOptions) {
	r.Helper()
	r.must(r.write(path, data, o, func() {}))
}

func (r rig) open(path string) *client.Reader {
	r.Helper()
	f, err := r.fs.Open(r.Context(), path)
	r.must(err)
	r.Cleanup(func() { f.Close() })
	return f
}

func (r rig) expect(path string, want []byte) {
	r.Helper()
	var got bytes.Buffer
	_, err := r.open(path).WriteTo(&got)
	if r.must(err); !bytes.Equal(got.Bytes(), want) {
		r.Fatalf("%s: read %d bytes that differ from the %d written", path, got.Len(), len(want))
	}
}

func (r rig) blocks(path string) []namespace.Block {
	r.Helper()
	page, err := r.fs.ListPage(r.Context(), namespace.List{Path: path, Blocks: true})
	r.must(err)
	return page.Entries[0].Blocks
}

// replicas returns the files of node i's replicas, finished or not.
func (r rig) replicas(i int) []string {
	files, _ := filepath.Glob(r.Dir(i) + "/??/*")
	return files
}

func (r rig) awaitReplicas(counts ...int) {
	r.Helper()
	grouptest.Eventually(r, fmt.Sprint("the nodes' disks hold ", counts), func() bool {
		for i, want := range counts {
			if len(r.replicas(i)) != want {
				return false
			}
		}
		return true
	})
}

// awaitListed waits until every block lists the nodes as sound, and none as corrupt.
func (r rig) awaitListed(path string, nodes ...peer.ID) {
	r.Helper()
	grouptest.Eventually(r, fmt.Sprint(path, " lies on ", nodes), func() bool {
		return !slices.ContainsFunc(r.blocks(path), func(b namespace.Block) bool {
			return len(b.Corrupt) > 0 || !slices.Equal(slices.Sorted(slices.Values(b.Nodes)), nodes)
		})
	})
}

func (r rig) load(file string) []byte {
	data, _ := os.ReadFile(file)
	return data
}

func (r rig) flipBit(file string) {
	r.Helper()
	data := r.load(file)
	data[len(data)-10] ^= 4
	r.must(os.WriteFile(file, data, 0o600))
}

func TestFilesOfEverySizeComeBack(t *testing.T) {
	r := start(t, 3, 1)
	for _, size := range []int{0, 1, 511, 512, 513, 256 << 10, 256<<10 + 1, 300 << 10, 600 << 10, 600<<10 + 7, 3 * mib} {
		path, data := fmt.Sprint("/d/", size), noise(size)
		r.put(path, data, client.CreateOptions{Parents: true, BlockSize: 300 << 10})
		r.expect(path, data)
		blocks, err := r.fs.Blocks(t.Context(), path)
		r.must(err)
		if want := (size + 300<<10 - 1) / (300 << 10); len(blocks) != want {
			t.Fatalf("%d bytes make %d blocks, want %d", size, len(blocks), want)
		}
		for i, b := range blocks {
			if b.Offset != int64(i)*300<<10 || len(b.Nodes) != 3 || b.Nodes[0] != 2 {
				t.Fatalf("block %d is %+v, want three replicas and the first on the writer", i, b)
			}
		}
	}
	r.must(r.fs.DeleteAll(t.Context(), "/d"))
	r.awaitReplicas(0, 0, 0)
}

func TestATimeThatCannotBeListedIsRefused(t *testing.T) {
	r := start(t, 1, 0)
	r.put("/f", nil, client.CreateOptions{})
	microseconds := time.UnixMilli(1_700_000_000_000_000)
	r.want(r.fs.SetTimes(t.Context(), "/f", microseconds, time.Time{}), fault.Invalid)
	r.want(r.fs.SetTimes(t.Context(), "/f", time.Time{}, time.UnixMilli(-1<<62)), fault.Invalid)
	_, err := r.fs.Create(t.Context(), "/g", client.CreateOptions{Modified: microseconds})
	r.want(err, fault.Invalid)
	r.must(r.fs.SetTimes(t.Context(), "/f", time.Date(9998, 12, 31, 23, 0, 0, 0, time.UTC), time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC)))
}

func TestSeek(t *testing.T) {
	r := start(t, 1, 0)
	data := noise(700<<10 + 3)
	r.put("/small", data[:9000], client.CreateOptions{BlockSize: 4096})
	r.must(iotest.TestReader(r.open("/small"), data[:9000]))
	r.put("/f", data, client.CreateOptions{BlockSize: 300 << 10})
	f, random := r.open("/f"), rand.New(rand.NewPCG(1, 2))
	for range 40 {
		at := random.IntN(len(data))
		got := make([]byte, random.IntN(min(len(data)-at, 400<<10)+1))
		_, err := f.Seek(int64(at), io.SeekStart)
		r.must(err)
		_, err = io.ReadFull(f, got)
		if r.must(err); !bytes.Equal(got, data[at:at+len(got)]) {
			t.Fatalf("%d bytes at %d differ", len(got), at)
		}
	}
}

func TestAFileAppearsOnlyAtClose(t *testing.T) {
	r := start(t, 1, 0)
	err := r.write("/f", noise(2*mib), client.CreateOptions{}, func() {
		_, err := r.fs.Stat(t.Context(), "/f")
		r.want(err, fault.NotFound)
		r.put("/f", []byte("first"), client.CreateOptions{})
	})
	r.want(err, fault.Exists)
	r.must(r.write("/f", []byte("second"), client.CreateOptions{Overwrite: true}, func() { r.expect("/f", []byte("first")) }))

	w, err := r.fs.Create(t.Context(), "/f", client.CreateOptions{Overwrite: true})
	r.must(err)
	_, err = w.Write(noise(mib))
	r.must(err)
	if w.Abort(); w.Close() == nil {
		t.Fatal("Close succeeded after Abort")
	}
	r.expect("/f", []byte("second"))
	r.awaitReplicas(0) // what is left lies in a pack
}

func TestWriteOutlivesADataNode(t *testing.T) {
	// With the writer on node 0, and 1 and 2 in their own racks, node 0 heads the
	// pipeline and either other may follow it.
	for victim := range 3 {
		for name, fail := range map[string]func(*fstest.Cluster, int){"killed": (*fstest.Cluster).Kill, "frozen": (*fstest.Cluster).Freeze} {
			if name == "frozen" && victim == 2 {
				continue
			}
			t.Run(fmt.Sprint(name, victim), func(t *testing.T) {
				r := start(t, 3, 0)
				data := noise(13 * mib)
				r.must(r.write("/f", data, client.CreateOptions{BlockSize: 10 * mib}, func() { fail(r.Cluster, victim) }))
				r.expect("/f", data)
				for _, b := range r.blocks("/f") {
					for _, node := range []int{(victim + 1) % 3, (victim + 2) % 3} {
						if !slices.Contains(b.Nodes, peer.ID(node+1)) {
							t.Errorf("node %d was dropped for the fault of node %d: %+v", node, victim, b)
						}
					}
				}
				r.Restart(victim)
				r.awaitListed("/f", 1, 2, 3)
				r.awaitReplicas(2, 2, 2)
			})
		}
	}
}

func TestCloseRestoresTheMinimum(t *testing.T) {
	r := start(t, 3, 0)
	data := noise(12 * mib)
	r.must(r.write("/f", data, client.CreateOptions{Replication: 2}, func() { r.Kill(0) }))
	if nodes := r.blocks("/f")[0].Nodes; len(nodes) != 2 || slices.Contains(nodes, 1) {
		t.Fatalf("the block lies on %v, want the two nodes that work", nodes)
	}
	r.expect("/f", data)
}

func TestCloseWaitsForANodeThatIsJoining(t *testing.T) {
	r := start(t, 2, 0)
	r.Update(1, func(n *peer.Node) { n.Alive, n.Gateway = false, true })
	w, err := r.fs.Create(t.Context(), "/f", client.CreateOptions{})
	r.must(err)
	_, err = w.Write(noise(mib))
	r.must(err)
	r.Update(1, func(n *peer.Node) { n.Gateway = false }) // registered, and not yet heard by gossip
	r.awaitReplicas(1)
	closed := make(chan error, 1)
	go func() { closed <- w.Close() }()
	var id namespace.BlockID
	_, err = fmt.Sscanf(filepath.Base(r.replicas(0)[0]), "%d_", &id)
	r.must(err)
	grouptest.Eventually(t, "the NameNode has begun to close the file", func() bool {
		b, err := namenode.Locate.Do(t.Context(), r.Groups[0], trust.System, id)
		return err != nil || b.Sealed()
	})
	r.revive(1)
	r.must(<-closed)
}

func TestCloseFailsBelowTheMinimum(t *testing.T) {
	r := start(t, 3, 0)
	err := r.write("/f", noise(12*mib), client.CreateOptions{}, func() {
		for _, i := range []int{1, 2} {
			r.Kill(i)
			r.Update(i, func(n *peer.Node) { n.Alive = false })
		}
	})
	r.want(err, fault.Unavailable)
	_, err = r.fs.Stat(t.Context(), "/f")
	r.want(err, fault.NotFound)
	r.put("/single", []byte("x"), client.CreateOptions{Replication: 1})
}

func TestWriteOutlivesTheNameNode(t *testing.T) {
	r := start(t, 3, 1)
	data := noise(2 * mib)
	r.must(r.write("/f", data, client.CreateOptions{BlockSize: 300 << 10}, func() {
		r.Stop(r.Groups[0])
		r.Kill(0)
	}))
	r.expect("/f", data)
}

func TestReadMovesToAnotherReplica(t *testing.T) {
	r := start(t, 3, 0)
	data := noise(24 * mib) // more than sockets buffer
	r.put("/f", data, client.CreateOptions{})
	f := r.open("/f")
	got := make([]byte, len(data))
	_, err := io.ReadFull(f, got[:1000])
	r.must(err)
	r.Freeze(0)
	r.Kill(1)
	_, err = io.ReadFull(f, got[1000:])
	if r.must(err); !bytes.Equal(got, data) {
		t.Fatal("the data differs")
	}
}

func TestFullDisks(t *testing.T) {
	r := start(t, 3, 0)
	r.Full[2].Store(true)
	r.put("/f", noise(100), client.CreateOptions{})
	r.Full[1].Store(true)
	r.want(r.write("/g", noise(100), client.CreateOptions{}, func() {}), fault.NoSpace)
	r.Full[1].Store(false)
	r.Full[2].Store(false)
	r.awaitListed("/f", 1, 2, 3)
	r.put("/g", noise(100), client.CreateOptions{})
}
