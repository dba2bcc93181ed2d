package datanode

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// cluster is DataNodes without a NameNode. Their ids count from 1.
type cluster struct {
	testing.TB
	hosts *grouptest.Cluster
	nodes map[peer.ID]*DataNode
	links *transfer.Links
	// data is what every block holds, as far as it goes.
	data []byte
}

func startCluster(t testing.TB, n int) *cluster {
	c := &cluster{TB: t, hosts: grouptest.New(t, n), nodes: map[peer.ID]*DataNode{}, data: make([]byte, 1<<20)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(c.data)
	for i := range n {
		c.restart(peer.ID(i + 1))
	}
	return c
}

func (c *cluster) restart(id peer.ID) {
	host := c.hosts.Nodes[id-1]
	d, err := Open(Config{Dir: host.Dir, Transport: host.Transport, Log: slog.New(slog.DiscardHandler)})
	c.must(err)
	c.nodes[id], c.links = d, transfer.NewLinks(c.transport().Dial)
}

func (c *cluster) transport() *peer.Transport { return c.hosts.Nodes[0].Transport }

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) want(kind fault.Kind, err error) {
	c.Helper()
	if !errors.Is(err, kind) {
		c.Fatalf("got %v, want %q", err, kind)
	}
}

func header(op transfer.Op, block, stamp uint64) transfer.Header {
	return transfer.Key{}.Header(transfer.Grant{Op: op, Block: block, Stamp: stamp, Limit: 1 << 30}, time.Now())
}

func (c *cluster) targets(ids ...peer.ID) (all transfer.Targets) {
	for _, id := range ids {
		all = append(all, transfer.TargetOf(c.hosts.Nodes[id-1].Transport.Self()))
	}
	return all
}

// writer is a pipeline that has got as far as length.
type writer struct {
	*cluster
	pipeline *transfer.Pipeline
	length   int64
}

func (c *cluster) connect(stage transfer.Stage, block, from, to uint64, length int64, ids ...peer.ID) (*writer, error) {
	req := transfer.WriteRequest{
		Header: header(transfer.OpWrite, block, to), Targets: c.targets(ids...), Stage: stage,
		Checksum: transfer.DefaultChecksum, Acked: length, Sent: length, NewStamp: to,
	}
	req.Stamp = from
	pipeline, err := c.links.Write(c.Context(), req)
	return &writer{c, pipeline, length}, err
}

func (c *cluster) create(block uint64, ids ...peer.ID) *writer {
	c.Helper()
	w, err := c.connect(transfer.StageCreate, block, 1, 1, 0, ids...)
	c.must(err)
	return w
}

func (w *writer) try(n int64) error {
	p := &transfer.Packet{Offset: w.length, Data: w.data[w.length%int64(len(w.data)):][:n], Last: n == 0}
	transfer.DefaultChecksum.Sum(p)
	w.length += n
	return errors.Join(w.pipeline.Send(p), w.pipeline.Await(0))
}

func (w *writer) send(sizes ...int64) *writer {
	w.Helper()
	for _, n := range sizes {
		w.must(w.try(n))
	}
	return w
}

func (w *writer) finish() {
	w.Helper()
	w.send(0).pipeline.Finish()
}

func (c *cluster) read(id peer.ID, block, stamp uint64, length int64) (got []byte, _ error) {
	d, err := c.links.Read(c.Context(), id, transfer.ReadRequest{Header: header(transfer.OpRead, block, stamp), Length: length})
	if err != nil {
		return nil, err
	}
	defer d.Close()
	for {
		p, err := d.Next()
		if errors.Is(err, io.EOF) {
			return got[:length], nil
		} else if err != nil {
			return got, err
		}
		got = append(got, p.Data...)
	}
}

// expect checks the visible length and the bytes of replicas.
func (c *cluster) expect(block, stamp uint64, length int64, ids ...peer.ID) {
	c.Helper()
	for _, id := range ids {
		visible, err := Visible.Call(c.Context(), c.transport(), id, replicaOf(block, stamp))
		c.must(err)
		if got, err := c.read(id, block, stamp, length); err != nil || visible.Length != length || !bytes.Equal(got, c.data[:length]) {
			c.Fatalf("node %d shows %d bytes and gives %d, want %d: %v", id, visible.Length, len(got), length, err)
		}
	}
}

