package namespace

import (
	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// MaxBatch is how many files one call may begin, complete or open.
const MaxBatch = 1000

// CheckBatch refuses a batch of too many files.
func CheckBatch(files int) error {
	if files > MaxBatch {
		return fault.TooLarge.Errorf("a batch may have %d files, not %d", MaxBatch, files)
	}
	return nil
}

// Batch is one step for each of many files, which succeed or fail one by one.
type Batch struct {
	Create   []Create   `cbor:"1,keyasint,omitempty"`
	Complete []Complete `cbor:"2,keyasint,omitempty"`
	Abandon  []Abandon  `cbor:"3,keyasint,omitempty"`
}

// Outcome is the answer for one file of a batch.
type Outcome struct {
	Info Info         `cbor:"1,keyasint"`
	Err  *fault.Error `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) batch(at state.Moment, who trust.Caller, op Batch) ([]Outcome, error) {
	count := len(op.Create) + len(op.Complete) + len(op.Abandon)
	if err := CheckBatch(count); err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, 0, count)
	for _, file := range op.Create {
		info, err := ns.create(at, who, file)
		outcomes = append(outcomes, Outcome{info, fault.Flatten(err)})
	}
	for _, file := range op.Complete {
		outcomes = append(outcomes, Outcome{Err: fault.Flatten(ns.complete(at, who, file))})
	}
	for _, file := range op.Abandon {
		_, err := ns.abandon(at, who, file)
		outcomes = append(outcomes, Outcome{Err: fault.Flatten(err)})
	}
	return outcomes, nil
}

// OpenAll is Open for the first of many files: at least one, and as many as fit a page.
func (ns *Namespace) OpenAll(who trust.Caller, paths []string) (outcomes []Outcome, _ error) {
	for blocks := 0; len(outcomes) < min(len(paths), MaxBatch) && blocks < pageBlocks; {
		info, err := ns.Open(who, paths[len(outcomes)])
		outcomes, blocks = append(outcomes, Outcome{info, fault.Flatten(err)}), blocks+len(info.Blocks)
	}
	return outcomes, nil
}
