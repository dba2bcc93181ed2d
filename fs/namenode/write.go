package namenode

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/namespace"
)

// Creation asks for a new file.
type Creation struct {
	File  namespace.Create `cbor:"1,keyasint"`
	Avoid []peer.ID        `cbor:"2,keyasint,omitempty"`
	Once  *namespace.Once  `cbor:"3,keyasint,omitempty"`
	Near  *peer.ID         `cbor:"4,keyasint,omitempty"` // as in Progress
}

// create begins the first block too, if it can. If not, addBlock will say why.
func (n *NameNode) create(_ context.Context, c group.Call, req Creation) ([]byte, error) {
	op := &req.File
	if op.Pipeline = nil; !op.Empty {
		op.Pipeline, _ = n.choosePipeline(c.From, replicationOf(*op), Progress{Avoid: req.Avoid, Near: req.Near})
	}
	n.leases.renew(op.Holder)
	return encode(c, command{Create: op, Once: req.Once}), nil
}

func replicationOf(op namespace.Create) int {
	return cmp.Or(op.Replication, namespace.DefaultReplication)
}

// Creations asks for many new files.
type Creations struct {
	Files []namespace.Create
	Avoid []peer.ID
}

// Begun is the outcome for one of them.
type Begun = namespace.Outcome

// beginAll gives files of one replication the same pipeline, so that they can travel together.
func (n *NameNode) beginAll(ctx context.Context, c group.Call, req Creations) (_ []byte, err error) {
	if err := namespace.CheckBatch(len(req.Files)); err != nil {
		return nil, err
	}
	pipelines := map[int][]peer.ID{}
	for i := range req.Files {
		op := &req.Files[i]
		n.leases.renew(op.Holder)
		replication := replicationOf(*op)
		if op.Pipeline = nil; op.Empty || replication < 1 {
			continue
		}
		if pipelines[replication] == nil {
			if pipelines[replication], err = n.awaitPipeline(ctx, c.From, replication, Progress{Avoid: req.Avoid}); err != nil {
				return nil, err
			}
		}
		op.Pipeline = pipelines[replication]
	}
	return encode(c, command{Batch: &namespace.Batch{Create: req.Files}}), nil
}

// Reopening asks to append to a file.
type Reopening struct {
	File namespace.Append
	Once *namespace.Once
}

// reopen leaves the last block's nodes that are down out of its pipeline. If too few
// would be left, the writer goes on in a new block.
func (n *NameNode) reopen(_ context.Context, c group.Call, req Reopening) ([]byte, error) {
	op := &req.File
	var last namespace.Block
	n.Group.View(func() { last = n.Namespace.Appendable(c.Caller, *op) })
	op.Down = n.down(last)
	if up := len(last.Nodes) - len(op.Down); up > 0 && up < n.minimum(last.Replication) {
		op.NewBlock = true
	}
	n.leases.renew(op.Holder)
	return encode(c, command{Append: op, Once: req.Once}), nil
}

// down returns those of a block's nodes that are not up.
func (n *NameNode) down(b namespace.Block) (nodes []peer.ID) {
	for _, id := range b.Nodes {
		if node, _ := n.book.Node(id); !node.Alive {
			nodes = append(nodes, id)
		}
	}
	return nodes
}

// firstBlock withholds a block that has a node down, for addBlock to replace. A writer may
// ask long after it made the file, and not every client can go round a dead node.
func (n *NameNode) firstBlock(who trust.Caller, op namespace.AddBlock) (namespace.Block, error) {
	b, err := n.Namespace.Begun(who, op)
	if n.down(b) != nil {
		return namespace.Block{}, err
	}
	return b, err
}

// Progress is a writer's account of its file so far.
type Progress struct {
	Last namespace.Seal `cbor:"1,keyasint"`
	// Failed nodes have just refused this block, and must not be offered again.
	Failed []peer.ID `cbor:"2,keyasint,omitempty"`
	// Avoid are nodes that failed earlier, to be used only for want of others.
	Avoid []peer.ID `cbor:"3,keyasint,omitempty"`
	// Near is the writer's node, or 0 if it is on none. Without it the front door is the writer.
	Near *peer.ID `cbor:"4,keyasint,omitempty"`
}

func (n *NameNode) addBlock(ctx context.Context, c group.Call, p Progress) (_ []byte, err error) {
	var replication int
	add := namespace.AddBlock{Previous: p.Last, Failed: p.Failed}
	n.Group.View(func() {
		if replication, err = n.Namespace.Replication(c.Caller, p.Last); p.Last.Block == 0 {
			if first, _ := n.Namespace.Begun(c.Caller, add); n.down(first) != nil {
				add.Outdated = first.ID
			}
		}
	})
	if err != nil {
		return nil, err
	}
	add.Pipeline, err = n.awaitPipeline(ctx, c.From, replication, p)
	return encode(c, command{AddBlock: &add}), err
}

func (n *NameNode) awaitPipeline(ctx context.Context, writer peer.ID, replication int, p Progress) (pipeline []peer.ID, err error) {
	ctx, cancel := context.WithTimeout(ctx, gossipLag)
	defer cancel()
	n.book.Await(ctx, func() bool {
		pipeline, err = n.choosePipeline(writer, replication, p)
		return !errors.Is(err, fault.Unavailable) || !slices.ContainsFunc(n.book.Nodes(), func(node peer.Node) bool { return !node.Alive })
	})
	return pipeline, err
}

func (n *NameNode) complete(ctx context.Context, c group.Call, p Progress) ([]byte, error) {
	op, err := n.completion(ctx, c, p)
	return encode(c, command{Complete: &op}), err
}

func (n *NameNode) completeAll(ctx context.Context, c group.Call, files []namespace.Seal) (_ []byte, err error) {
	if err := namespace.CheckBatch(len(files)); err != nil {
		return nil, err
	}
	batch := namespace.Batch{Complete: make([]namespace.Complete, len(files))}
	for i, last := range files {
		if batch.Complete[i], err = n.completion(ctx, c, Progress{Last: last}); err != nil {
			return nil, err
		}
	}
	return encode(c, command{Batch: &batch}), nil
}

// completion first brings blocks whose pipeline shrank too far back to the minimum.
// Whether that worked, and every other verdict, is left to the namespace, which
// also knows a repeated call for what it is.
func (n *NameNode) completion(ctx context.Context, c group.Call, p Progress) (namespace.Complete, error) {
	op := namespace.Complete{Last: p.Last}
	var short []namespace.BlockID
	n.Group.View(func() {
		replication, _ := n.Namespace.Replication(c.Caller, p.Last)
		op.Minimum = n.minimum(replication)
		short = n.Namespace.Short(c.Caller, p.Last, op.Minimum)
	})
	if len(short) > 0 {
		if _, err := c.Reign.Commit(ctx, encode(c, command{Seal: &p.Last})); err != nil {
			return op, err
		}
	}
	for _, id := range short {
		if !n.topUp(ctx, c.Reign, id, slices.Concat(p.Failed, p.Avoid), op.Minimum) {
			break
		}
	}
	return op, nil
}
