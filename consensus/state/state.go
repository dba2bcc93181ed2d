// Package state is the contract between a Raft group and the pure state machine
// that it replicates. It does no I/O, so the cores may import it.
//
// A machine lives in memory and is stored as a set of records. It remembers
// which records changed, and the group drains those into its checkpoint.
package state

import "time"

// Machine is a deterministic state machine. The group never makes two calls at
// once, and excludes readers (Group.View) for the length of each call.
type Machine interface {
	// Apply runs one command. It must give every replica the same state and
	// answer, must not panic on any input, and must copy what it keeps of cmd.
	// The result need only stay valid until the next call.
	Apply(at Moment, cmd []byte) (result any, err error)

	// Drain calls put for at most limit records that changed since they were last
	// drained, and reports whether none is left. A nil value deletes the record.
	// put copies the value.
	Drain(limit int, put func(Key, []byte)) (clean bool)

	// Reset returns to the state before any command, with nothing to drain.
	Reset()
	// Load is called after Reset with each stored record, in key order. It must
	// copy what it keeps of value.
	Load(key Key, value []byte) error
	// Loaded follows the last Load, to rebuild what records do not hold.
	Loaded() error
}

// Key names a record. Table 0 belongs to the group.
type Key struct {
	Table uint8
	ID    uint64
}

// Moment is what a command may know of when it runs. Every replica sees the same.
type Moment struct {
	// Time is the proposer's clock. It can step back when the proposer changes.
	Time time.Time
	// Incarnation is 0 in a new cluster, and rises with every restore.
	Incarnation uint16
}

const incarnationShift = 48

// Next returns the number that follows last in a sequence of ids, stamps or
// zxids. After a restore it jumps above all that earlier incarnations gave out,
// including those that the backup never saw.
func (m Moment) Next(last uint64) uint64 {
	return max(last, uint64(m.Incarnation)<<incarnationShift) + 1
}

// IncarnationOf returns the incarnation that gave out a number from Next.
func IncarnationOf(id uint64) uint16 { return uint16(id >> incarnationShift) }

// Dirty is a set of changed records. The zero value is empty.
type Dirty struct{ keys map[Key]struct{} }

// Mark notes that a record was made, changed or deleted.
func (d *Dirty) Mark(table uint8, id uint64) {
	if d.keys == nil {
		d.keys = map[Key]struct{}{}
	}
	d.keys[Key{table, id}] = struct{}{}
}

// Drain implements Machine.Drain, given how to encode a record as it is now.
// encode returns nil for one that no longer exists.
func (d *Dirty) Drain(limit int, put func(Key, []byte), encode func(Key) []byte) (clean bool) {
	for key := range d.keys {
		if limit--; limit < 0 {
			return false
		}
		put(key, encode(key))
		delete(d.keys, key)
	}
	d.keys = nil // a map never shrinks
	return true
}
