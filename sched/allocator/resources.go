package allocator

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Resources is an amount of a node. It counts in integers, so that what is
// taken and given back sums to exactly nothing.
type Resources struct {
	MilliCPUs int64 `cbor:"1,keyasint,omitempty"`
	Memory    int64 `cbor:"2,keyasint,omitempty"` // bytes
}

// Plus returns the sum of r and o.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.MilliCPUs + o.MilliCPUs, r.Memory + o.Memory}
}

// Minus returns what is left of r without o. It may be negative.
func (r Resources) Minus(o Resources) Resources {
	return Resources{r.MilliCPUs - o.MilliCPUs, r.Memory - o.Memory}
}

// Covers reports whether r has at least as much of everything as o.
func (r Resources) Covers(o Resources) bool {
	return r.MilliCPUs >= o.MilliCPUs && r.Memory >= o.Memory
}

// CPUs returns the cpus in the unit that people use.
func (r Resources) CPUs() float64 { return float64(r.MilliCPUs) / 1000 }

func (r Resources) String() string {
	return fmt.Sprintf("%s cpus and %s", strconv.FormatFloat(r.CPUs(), 'f', -1, 64), humanize.IBytes(uint64(max(r.Memory, 0))))
}

// dominantShare returns the largest fraction of total that r has of anything.
func (r Resources) dominantShare(total Resources) float64 {
	return max(float64(r.MilliCPUs)/float64(max(total.MilliCPUs, 1)), float64(r.Memory)/float64(max(total.Memory, 1)))
}