func TestAppendAndClose(t *testing.T) {
	c := startCluster(t, 3)
	c.create(1, 1, 2, 3).send(700).finish()
	length, stamp := int64(700), uint64(1)
	for i, n := range []int64{1, 323, 512, 5, 300_000, 7, 7, 7} {
		next := stamp + uint64(i%2) // Go's client keeps the stamp
		w, err := c.connect(transfer.StageAppend, 1, stamp, next, length, 1, 2, 3)
		c.must(err)
		c.expect(1, stamp, length, 3)
		w.send(n).finish()
		length, stamp = length+n, next
		c.expect(1, stamp, length, 1, 2, 3)
	}
	_, err := c.connect(transfer.StageAppend, 1, stamp, stamp+1, length-1, 1)
	c.want(fault.Invalid, err)
	_, err = c.connect(transfer.StageAppend, 1, 1, 2, length, 1)
	c.want(fault.Exists, err)
	_, err = c.read(1, 1, stamp+1, 1)
	c.want(fault.Unavailable, err)
}

func TestFlushedBytesOutliveARestart(t *testing.T) {
	c := startCluster(t, 2)
	for block, sizes := range map[uint64][]int64{1: {100}, 2: {100, 1000, 3}, 3: {300_000, 224}} {
		w := c.create(block, 1, 2)
		c.expect(block, 1, 0, 1, 2)
		for _, n := range sizes {
			c.expect(block, 1, w.send(n).length, 1, 2)
		}
		c.restart(2)
		c.expect(block, 1, w.length, 2)
		c.nodes[1].links = transfer.NewLinks(c.transport().Dial) // the old process's connections would be gone
	}
}

func TestABrokenCloseIsFinishedWithoutPackets(t *testing.T) {
	c := startCluster(t, 3)
	c.create(1, 1, 2, 3).send(600, 600)
	_, err := c.connect(transfer.StageResumeClose, 1, 1, 2, 1200, 1, 3)
	c.must(err)
	c.expectSound(namespace.Block{ID: 1, Stamp: 2, Length: 1200}, 1, 3)
}

func (c *cluster) expectSound(b namespace.Block, ids ...peer.ID) {
	c.Helper()
	c.expect(uint64(b.ID), uint64(b.Stamp), b.Length, ids...)
	for _, id := range ids {
		if found, err := Verify.Call(c.Context(), c.transport(), id, BlockOrder{Blocks: []namespace.Block{b}}); err != nil || found[0] != namespace.Sound {
			c.Fatalf("node %d finds %v, %v", id, found, err)
		}
	}
}

func TestANodeJoinsAPipeline(t *testing.T) {
	c := startCluster(t, 3)
	for block, sizes := range map[uint64][]int64{1: nil, 2: {700}, 3: {700, 400_000}} {
		w := c.create(block, 1, 2).send(sizes...)
		c.want(fault.Denied, c.links.Copy(t.Context(), 1, transfer.CopyRequest{Header: header(transfer.OpRead, block, 1), Targets: c.targets(3)}))
		c.must(c.links.Copy(t.Context(), 1, transfer.CopyRequest{Header: header(transfer.OpWrite, block, 1), Targets: c.targets(3)}))
		w, err := c.connect(transfer.StageResume, block, 1, 2, w.length, 1, 3)
		c.must(err)
		w.send(99).finish()
		c.expectSound(namespace.Block{ID: namespace.BlockID(block), Stamp: 2, Length: w.length}, 1, 3)
	}
}

func TestRecoveryStopsTheWriterAndKeepsWhatItFlushed(t *testing.T) {
	c := startCluster(t, 3)
	all := []peer.ID{1, 2, 3}
	recovery := func(block, from, to uint64, length int64, truncate bool) (Recovered, error) {
		return Recover(t.Context(), c.transport(), Recovery{Replica: replicaOf(block, from), Nodes: all, NewStamp: namespace.Stamp(to), Length: length, Truncate: truncate})
	}
	for block, sizes := range map[uint64][]int64{1: {700}, 2: {700, 400_000}} {
		w := c.create(block, all...).send(sizes...)
		length := w.length
		for range 2 { // the NameNode may fail before it commits the result
			if got, err := recovery(block, 1, 5, 0, false); err != nil || got.Length != length || !slices.Equal(got.Nodes, all) {
				t.Fatalf("got %+v, %v", got, err)
			}
		}
		if w.try(1) == nil {
			t.Fatal("the writer went on")
		}
		_, err := c.connect(transfer.StageResume, block, 1, 4, length, 2)
		c.want(fault.Exists, err)
		c.expectSound(namespace.Block{ID: namespace.BlockID(block), Stamp: 5, Length: length}, all...)

		_, err = recovery(block, 5, 6, length+1, true)
		c.want(fault.Unavailable, err)
		_, err = recovery(block, 5, 7, 513, true)
		c.must(err)
		c.expectSound(namespace.Block{ID: namespace.BlockID(block), Stamp: 7, Length: 513}, all...)
		_, err = c.read(1, block, 5, length)
		if c.want(fault.Unavailable, err); len(c.nodes[1].suspects.take()) > 0 {
			t.Fatal("a reader from before the truncate cast doubt on the replica")
		}
	}
	c.create(3, 1, 2)
	if got, err := recovery(3, 1, 2, 0, false); err != nil || got.Length != 0 {
		t.Fatalf("an empty block gave %+v, %v", got, err)
	}
}

