package keeper

import (
	"hash/crc32"

	"bigc/sched/allocator"
	"bigc/sched/frame"
	"bigc/sched/task"
)

// Conn is a node's connection to its keeper. A keeper can be older than its
// node, so fields are only ever added to these messages.
type Conn = frame.Conn[Report, Order]

// Order is a message to the keeper. One field is set.
type Order struct {
	Start  *Start         `cbor:"1,keyasint,omitempty"`
	Stop   task.AttemptID `cbor:"2,keyasint,omitempty"`
	Forget task.AttemptID `cbor:"3,keyasint,omitempty"` // its end is on record elsewhere
	Hold   *Hold          `cbor:"4,keyasint,omitempty"`
	Quit   bool           `cbor:"5,keyasint,omitempty"` // stop every task, then exit
}

// Start runs a task. Its Env is the whole environment. If it has an Input or an
// Output, those are the files that Dir names.
type Start struct {
	Spec task.Spec `cbor:"1,keyasint"`
	As   *Account  `cbor:"2,keyasint,omitempty"` // nil for the keeper's own
}

// Account is a user of this host.
type Account struct {
	UID    uint32   `cbor:"1,keyasint"`
	GID    uint32   `cbor:"2,keyasint"`
	Groups []uint32 `cbor:"3,keyasint,omitempty"`
}

// Hold tells how far a reader that must miss nothing has read a job's log.
type Hold struct {
	Job    task.JobID `cbor:"1,keyasint"`
	Offset int64      `cbor:"2,keyasint,omitempty"`
}

// Report is a message from the keeper. One field is set.
type Report struct {
	Inventory *Inventory `cbor:"1,keyasint,omitempty"` // the first message, and only that
	End       *End       `cbor:"2,keyasint,omitempty"`
	Logged    bool       `cbor:"3,keyasint,omitempty"` // a job's log has grown
}

// Inventory is every attempt that the keeper has not been told to forget.
type Inventory struct {
	Running map[task.AttemptID]allocator.Resources `cbor:"1,keyasint,omitempty"`
	Ended   []End                                  `cbor:"2,keyasint,omitempty"`
}

// End is an attempt's exit, with what it wrote to its output file. That file is
// not synced, so after a power cut only the digest can vouch for it.
type End struct {
	Exit   task.Exit `cbor:"1,keyasint"`
	Output Digest    `cbor:"2,keyasint,omitzero"`
}

// Digest sums up what is written to it.
type Digest struct {
	Size int64  `cbor:"1,keyasint,omitempty"`
	CRC  uint32 `cbor:"2,keyasint,omitempty"`
}

func (d *Digest) Write(p []byte) (int, error) {
	d.Size, d.CRC = d.Size+int64(len(p)), crc32.Update(d.CRC, crc32.IEEETable, p)
	return len(p), nil
}
