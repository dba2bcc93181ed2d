package znode

import (
	"runtime"
	"testing"
	"time"
)

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkMillion makes a million children of 100 bytes, and then closes the session.
func BenchmarkMillion(b *testing.B) {
	const n = 1_000_000
	for name, mode := range map[string]Mode{"persistent": Sequential, "ephemeral": EphemeralSequential} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r, before := newRig(b), heap()
				cmd := AppendWrite(nil, r.by, &r.who, []Op{{Verb: Create, Path: "/n", Mode: mode, ACL: Open, Data: make([]byte, 100)}})
				for range n {
					_, _ = r.Apply(r.at, cmd)
				}
				r.dirtyNodes = nil // as after a checkpoint
				b.ReportMetric((heap()-before)/n, "heap-B/znode")
				var longest time.Duration
				for over := any(false); over == false; {
					began := time.Now()
					over, _ = r.apply(CloseSession(r.by))
					longest = max(longest, time.Since(began))
				}
				b.ReportMetric(longest.Seconds()*1000, "ms/close-step")
			}
		})
	}
}

func BenchmarkTenThousandWatchers(b *testing.B) {
	var ws Watches
	watchers := make([]Watcher, 10_000)
	for b.Loop() {
		told := 0
		notify := func(Event) { told++ }
		for i := range watchers {
			watchers[i].Notify = notify
			_ = ws.Add(&watchers[i], Watch{Path: "/a"})
		}
		if ws.Fire(Event{Type: DataChanged, Path: "/a", acl: openACL}); told != len(watchers) {
			b.Fatalf("%d were told", told)
		}
	}
}
