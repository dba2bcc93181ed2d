package datanode

import (
	"sync/atomic"
	"testing"

	"bigc/consensus/peer"
	"bigc/fs/transfer"
)

// The benchmarks run three DataNodes in one process, with TLS on every hop.

func BenchmarkSmallPipelines(b *testing.B) {
	c := startCluster(b, 3)
	var block atomic.Uint64
	b.ReportAllocs()
	b.SetParallelism(8)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			c.create(block.Add(1), 1, 2, 3).send(4096).finish()
		}
	})
}

func BenchmarkSmallBatches(b *testing.B) {
	c := startCluster(b, 3)
	b.ResetTimer()
	for first := 1; first <= b.N; first += 256 {
		for id := range peer.ID(3) {
			c.must(Put(b.Context(), c.transport(), id+1, c.smalls(first, 256)))
		}
	}
}

func BenchmarkSmallReads(b *testing.B) {
	c := startCluster(b, 1)
	c.create(1, 1).send(4096).finish()
	b.ReportAllocs()
	for b.Loop() {
		_, err := c.read(1, 1, 1, 4096)
		c.must(err)
	}
}

func BenchmarkLargePipeline(b *testing.B) {
	const packets, window = 512, 16
	c, block := startCluster(b, 3), uint64(0)
	p := &transfer.Packet{Data: c.data[:transfer.PacketSize]}
	transfer.DefaultChecksum.Sum(p)
	b.SetBytes(packets * transfer.PacketSize)
	for b.Loop() {
		block++
		w := c.create(block, 1, 2, 3)
		for i := range packets + window {
			if p.Offset = w.length; i < packets {
				c.must(w.pipeline.Send(p))
				w.length = p.End()
			}
			if i >= window {
				c.must(w.pipeline.Await(0))
			}
		}
		w.finish()
	}
}
