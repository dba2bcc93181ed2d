package namenode

import (
	"context"
	"slices"
	"sync"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// stamps are those that one reign has reserved and not yet given out.
type stamps struct {
	mu        sync.Mutex
	reign     *group.Reign
	next, end namespace.Stamp
}

// draw returns a stamp above all that this or any earlier leader has given out.
func (s *stamps) draw(ctx context.Context, r *group.Reign) (namespace.Stamp, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reign != r || s.next == s.end {
		first, err := r.Commit(ctx, state.Encode(command{Reserve: &namespace.Reserve{}}))
		if err != nil {
			return 0, err
		}
		s.reign, s.next = r, first.(namespace.Stamp)
		s.end = s.next + namespace.ReservedStamps
	}
	s.next++
	return s.next - 1, nil
}

// Widen names a block that is being written, and may ask for more nodes for it.
type Widen struct {
	Block  namespace.BlockID
	Holder string
	// Have are the nodes left in the pipeline.
	Have, Failed []peer.ID
	Count        int
}

// reserve checks the lease last, so that the stamp of any recovery is drawn later.
func (n *NameNode) reserve(ctx context.Context, c group.Call, req Widen) (b namespace.Block, _ error) {
	stamp, err := n.stamps.draw(ctx, c.Reign)
	if err == nil {
		n.Group.View(func() { b, err = n.Namespace.OpenBlock(c.Caller, req.Holder, req.Block) })
	}
	b.Stamp = stamp
	return b, err
}

func (n *NameNode) addNodes(_ context.Context, c group.Call, req Widen) (b namespace.Block, err error) {
	except := req.Failed
	n.Group.View(func() {
		b, err = n.Namespace.OpenBlock(c.Caller, req.Holder, req.Block)
		for _, node := range n.Namespace.Littered() {
			if n.Namespace.Condemned(node, req.Block) {
				except = append(except, node)
			}
		}
	})
	more := placement.Request{Add: min(req.Count, b.Replication), Have: req.Have, Except: slices.Concat(except, b.Corrupt)}
	b.Nodes = slices.Concat(req.Have, n.cluster().Choose(more, newRandom()))
	return b, err
}
