package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. A large heap here is replicated state
// that stays, so that would double the memory that a znode or a file takes.
const (
	headroomBytes   = 96 << 20
	headroomPercent = 25
)

// limitHeadroom sets the collector's pace anew after each collection, unless GOGC does.
// The heap may then grow by the larger of the two amounts above, and at most double.
func limitHeadroom() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := max(heapMetric("/gc/heap/live:bytes"), headroomBytes)
	debug.SetGCPercent(int(max(100*headroomBytes/live, headroomPercent)))
	runtime.AddCleanup(new(*byte), func(struct{}) { limitHeadroom() }, struct{}{})
}

func heapMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
