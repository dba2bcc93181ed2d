package datanode

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/fs/namespace"
)

// DefaultScrubEvery is the time from the start of one pass of the scrubber to the next.
const DefaultScrubEvery = 14 * 24 * time.Hour

const (
	scrubRate = 8 << 20 // bytes a second, for each disk
	// seekCost is charged for each replica, so that small ones do not keep a disk seeking.
	seekCost  = 64 << 10
	scrubFile = "scrub"
	saveEvery = time.Minute
)

// pass is how far the scrubber has come. It goes through the blocks in order.
type pass struct {
	Began time.Time         `cbor:"1,keyasint"`
	After namespace.BlockID `cbor:"2,keyasint,omitempty"`
	Done  bool              `cbor:"3,keyasint,omitempty"`
}

// scrub reads every replica through, now and then, and reports those that are damaged.
func (d *DataNode) scrub(ctx context.Context) {
	var p pass
	if data, err := os.ReadFile(filepath.Join(d.Dir, scrubFile)); err != nil || state.Decode(data, &p) != nil {
		p = pass{Began: time.Now(), Done: true}
		d.savePass(p)
	}
	every := cmp.Or(d.ScrubEvery, DefaultScrubEvery)
	pace := rate.NewLimiter(rate.Limit(scrubRate*len(d.Usage().Disks)), scrubRate)
	for ctx.Err() == nil {
		if !p.Done {
			d.scrubOn(ctx, &p, pace)
			d.savePass(p)
		} else if peer.Pause(ctx, min(every, time.Until(p.Began.Add(every)))) {
			p = pass{Began: time.Now()}
		}
	}
}

// scrubOn goes on with a pass until it is done, or due to be saved.
func (d *DataNode) scrubOn(ctx context.Context, p *pass, pace *rate.Limiter) {
	for end := time.Now().Add(saveEvery); time.Now().Before(end); {
		next := d.store.List(p.After, 1)
		if p.Done = len(next) == 0; p.Done || pace.WaitN(ctx, seekCost) != nil {
			return
		}
		_, err := d.readThrough(ctx, next[0], pace)
		if ctx.Err() != nil {
			return
		}
		_ = d.doubt(next[0], err) // any other failure is the host's, and passes
		p.After = next[0].Block
	}
}

func (d *DataNode) savePass(p pass) {
	if err := group.WriteFile(filepath.Join(d.Dir, scrubFile), state.Encode(p)); err != nil {
		d.Log.Warn("could not note how far the scrubber has come", "error", err)
	}
}
