package datanode

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Recovery is an order to end the writing of a block, or to truncate it.
type Recovery struct {
	Fence group.Fence
	// Replica has the block's committed stamp. Older replicas take no part.
	Replica namespace.Replica
	Nodes   []peer.ID
	// NewStamp must be above every stamp that was ever reserved for the block.
	NewStamp namespace.Stamp
	// Length is what the block is known to have. Shorter replicas take no part.
	Length int64
	// Flushed is what the writer says that the block has at least, perhaps unsynced.
	// Less is accepted only if every node answers.
	Flushed int64
	// Truncate cuts the block to exactly Length.
	Truncate bool
}

// Recovered says which nodes now hold a block, synced and under the new stamp.
// It is empty for a block of which no byte was ever acknowledged.
type Recovered struct {
	Length int64
	Nodes  []peer.ID
}

// Recover stops a block's writer, and brings its replicas to one length that keeps
// every acknowledged byte. After an error it can be repeated, with the same stamp or a newer.
func Recover(ctx context.Context, t *peer.Transport, r Recovery) (Recovered, error) {
	states, failures := askAll(ctx, t, fence, r)
	var err error
	if r.Length, r.Nodes, err = r.decide(states, slices.DeleteFunc(failures, func(err error) bool { return err == nil })); err != nil || r.Length == 0 {
		return Recovered{}, err
	}
	done := Recovered{Length: r.Length}
	_, failures = askAll(ctx, t, settle, r)
	for i, node := range r.Nodes {
		if failures[i] == nil {
			done.Nodes = append(done.Nodes, node)
		}
	}
	if len(done.Nodes) == 0 {
		return Recovered{}, fault.Unavailable.Errorf("recover block %d: %v", r.Replica.Block, errors.Join(failures...))
	}
	return done, nil
}

// decide chooses the length, and the nodes that have it. states has nil for a node that
// has no replica or did not answer, and failures says why any did not.
//
// The shortest replica wins, so that many take part, but none that lacks a byte which
// may have been acknowledged. Only a replica that still has its pipeline's count
// knows how many those are. Without one the longest wins, and as it may have lost
// power, one node is not believed while another is silent.
func (r Recovery) decide(states []*blockstore.State, failures []error) (length int64, nodes []peer.ID, _ error) {
	counted := slices.ContainsFunc(states, func(s *blockstore.State) bool { return s != nil && !s.Finished && !s.Stranded })
	least, silence, answered := max(1, r.Length), errors.Join(failures...), len(states)-len(failures)
	if silence != nil {
		least = max(least, r.Flushed)
	}
	for _, s := range states {
		if s != nil && !r.Truncate && (!counted || !s.Stranded) {
			least = max(least, s.Visible)
		}
	}
	length = math.MaxInt64
	for i, s := range states {
		if s != nil && s.Length >= least {
			length, nodes = min(length, s.Length), append(nodes, r.Nodes[i])
		}
	}
	switch {
	case len(nodes) > 0 && r.Truncate:
		return r.Length, nodes, nil
	case len(nodes) > 0 && (counted || silence == nil || answered > 1 || r.Flushed == 0):
		return length, nodes, nil
	case r.Length == 0 && (counted || silence == nil || answered > 0 && r.Flushed == 0):
		return 0, nil, nil
	case silence != nil:
		return 0, nil, fault.Unavailable.Errorf("recover block %d: %v", r.Replica.Block, silence)
	}
	return 0, nil, fault.Unavailable.Errorf("recover block %d: no node has its %d bytes", r.Replica.Block, r.Length)
}

// The two rounds of a recovery.
const (
	fence  peer.Method[Recovery, *blockstore.State] = "datanode.fence"
	settle peer.Method[Recovery, struct{}]          = "datanode.settle"
)

// roundTimeout leaves time to read a stranded block through.
const roundTimeout = 10 * time.Second

func askAll[Resp any](ctx context.Context, t *peer.Transport, m peer.Method[Recovery, Resp], r Recovery) ([]Resp, []error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	answers, failures := make([]Resp, len(r.Nodes)), make([]error, len(r.Nodes))
	var calls sync.WaitGroup
	for i, node := range r.Nodes {
		calls.Go(func() { answers[i], failures[i] = m.Call(ctx, t, node, r) })
	}
	calls.Wait()
	return answers, failures
}

func (d *DataNode) claimFor(ctx context.Context, r Recovery) (*blockstore.Claim, error) {
	if err := d.guard.Admit(r.Fence); err != nil {
		return nil, err
	}
	return d.store.Claim(ctx, namespace.Replica{Block: r.Replica.Block, Stamp: r.NewStamp}, func() {})
}

func (d *DataNode) fence(ctx context.Context, _ peer.ID, r Recovery) (*blockstore.State, error) {
	claim, err := d.claimFor(ctx, r)
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	if err := claim.Fence(); err != nil {
		return nil, err
	}
	reader, err := d.store.Read(r.Replica)
	if err == nil {
		defer reader.Close()
		// A record that was never synced may be torn, and nothing else would tell. Damage
		// in a longer replica is no reason to give up the rest of it.
		if reader.Length <= blockstore.MaxSmall {
			err = reader.Scan(0, reader.Length, func(*transfer.Packet) error { return nil })
		}
	}
	switch {
	case err == nil:
		return &reader.State, nil
	case errors.Is(err, fault.NotFound) && d.store.Failures() > 0:
		return nil, fault.Unavailable.Errorf("the replica may be on a disk that is out of use")
	case errors.Is(err, fault.NotFound) || errors.Is(err, fault.Corrupt):
		return nil, nil
	}
	return nil, err
}

func (d *DataNode) settle(ctx context.Context, _ peer.ID, r Recovery) (none struct{}, _ error) {
	claim, err := d.claimFor(ctx, r)
	if err != nil {
		return none, err
	}
	defer claim.Release()
	return none, claim.Settle(r.Replica.Stamp, r.Length)
}
