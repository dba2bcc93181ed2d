package namespace

// Mend is the outcome of a batch of repairs. Each item stands alone, and one that
// the block has moved on from is skipped.
type Mend struct {
	Observe []Observe `cbor:"1,keyasint,omitempty"`
	Trim    []Trim    `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) mend(op Mend) {
	for _, o := range op.Observe {
		_ = ns.observe(o)
	}
	for _, t := range op.Trim {
		_ = ns.trim(t)
	}
}

// changes is a ring of the last blocks to be sealed or given another replication.
// It is a hint for the NameNode, and no part of the replicated state.
type changes struct {
	ring  []BlockID
	count uint64
}

const changesKept = 1 << 16

func (c *changes) note(id BlockID) {
	if len(c.ring) < changesKept {
		c.ring = append(c.ring, id)
	} else {
		c.ring[c.count%changesKept] = id
	}
	c.count++
}

// Changes returns the blocks that may need repair since the call that returned since.
// It is not complete, and returns none, if there were too many to remember.
func (ns *Namespace) Changes(since uint64) (ids []BlockID, next uint64, complete bool) {
	c := &ns.changes
	if since > c.count || c.count-since > changesKept {
		return nil, c.count, false
	}
	for ; since < c.count; since++ {
		ids = append(ids, c.ring[since%changesKept])
	}
	return ids, c.count, true
}
