package namenode

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/namespace"
)

// The reads. Each sees every write that was acknowledged before it began.
const (
	Stat group.Query[string, namespace.Info]         = "fs.stat"
	Open group.Query[string, namespace.Info]         = "fs.open"
	List group.Query[namespace.List, namespace.Page] = "fs.list"
	// Locate tells a reader that has opened a file where a block lies now.
	Locate group.Query[namespace.BlockID, namespace.Block] = "fs.locate"
)

// The changes to the tree.
const (
	Mkdir  group.Write[namespace.Mkdir, struct{}]  = "fs.mkdir"
	Rename group.Write[namespace.Rename, struct{}] = "fs.rename"
	Delete group.Write[namespace.Delete, struct{}] = "fs.delete"
	Chmod  group.Write[namespace.Chmod, struct{}]  = "fs.chmod"
	Chown  group.Write[namespace.Chown, struct{}]  = "fs.chown"
)

// The steps of writing a file.
const (
	Create   group.Write[namespace.Create, namespace.Info]   = "fs.create"
	AddBlock group.Write[Progress, namespace.Block]          = "fs.add-block"
	Restamp  group.Write[namespace.Restamp, namespace.Block] = "fs.restamp"
	Complete group.Write[Progress, struct{}]                 = "fs.complete"
	Abandon  group.Write[namespace.Abandon, struct{}]        = "fs.abandon"
	// Renew must be called every RenewEvery until the file is complete.
	Renew group.Query[namespace.FileID, struct{}] = "fs.renew"
)

type command = namespace.Command

func (n *NameNode) serve() {
	serveRead(n.Group, Stat, n.Namespace.Stat)
	serveRead(n.Group, Open, n.Namespace.Open)
	serveRead(n.Group, List, n.Namespace.List)
	serveRead(n.Group, Locate, func(_ trust.Caller, id namespace.BlockID) (namespace.Block, error) {
		b, ok := n.Namespace.Block(id)
		if !ok {
			return b, fault.NotFound.Errorf("the file was deleted or replaced while it was being read")
		}
		return b, nil
	})
	serveWrite(n.Group, Mkdir, func(op *namespace.Mkdir) command { return command{Mkdir: op} })
	serveWrite(n.Group, Rename, func(op *namespace.Rename) command { return command{Rename: op} })
	serveWrite(n.Group, Delete, func(op *namespace.Delete) command { return command{Delete: op} })
	serveWrite(n.Group, Chmod, func(op *namespace.Chmod) command { return command{Chmod: op} })
	serveWrite(n.Group, Chown, func(op *namespace.Chown) command { return command{Chown: op} })
	serveWrite(n.Group, Create, func(op *namespace.Create) command { return command{Create: op} })
	serveWrite(n.Group, Restamp, func(op *namespace.Restamp) command { return command{Restamp: op} })
	serveWrite(n.Group, Abandon, func(op *namespace.Abandon) command { return command{Abandon: op} })
	SoleReplicas.Serve(n.Group, n.soleReplicas)
	Drainable.Serve(n.Group, n.drainable)
	Purge.Serve(n.Group, n.purge)
	Count.Serve(n.Group, n.count)
	AddBlock.Serve(n.Group, n.addBlock)
	Complete.Serve(n.Group, n.complete)
	Renew.Serve(n.Group, func(_ context.Context, _ group.Call, id namespace.FileID) (struct{}, error) {
		n.leases.renew(id)
		return struct{}{}, nil
	})
}

func serveRead[Req, Resp any](g *group.Group, q group.Query[Req, Resp], read func(trust.Caller, Req) (Resp, error)) {
	q.Serve(g, func(ctx context.Context, c group.Call, req Req) (resp Resp, err error) {
		if err = g.Sync(ctx); err == nil {
			g.View(func() { resp, err = read(c.Caller, req) })
		}
		return resp, err
	})
}

// serveWrite serves a write that leaves the NameNode nothing to decide.
func serveWrite[Op, Resp any](g *group.Group, w group.Write[Op, Resp], wrap func(*Op) command) {
	w.Serve(g, func(_ context.Context, c group.Call, op Op) ([]byte, error) {
		return encode(c, wrap(&op)), nil
	})
}

func encode(c group.Call, cmd command) []byte {
	cmd.Caller = c.Caller
	return state.Encode(cmd)
}
