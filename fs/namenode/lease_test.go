package namenode

import (
	"slices"
	"testing"

	"bigc/fs/namespace"
)

func TestTheLimitsOfALease(t *testing.T) {
	var l leases
	open := []namespace.Lease{{File: 1, Holder: "silent"}, {File: 2, Holder: "silent", Draft: true}, {File: 3, Holder: "alive", Draft: true}}
	for tick := 1; tick <= hardTicks+1; tick++ {
		l.renew("alive")
		var want []namespace.Lease
		if tick > hardTicks {
			want = open[:2]
		} else if tick > leaseTicks {
			want = open[1:2]
		}
		if due := l.tick(open); !slices.Equal(due, want) || l.lapsed("silent") != (tick > leaseTicks) || l.lapsed("alive") {
			t.Fatalf("at tick %d, %v are due, after silences of %v", tick, due, l.silence)
		}
	}
}
