package group

import (
	"github.com/fxamacker/cbor/v2"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// ledgerTable holds the group's own records: an account per node, and the head.
const ledgerTable = 0

// ledger is the replicated memory of what each node has had applied. Raft alone
// may lose a forwarded proposal, or apply it twice.
type ledger struct {
	accounts map[peer.ID]*account
	dirty    state.Dirty
}

type account struct {
	// The last batch applied. The next must follow it directly: letting one pass
	// after a lost one would reorder a client's writes.
	BatchBoot uint64 `cbor:"1,keyasint,omitempty"`
	BatchSeq  uint64 `cbor:"2,keyasint,omitempty"`
	// The outcomes of the writes that the node may still retry.
	WriteBoot uint64             `cbor:"3,keyasint,omitempty"`
	Floor     uint64             `cbor:"4,keyasint,omitempty"`
	Outcomes  map[uint64]outcome `cbor:"5,keyasint,omitempty"`
}

// outcome is a result in the form that is stored and sent.
type outcome struct {
	Body cbor.RawMessage `cbor:"1,keyasint,omitempty"`
	Err  *fault.Error    `cbor:"2,keyasint,omitempty"`
}

func outcomeOf(result any, err error) outcome {
	if err != nil {
		return outcome{Err: fault.Flatten(err)}
	}
	return outcome{Body: state.Encode(result)}
}

func (l *ledger) reset() { *l = ledger{accounts: map[peer.ID]*account{}} }

func (l *ledger) edit(id peer.ID) *account {
	a := l.accounts[id]
	if a == nil {
		a = &account{}
		l.accounts[id] = a
	}
	l.dirty.Mark(ledgerTable, uint64(id))
	return a
}

// admit reports whether s is its proposer's next batch, and notes it if so.
func (l *ledger) admit(s stamp) bool {
	a := l.edit(s.Origin)
	if (s.Boot == a.BatchBoot && s.Seq == a.BatchSeq+1) || (s.Boot > a.BatchBoot && s.Seq == 1) {
		a.BatchBoot, a.BatchSeq = s.Boot, s.Seq
		return true
	}
	return false
}

// lastBatch returns the sequence of the last batch applied for one boot of a node.
func (l *ledger) lastBatch(id peer.ID, boot uint64) uint64 {
	if a := l.accounts[id]; a != nil && a.BatchBoot == boot {
		return a.BatchSeq
	}
	return 0
}

// prior returns the answer to a write that must not be applied (again).
func (l *ledger) prior(s stamp) (outcome, bool) {
	a := l.accounts[s.Origin]
	switch {
	case a == nil || s.Boot > a.WriteBoot:
		return outcome{}, false
	case s.Boot < a.WriteBoot || s.Seq < a.Floor:
		return outcomeOf(nil, fault.Conflict.Errorf("node %s has given up on this write", s.Origin)), true
	}
	o, ok := a.Outcomes[s.Seq]
	return o, ok
}

// record keeps a write's outcome, and forgets those that its origin is done with.
func (l *ledger) record(s stamp, o outcome) {
	a := l.edit(s.Origin)
	if s.Boot > a.WriteBoot || a.Outcomes == nil {
		a.WriteBoot, a.Floor, a.Outcomes = s.Boot, s.Floor, map[uint64]outcome{}
	}
	for ; a.Floor < s.Floor && len(a.Outcomes) > 0; a.Floor++ {
		delete(a.Outcomes, a.Floor)
	}
	a.Floor = max(a.Floor, s.Floor)
	a.Outcomes[s.Seq] = o
}

func (l *ledger) drain(put func(state.Key, []byte)) {
	l.dirty.Drain(len(l.accounts), put, func(key state.Key) []byte { return state.Encode(l.accounts[peer.ID(key.ID)]) })
}

func (l *ledger) load(key state.Key, value []byte) error {
	a := &account{}
	l.accounts[peer.ID(key.ID)] = a
	return state.Decode(value, a)
}
