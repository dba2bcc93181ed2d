package znode

import (
	"fmt"
	"net/netip"
	"runtime"
	"slices"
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

// BenchmarkLongestACL checks the largest multi, and a crowd of watchers, against the longest ACL.
func BenchmarkLongestACL(b *testing.B) {
	r := newRig(b)
	var grants []Grant
	for i := range 1300 {
		grants = append(grants, Grant{Read, "ip", fmt.Sprintf("10.%d.%d.0/%d", i/256, i%256, 8+i%25)})
	}
	for i := range maxDigests {
		_ = r.who.Authenticate("digest", fmt.Appendf(nil, "user%d:password", i))
	}
	r.who.Addr = netip.MustParseAddr("192.0.2.1")
	r.do(create("/a", Persistent, append(grants, Grant{All, "digest", r.who.Digests[maxDigests-1]})...))
	b.Run("multi", func(b *testing.B) {
		checks := slices.Repeat([]Op{{Verb: Check, Path: "/a", Version: AnyVersion}}, 55_000)
		for b.Loop() {
			r.do(checks...)
		}
	})
	b.Run("watchers", func(b *testing.B) {
		for range 10_000 {
			_ = r.watches.Add(&Watcher{Who: r.who, Notify: func(Event) {}}, Watch{"/a", PersistentWatch})
		}
		for b.Loop() {
			r.do(set("/a", ""))
		}
	})
}
