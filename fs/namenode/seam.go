package namenode

import (
	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// More calls.
const (
	Range      group.Query[namespace.Range, namespace.Info]        = "fs.range"
	Summary    group.Query[string, namespace.Summary]              = "fs.summary"
	Access     group.Query[namespace.Access, struct{}]             = "fs.access"
	GetXAttrs  group.Query[namespace.GetXAttrs, []namespace.XAttr] = "fs.get-xattrs"
	ListXAttrs group.Query[string, []string]                       = "fs.list-xattrs"
	RenewLease group.Query[string, struct{}]                       = "fs.renew-lease"
	Recover    group.Query[string, bool]                           = "fs.recover"
	Reserve    group.Query[Widen, namespace.Block]                 = "fs.reserve"
	AddNodes   group.Query[Widen, namespace.Block]                 = "fs.add-nodes"
	ReportBad  group.Query[BadReplica, struct{}]                   = "fs.report-bad"
	BeginAll   group.Write[Batch, []Begun]                         = "fs.begin-all"
	FinishAll  group.Write[[]namespace.Seal, []*fault.Error]       = "fs.finish-all"
)

// Widen asks for more nodes for the pipeline of a block that is being written.
type Widen struct {
	Block  namespace.BlockID
	Holder string
	// Have are the nodes left in the pipeline.
	Have, Failed []peer.ID
	Count        int
}

// BadReplica is a reader's complaint.
type BadReplica struct {
	Block namespace.BlockID
	Node  peer.ID
}

// Batch begins many files.
type Batch struct {
	Files []namespace.Create
	Avoid []peer.ID
}

// Begun is the outcome for one file of a batch.
type Begun struct {
	Info namespace.Info
	Err  *fault.Error
}
