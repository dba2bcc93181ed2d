package namespace

import (
	"cmp"
	"container/list"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// Once names a call of a Hadoop client, which repeats both parts when it retries,
// perhaps at another node.
type Once struct {
	Client uint64 `cbor:"1,keyasint,omitempty"`
	Call   uint32 `cbor:"2,keyasint,omitempty"`
}

// OnceOf names a call. The user is part of the name, so that none can spoil another's.
// A client's id is no secret, so the hash must be one that cannot be steered.
func OnceOf(user string, client []byte, call int32) *Once {
	sum := sha256.Sum256(append(make(writer, 0, 64).text(user), client...))
	return &Once{binary.BigEndian.Uint64(sum[:]), uint32(call)}
}

// A client is remembered for as long after its last call as HDFS keeps a result. The
// bounds come to about 30 MB, past which the longest idle are forgotten.
const (
	callerLife     = 10 * time.Minute
	maxCallers     = 1 << 16
	maxCallerWords = 1 << 14
	maxCallWords   = 1 << 20
)

// callers remembers which calls have succeeded. A failed one changed nothing, and the
// answer to a successful one can be told from the state, so a call costs one bit.
type callers struct {
	byID  map[uint64]*list.Element
	idle  list.List // of *caller, the longest idle first
	words int
	turn  uint64
}

type caller struct {
	id uint64
	// Turn orders the callers by their last calls, which Seen cannot: clocks step back.
	Turn uint64 `cbor:"1,keyasint,omitempty"`
	Seen int64  `cbor:"2,keyasint,omitempty"`
	// Words rise, and Bits has the 64 calls of each.
	Words []int64  `cbor:"3,keyasint,omitempty"`
	Bits  []uint64 `cbor:"4,keyasint,omitempty"`
}

// locate counts calls on past 2^31, where their ids wrap.
func (c *caller) locate(call uint32) (word int64, bit uint64) {
	n := int64(call)
	if len(c.Words) > 0 {
		newest := c.Words[len(c.Words)-1] << 6
		n = newest + int64(int32((call-uint32(newest))<<1)>>1)
	}
	return n >> 6, 1 << (n & 63)
}

func (cs *callers) done(o Once) (bool, error) {
	e := cs.byID[o.Client]
	if e == nil {
		return false, nil
	}
	c := e.Value.(*caller)
	word, bit := c.locate(o.Call)
	i, found := slices.BinarySearch(c.Words, word)
	if i == 0 && !found && len(c.Words) >= maxCallerWords {
		return false, fault.Conflict.Errorf("call %d is too old to tell whether it was made before: check, and make it anew", o.Call)
	}
	return found && c.Bits[i]&bit != 0, nil
}

func (ns *Namespace) remember(at state.Moment, o Once) {
	cs := &ns.callers
	e := cs.byID[o.Client]
	if e == nil {
		e = cs.add(&caller{id: o.Client})
	}
	c := e.Value.(*caller)
	word, bit := c.locate(o.Call)
	i, found := slices.BinarySearch(c.Words, word)
	if !found {
		c.Words, c.Bits = slices.Insert(c.Words, i, word), slices.Insert(c.Bits, i, 0)
		cs.words++
	}
	if c.Bits[i] |= bit; len(c.Words) > maxCallerWords {
		c.Words, c.Bits = c.Words[1:], c.Bits[1:]
		cs.words--
	}
	cs.turn++
	c.Turn, c.Seen = cs.turn, at.Time.UnixMilli()
	cs.idle.MoveToBack(e)
	ns.dirty.Mark(tableCallers, c.id)
	for {
		idlest := cs.idle.Front().Value.(*caller)
		if len(cs.byID) <= maxCallers && cs.words <= maxCallWords && c.Seen-idlest.Seen <= callerLife.Milliseconds() {
			return
		}
		cs.idle.Remove(cs.idle.Front())
		delete(cs.byID, idlest.id)
		cs.words -= len(idlest.Words)
		ns.dirty.Mark(tableCallers, idlest.id)
	}
}

func (cs *callers) add(c *caller) *list.Element {
	cs.byID[c.id] = cs.idle.PushBack(c)
	cs.words, cs.turn = cs.words+len(c.Words), max(cs.turn, c.Turn)
	return cs.byID[c.id]
}

func (cs *callers) encode(id uint64) []byte {
	if e := cs.byID[id]; e != nil {
		return state.Encode(e.Value)
	}
	return nil
}

func (cs *callers) load(id uint64, value []byte) error {
	c := &caller{id: id}
	if err := state.Decode(value, c); err != nil {
		return err
	}
	if len(c.Words) != len(c.Bits) {
		return fault.Corrupt.Errorf("the record of client %x is malformed", id)
	}
	cs.add(c)
	return nil
}

func (cs *callers) loaded() {
	var all []*list.Element
	for e := cs.idle.Front(); e != nil; e = e.Next() {
		all = append(all, e)
	}
	slices.SortStableFunc(all, func(a, b *list.Element) int { return cmp.Compare(a.Value.(*caller).Turn, b.Value.(*caller).Turn) })
	for _, e := range all {
		cs.idle.MoveToBack(e)
	}
}

// repeat answers a command that has succeeded before.
func (ns *Namespace) repeat(at state.Moment, c *Command) (any, error) {
	switch {
	case c.Move != nil:
		return true, nil
	case c.Trash != nil:
		return "", nil
	case c.Truncate != nil:
		if n, err := ns.find(c.Caller, c.Truncate.Path); err == nil && n.lease() != nil && n.lease().Truncating {
			return n.id, nil
		}
		return FileID(0), nil
	case c.Create != nil:
		return ns.stillOpen(c.Caller, c.Create.Path, c.Create.Holder)
	case c.Append != nil:
		return ns.stillOpen(c.Caller, c.Append.Path, c.Append.Holder)
	case c.AddBlock != nil, c.Restamp != nil:
		return ns.run(at, c) // these know a repeat by themselves
	}
	return struct{}{}, nil
}
