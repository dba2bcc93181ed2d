package group_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"bigc/consensus/group/grouptest"
	"bigc/consensus/trust"
)

// BenchmarkCalls has synchronous callers at the leader, a follower and a node without a replica.
func BenchmarkCalls(b *testing.B) {
	network := grouptest.New(b, 4)
	network.Unwatched = true
	c := newCluster(b, network)
	for i, name := range []string{"leader", "follower", "outside"} {
		g := c.groups[[]int{0, 1, 3}[i]]
		for _, callers := range []int{1, 16, 64} {
			run := func(kind string, call func(counter uint64) (uint64, error)) {
				b.Run(fmt.Sprint(kind, "/", name, "/", callers), func(b *testing.B) {
					b.ReportAllocs()
					var made atomic.Int64
					var wg sync.WaitGroup
					for caller := range callers {
						wg.Go(func() {
							for made.Add(1) <= int64(b.N) {
								if _, err := call(uint64(caller)); err != nil {
									b.Error(err)
								}
							}
						})
					}
					wg.Wait()
				})
			}
			run("read", func(n uint64) (uint64, error) { return get.Do(b.Context(), g, trust.System, n) })
			run("write", func(n uint64) (uint64, error) { return add.Do(b.Context(), g, trust.System, bump{Counter: n}) })
		}
	}
}