func TestRecoveryDoesNotDropABlockForOneBadChunk(t *testing.T) {
	c := startCluster(t, 1)
	c.create(1, 1).send(300_000)
	c.rot(1, 1000)
	got, err := Recover(t.Context(), c.transport(), Recovery{Replica: replicaOf(1, 1), Nodes: []peer.ID{1}, NewStamp: 2, Flushed: 1})
	if err != nil || got.Length != 300_000 {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestTheLengthThatRecoveryChooses(t *testing.T) {
	type states = []*blockstore.State
	live := func(length, acked int64) *blockstore.State { return &blockstore.State{Length: length, Visible: acked} }
	whole := func(n int64) *blockstore.State { return &blockstore.State{Length: n, Visible: n, Finished: true} }
	cut := func(n int64) *blockstore.State { return &blockstore.State{Length: n, Visible: n, Stranded: true} }
	for name, c := range map[string]struct {
		states               states
		known, flushed, want int64
		nodes                []peer.ID
		silent               int
	}{
		"packets were on their way":        {states{live(9, 4), live(8, 5), live(6, 6)}, 0, 1, 6, []peer.ID{1, 2, 3}, 0},
		"one had finished":                 {states{live(9, 9), whole(9), nil}, 0, 1, 9, []peer.ID{1, 2}, 1},
		"one lost power":                   {states{live(9, 7), cut(2), live(8, 8)}, 0, 1, 8, []peer.ID{1, 3}, 0},
		"the first was killed":             {states{cut(9), live(7, 6), live(7, 7)}, 0, 1, 7, []peer.ID{1, 2, 3}, 0},
		"all lost power":                   {states{cut(3), cut(9), cut(9)}, 0, 12, 9, []peer.ID{2, 3}, 0},
		"only one is back":                 {states{cut(3), nil, nil}, 0, 1, -1, nil, 2},
		"two are back":                     {states{cut(3), cut(5), nil}, 0, 1, 5, []peer.ID{2}, 1},
		"two are back, and short":          {states{cut(3), cut(5), nil}, 0, 6, -1, nil, 1},
		"one missed an append":             {states{whole(4), cut(9), nil}, 4, 4, 9, []peer.ID{2}, 0},
		"nothing was written":              {states{nil, nil, nil}, 0, 1, 0, nil, 0},
		"nothing was flushed":              {states{nil, nil, nil}, 0, 0, 0, nil, 1},
		"nothing was acknowledged":         {states{live(0, 0), nil, nil}, 0, 1, 0, nil, 1},
		"the silent one may have it":       {states{cut(0), nil, nil}, 0, 1, -1, nil, 1},
		"closed bytes are never forgotten": {states{cut(3), nil, nil}, 4, 4, -1, nil, 0},
	} {
		r := Recovery{Nodes: []peer.ID{1, 2, 3}, Length: c.known, Flushed: c.flushed}
		length, nodes, err := r.decide(c.states, slices.Repeat([]error{fault.Unreachable}, c.silent))
		if err != nil {
			length = -1
		}
		if length != c.want || !slices.Equal(nodes, c.nodes) {
			t.Errorf("%s: got %d bytes on %v, %v", name, length, nodes, err)
		}
	}
}

func TestDigests(t *testing.T) {
	c, table := startCluster(t, 1), crc32.MakeTable(crc32.Castagnoli)
	c.create(1, 1).send(700, 300_000).finish()
	for _, length := range []int64{1, 512, 256 << 10, 300_001, 300_700} {
		sums := md5.New()
		for chunk := range slices.Chunk(c.data[:length], 512) {
			c.must(binary.Write(sums, binary.BigEndian, crc32.Checksum(chunk, table)))
		}
		head, tail := c.data[:length/3], c.data[length/3:length]
		joined := transfer.CRC32C.Join(crc32.Checksum(head, table), crc32.Checksum(tail, table), int64(len(tail)))
		for composite, want := range map[bool][]byte{false: sums.Sum(nil), true: binary.BigEndian.AppendUint32(nil, joined)} {
			got, err := c.links.Digest(t.Context(), 1, transfer.DigestRequest{Header: header(transfer.OpRead, 1, 1), Length: length, Composite: composite})
			if err != nil || !bytes.Equal(got.Sum, want) || got.Chunks != 588 {
				t.Errorf("%d bytes: got %+v, %v; want %x", length, got, err, want)
			}
		}
	}
}

// rot flips a bit of the stretch of data that a node holds from offset on.
func (c *cluster) rot(id peer.ID, offset int) {
	files, _ := filepath.Glob(c.hosts.Nodes[id-1].Dir + "/blocks/*/*")
	for _, file := range files {
		stored, err := os.ReadFile(file)
		c.must(err)
		if at := bytes.LastIndex(stored, c.data[offset:][:32]); at >= 0 {
			stored[at]++
			c.must(os.WriteFile(file, stored, 0o600))
		}
	}
}

func (c *cluster) smalls(first, n int) (blocks []Small) {
	for i := first; i < first+n; i++ {
		blocks = append(blocks, Small{Replica: replicaOf(uint64(i), 1), Length: 4096, Data: c.data[i%256*4096:][:4096]})
	}
	return blocks
}

func TestBatches(t *testing.T) {
	c := startCluster(t, 2)
	for range 2 {
		c.must(Put(t.Context(), c.transport(), 2, c.smalls(1, 100)))
	}
	c.want(fault.TooLarge, Put(t.Context(), c.transport(), 2, []Small{{Data: c.data}}))
	c.restart(2)
	c.rot(2, 7*4096)
	got := c.smalls(1, 101)
	Get(t.Context(), c.transport(), 2, got)
	c.want(fault.Corrupt, got[6].Err)
	c.want(fault.NotFound, got[100].Err)
	for i, want := range c.smalls(1, 101) {
		if failed := i == 6 || i == 100; failed != (got[i].Data == nil) || !failed && !bytes.Equal(got[i].Data, want.Data) {
			t.Errorf("block %d came back as %d bytes: %v", i+1, len(got[i].Data), got[i].Err)
		}
	}
}

func TestTheScrubberGoesOnWhereItWas(t *testing.T) {
	c := startCluster(t, 1)
	c.must(Put(t.Context(), c.transport(), 1, c.smalls(1, 9)))
	c.rot(1, 2*4096)
	c.rot(1, 8*4096)
	d := c.nodes[1]
	d.savePass(pass{Began: time.Now(), After: 5})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		for p := (pass{}); !p.Done && peer.Pause(ctx, 5*time.Millisecond); {
			saved, _ := os.ReadFile(filepath.Join(d.Dir, scrubFile))
			_ = state.Decode(saved, &p)
		}
	}()
	d.Run(ctx)
	if found := d.suspects.take(); !slices.Equal(found, []namespace.BlockID{8}) {
		t.Fatalf("it found %v", found)
	}
}

func TestALostDiskIsNews(t *testing.T) {
	c := startCluster(t, 1)
	c.create(1, 1).send(100).finish()
	before, err := Watch.Call(t.Context(), c.transport(), 1, Status{})
	c.must(err)
	c.must(os.RemoveAll(c.hosts.Nodes[0].Dir + "/blocks"))
	if _, err := c.read(1, 1, 1, 100); err == nil {
		t.Fatal("read from a disk that is gone")
	}
	after, err := Watch.Call(t.Context(), c.transport(), 1, before.Status)
	if err != nil || before.Usage.Replicas != 1 || after.Boot == before.Boot || !after.Full || after.Usage.Replicas != 0 {
		t.Fatalf("got %+v and then %+v, %v", before, after, err)
	}
	_, err = Recover(t.Context(), c.transport(), Recovery{Replica: replicaOf(1, 1), Nodes: []peer.ID{1}, NewStamp: 2})
	c.want(fault.Unavailable, err)
}
