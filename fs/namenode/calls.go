package namenode

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/namespace"
)

// The reads. Each sees every write that was acknowledged before it began.
const (
	Stat      group.Read[string, namespace.Info]                 = "fs.stat"
	Open      group.Read[string, namespace.Info]                 = "fs.open"
	OpenAll   group.Read[[]string, []namespace.Outcome]          = "fs.open-all"
	Range     group.Read[namespace.Range, namespace.Info]        = "fs.range"
	List      group.Read[namespace.List, namespace.Page]         = "fs.list"
	Summary   group.Read[string, namespace.Summary]              = "fs.summary"
	Access    group.Read[namespace.Access, struct{}]             = "fs.access"
	GetXAttrs group.Read[namespace.GetXAttrs, []namespace.XAttr] = "fs.get-xattrs"
	// Locate tells a reader that has opened a file where a block lies now.
	Locate group.Read[namespace.BlockID, namespace.Block] = "fs.locate"
	// FirstBlock finds the block that was begun with a file, which spares a commit.
	FirstBlock group.Read[namespace.AddBlock, namespace.Block] = "fs.first-block"
)

// Submit commits an encoded namespace.Command that leaves the NameNode nothing to decide.
// Its answer is the command's, so a caller names the type that it expects.
const Submit = "fs.submit"

// The steps of writing a file that need the NameNode's choice of nodes.
const (
	Create      group.Write[Creation, namespace.Info]              = "fs.create"
	Append      group.Write[Reopening, namespace.Info]             = "fs.append"
	AddBlock    group.Write[Progress, namespace.Block]             = "fs.add-block"
	Complete    group.Write[Progress, struct{}]                    = "fs.complete"
	BeginAll    group.Write[Creations, []namespace.Outcome]        = "fs.begin-all"
	CompleteAll group.Write[[]namespace.Seal, []namespace.Outcome] = "fs.complete-all"
)

// The calls that a writer or a reader makes when something has failed.
const (
	// Reserve describes a block under a new stamp, and AddNodes with more nodes.
	Reserve  group.Query[Widen, namespace.Block] = "fs.reserve"
	AddNodes group.Query[Widen, namespace.Block] = "fs.add-nodes"
	// ReportBad has a replica verified.
	ReportBad group.Query[BadReplica, struct{}] = "fs.report-bad"
)

// The calls about leases.
const (
	// Renew must be called by a holder every RenewEvery, while it has a file open.
	Renew group.Query[string, struct{}] = "fs.renew"
	// Reclaim takes a file from its writer, and Settle recovers one that has been
	// taken. Both answer whether it is closed now.
	Reclaim group.Query[Claim, bool]            = "fs.reclaim"
	Settle  group.Query[namespace.FileID, bool] = "fs.settle"
)

// BadReplica is a reader's complaint.
type BadReplica struct {
	Block namespace.BlockID
	Node  peer.ID
}

type command = namespace.Command

func (n *NameNode) serve() {
	g, ns := n.Group, n.Namespace
	Stat.Serve(g, ns.Stat)
	Open.Serve(g, ns.Open)
	OpenAll.Serve(g, ns.OpenAll)
	Range.Serve(g, ns.Range)
	List.Serve(g, ns.List)
	Summary.Serve(g, ns.Summary)
	Access.Serve(g, ns.Access)
	GetXAttrs.Serve(g, ns.XAttrs)
	FirstBlock.Serve(g, n.firstBlock)
	Locate.Serve(g, func(_ trust.Caller, id namespace.BlockID) (namespace.Block, error) {
		b, ok := ns.Block(id)
		if !ok {
			return b, fault.NotFound.Errorf("the file was deleted or replaced while it was being read")
		}
		return b, nil
	})
	group.Write[[]byte, any](Submit).Serve(g, func(_ context.Context, _ group.Call, cmd []byte) ([]byte, error) { return cmd, nil })
	Create.Serve(g, n.create)
	Append.Serve(g, n.reopen)
	AddBlock.Serve(g, n.addBlock)
	Complete.Serve(g, n.complete)
	BeginAll.Serve(g, n.beginAll)
	CompleteAll.Serve(g, n.completeAll)
	Reserve.Serve(g, n.reserve)
	AddNodes.Serve(g, n.addNodes)
	ReportBad.Serve(g, func(_ context.Context, _ group.Call, bad BadReplica) (struct{}, error) {
		n.suspect(bad.Block, bad.Node)
		return struct{}{}, nil
	})
	Renew.Serve(g, func(_ context.Context, _ group.Call, holder string) (struct{}, error) {
		n.leases.renew(holder)
		return struct{}{}, nil
	})
	Reclaim.Serve(g, n.reclaim)
	Settle.Serve(g, func(ctx context.Context, c group.Call, file namespace.FileID) (bool, error) {
		return n.settle(ctx, c.Reign, file), nil
	})
	SoleReplicas.Serve(g, n.soleReplicas)
	Drainable.Serve(g, n.drainable)
	Purge.Serve(g, n.purge)
	Count.Serve(g, n.count)
}

func encode(c group.Call, cmd command) []byte {
	cmd.Caller = c.Caller
	return state.Encode(cmd)
}
