package namespace

import (
	"maps"
	"slices"

	"bigc/consensus/peer"
	"bigc/consensus/state"
)

// A condemned replica stays on record until its node confirms the delete. So
// deletes survive a failover, and no new copy is sent where one is pending.
func (ns *Namespace) condemn(node peer.ID, r Replica) {
	ns.addGarbage(node, r)
	ns.dirty.Mark(tableGarbage, uint64(r.Block))
}

func (ns *Namespace) addGarbage(node peer.ID, r Replica) {
	if ns.garbage[node] == nil {
		ns.garbage[node] = map[BlockID]Stamp{}
	}
	ns.garbage[node][r.Block] = max(r.Stamp, ns.garbage[node][r.Block])
}

// Condemned reports whether node has yet to delete a replica of the block.
func (ns *Namespace) Condemned(node peer.ID, id BlockID) bool {
	_, ok := ns.garbage[node][id]
	return ok
}

// Covers reports whether the delete that node has pending, if any, will take this replica.
func (ns *Namespace) Covers(node peer.ID, r Replica) bool {
	stamp, ok := ns.garbage[node][r.Block]
	return ok && r.Stamp <= stamp
}

// Littered returns the nodes that have replicas to delete.
func (ns *Namespace) Littered() []peer.ID { return slices.Sorted(maps.Keys(ns.garbage)) }

// Backlog counts the replicas that node is to delete.
func (ns *Namespace) Backlog(node peer.ID) int { return len(ns.garbage[node]) }

// Garbage returns any limit of the replicas that node is to delete.
func (ns *Namespace) Garbage(node peer.ID, limit int) []Replica {
	var batch []Replica
	for id, stamp := range ns.garbage[node] {
		if len(batch) == limit {
			break
		}
		batch = append(batch, Replica{id, stamp})
	}
	return batch
}

// Discard condemns those of a node's replicas that are stale or belong to no
// file. The rest are left alone, as are unknown replicas from before a restore,
// which may be all that remains of files newer than the backup.
type Discard struct {
	Node     peer.ID   `cbor:"1,keyasint,omitempty"`
	Replicas []Replica `cbor:"2,keyasint,omitempty"`
	// Foreign is an operator's order to condemn those from before a restore too.
	Foreign bool `cbor:"3,keyasint,omitempty"`
}

func (ns *Namespace) discard(at state.Moment, op Discard) {
	for _, r := range op.Replicas {
		b, known := ns.Block(r.Block)
		stale := known && b.Sealed() && r.Stamp < b.Stamp && !b.Lists(op.Node)
		orphan := !known && uint64(r.Block) <= ns.last && state.IncarnationOf(uint64(r.Block)) == at.Incarnation
		if stale || orphan || (op.Foreign && ns.Foreign(at.Incarnation, r)) {
			ns.condemn(op.Node, r)
		}
	}
}

// Deleted records that a node's condemned replicas are gone, or have been spared.
// Either way no order to delete them is still on its way.
type Deleted struct {
	Node     peer.ID   `cbor:"1,keyasint,omitempty"`
	Replicas []Replica `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) deleted(op Deleted) {
	pending := ns.garbage[op.Node]
	for _, r := range op.Replicas {
		if stamp, ok := pending[r.Block]; ok && stamp <= r.Stamp {
			delete(pending, r.Block)
			ns.dirty.Mark(tableGarbage, uint64(r.Block))
		}
	}
	if len(pending) == 0 {
		delete(ns.garbage, op.Node)
	}
}
