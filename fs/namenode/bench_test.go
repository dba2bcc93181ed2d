package namenode_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/fs/datanode"
	"bigc/fs/fstest"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func batchOf(first int, pipeline []peer.ID) (files []namespace.Create) {
	for i := range namespace.MaxBatch {
		files = append(files, namespace.Create{Path: fmt.Sprintf("/data/%d/%d", first, i), Parents: true, Pipeline: pipeline})
	}
	return files
}

func sealOf(file namespace.Info, length int64) namespace.Seal {
	return namespace.Seal{File: file.ID, Block: file.Blocks[0].ID, Stamp: file.Blocks[0].Stamp, Length: length}
}

// BenchmarkSmallBlocks heals and deletes files of 1 KiB, on real disks.
func BenchmarkSmallBlocks(b *testing.B) {
	for _, files := range []int{1e5, 1e6} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			ctx, c := b.Context(), fstest.New(b, 4, fstest.Options{})
			fs, transport, data := c.Clients[0].As(trust.System), c.Nodes[0].Transport, make([]byte, 1024)
			c.Update(3, func(n *peer.Node) { n.Alive = false })
			for first := 0; first < files; first += namespace.MaxBatch {
				var blocks []datanode.Small
				var seals []namespace.Seal
				for _, file := range must(fs.BeginAll(ctx, batchOf(first, nil))) {
					blocks = append(blocks, datanode.Small{Replica: file.Info.Blocks[0].Replica(), Length: 1024, Data: data})
					seals = append(seals, sealOf(file.Info, 1024))
				}
				for node := range peer.ID(3) {
					must(0, datanode.Put(ctx, transport, node+1, blocks))
				}
				must(fs.CompleteAll(ctx, seals))
			}
			until := func(unit string, done func(datanode.Usage) bool, nodes ...peer.ID) {
				began := time.Now()
				for _, node := range nodes {
					for !done(must(datanode.Measure.Call(ctx, transport, node, struct{}{}))) {
						time.Sleep(20 * time.Millisecond)
					}
				}
				b.ReportMetric(time.Since(began).Seconds(), unit)
			}
			c.Update(2, func(n *peer.Node) { n.Alive, n.Lost = false, true })
			c.Update(3, func(n *peer.Node) { n.Alive = true })
			until("copy-s", func(u datanode.Usage) bool { return u.Replicas == files }, 4)
			must(0, fs.DeleteAll(ctx, "/data"))
			until("delete-s", func(u datanode.Usage) bool { return u.Replicas == 0 }, 1, 2, 4)
		})
	}
}

// paperNode answers as a DataNode would, with no disk.
type paperNode struct {
	holds           []namespace.BlockID
	stamp           namespace.Stamp
	audited, copied *atomic.Int64
}

func (p *paperNode) serve(t *peer.Transport) {
	datanode.Watch.Serve(t, func(ctx context.Context, _ peer.ID, known datanode.Status) (datanode.News, error) {
		if known.Boot != 0 {
			peer.Pause(ctx, datanode.WatchPeriod)
		}
		return datanode.News{Boot: 1, Usage: datanode.Usage{Free: 1 << 40}}, nil
	})
	datanode.Inventory.Serve(t, func(_ context.Context, _ peer.ID, after namespace.BlockID) (page []namespace.Replica, _ error) {
		i, _ := slices.BinarySearch(p.holds, after+1)
		for _, id := range p.holds[i:min(i+10_000, len(p.holds))] {
			page = append(page, namespace.Replica{Block: id, Stamp: p.stamp})
		}
		if len(page) == 0 {
			p.audited.Add(1)
		}
		return page, nil
	})
	datanode.Copy.Serve(t, func(_ context.Context, _ peer.ID, o datanode.BlockOrder) ([]*fault.Error, error) {
		p.copied.Add(int64(len(o.Blocks)))
		return make([]*fault.Error, len(o.Blocks)), nil
	})
}

// BenchmarkManyBlocks has one NameNode look after six DataNodes that exist on paper.
// For each event it reports the time taken, the slowest mkdir meanwhile, and the heap gained.
func BenchmarkManyBlocks(b *testing.B) {
	for _, blocks := range []int{1e6, 1e7} {
		b.Run(fmt.Sprint(blocks), func(b *testing.B) { manyBlocks(b, blocks) })
	}
}

func manyBlocks(b *testing.B, blocks int) {
	var audited, copied atomic.Int64
	var papers [6]paperNode
	c, ns := grouptest.New(b, len(papers)), namespace.New()
	must(0, group.Found(filepath.Join(c.Nodes[0].Dir, "namenode"), 1, ns))
	g := c.Start(0, "namenode", ns)
	must(0, g.Sync(b.Context()))
	apply := func(batch namespace.Batch) []namespace.Outcome {
		cmd := state.Encode(namespace.Command{Caller: trust.System, Batch: &batch})
		return must(ns.Apply(state.Moment{}, cmd)).([]namespace.Outcome)
	}
	for batch := range blocks / namespace.MaxBatch {
		pipeline := []peer.ID{peer.ID(batch%6 + 1), peer.ID((batch+1)%6 + 1), peer.ID((batch+2)%6 + 1)}
		var closing namespace.Batch
		for _, file := range apply(namespace.Batch{Create: batchOf(batch, pipeline)}) {
			seal := sealOf(file.Info, 4096)
			closing.Complete = append(closing.Complete, namespace.Complete{Last: seal})
			for _, node := range pipeline {
				papers[node-1].holds, papers[node-1].stamp = append(papers[node-1].holds, seal.Block), seal.Stamp
			}
		}
		apply(closing)
		ns.Drain(blocks, func(state.Key, []byte) {}) // as a checkpoint would have
	}
	for i := range papers {
		papers[i].audited, papers[i].copied = &audited, &copied
		papers[i].serve(c.Nodes[i].Transport)
	}

	role := namenode.New(namenode.Config{Group: g, Namespace: ns, Transport: c.Nodes[0].Transport, Log: slog.Default()})
	files, dirs := client.New(c.Nodes[0].Transport, g, fstest.Key), 0
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc) / (1 << 20)
	}
	during := func(name string, event func(), over func() bool) {
		before, began, slowest := heap(), time.Now(), time.Duration(0)
		for event(); !over(); time.Sleep(time.Millisecond) {
			dirs++
			asked := time.Now()
			must(0, files.As(trust.System).Mkdir(b.Context(), fmt.Sprint("/", dirs)))
			slowest = max(slowest, time.Since(asked))
		}
		b.Logf("%-28s %5.1f s, slowest mkdir %3d ms, heap %+.0f MiB", name, time.Since(began).Seconds(), slowest.Milliseconds(), heap()-before)
	}
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	start := time.Now()
	during("no healer", func() {}, func() bool { return time.Since(start) > 3*time.Second })
	during("a new leader audits all", func() { running.Go(func() { role.Run(b.Context()) }) }, func() bool { return audited.Load() >= 6 })
	during("a node returns", func() {
		c.Update(5, func(n *peer.Node) { n.Alive = false })
		time.Sleep(100 * time.Millisecond)
		c.Update(5, func(n *peer.Node) { n.Alive = true })
	}, func() bool { return audited.Load() >= 7 })
	during("a lost node, 200,000 copies", func() {
		c.Update(5, func(n *peer.Node) { n.Alive, n.Lost = false, true })
	}, func() bool { return copied.Load() >= 200_000 })
}
