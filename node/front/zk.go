package front

import (
	"context"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
	"bigc/node/api"
)

// ServeTree adds the calls on the znode tree.
func (s *Server) ServeTree(tree *coordinator.Tree) {
	Handle(s, api.ZKList, func(ctx context.Context, caller trust.Caller, req api.ZKListRequest) (api.ZKPage, error) {
		page, err := tree.List(ctx, caller, req.Path, req.From)
		return api.ZKPage{Names: append([]string{}, page.Names...), Next: page.Next}, err
	})
	Handle(s, api.ZKGet, func(ctx context.Context, caller trust.Caller, req api.ZKGetRequest) (api.Znode, error) {
		entry, err := tree.Get(ctx, caller, req.Path)
		return api.Znode{Path: req.Path, Data: entry.Data, Stat: describeZnode(entry.Stat)}, err
	})
	Handle(s, api.ZKSet, func(ctx context.Context, caller trust.Caller, req api.ZKSetRequest) (api.ZKWritten, error) {
		op := znode.Op{Verb: znode.SetData, Path: req.Path, Data: req.Data, Version: znodeVersion(req.Version)}
		return znodeWritten(tree.Write(ctx, caller, op))
	})
	Handle(s, api.ZKCreate, func(ctx context.Context, caller trust.Caller, req api.ZKCreateRequest) (api.ZKWritten, error) {
		op := znode.Op{Verb: znode.Create, Path: req.Path, Data: req.Data, ACL: znode.Open}
		if req.Sequential {
			op.Mode = znode.Sequential
		}
		if req.Parents {
			return znodeWritten(tree.CreateAll(ctx, caller, op))
		}
		return znodeWritten(tree.Write(ctx, caller, op))
	})
	Handle(s, api.ZKDelete, func(ctx context.Context, caller trust.Caller, req api.ZKDeleteRequest) (_ api.None, err error) {
		switch {
		case !req.Recursive:
			_, err = tree.Write(ctx, caller, znode.Op{Verb: znode.Delete, Path: req.Path, Version: znodeVersion(req.Version)})
		case req.Version != nil:
			err = fault.Invalid.Errorf("a subtree has no one version: give -r or --if-version, not both")
		default:
			err = tree.DeleteAll(ctx, caller, req.Path)
		}
		return api.None{}, err
	})
}

func znodeVersion(asked *int32) int32 {
	if asked == nil {
		return znode.AnyVersion
	}
	return *asked
}

func znodeWritten(done []znode.Outcome, err error) (api.ZKWritten, error) {
	if err != nil {
		return api.ZKWritten{}, err
	}
	return api.ZKWritten{Path: done[0].Path, Stat: describeZnode(done[0].Stat)}, nil
}

func describeZnode(s znode.Stat) api.ZnodeStat {
	return api.ZnodeStat{
		Czxid: int64(s.Czxid), Mzxid: int64(s.Mzxid), Pzxid: int64(s.Pzxid),
		Ctime: time.UnixMilli(s.Ctime).UTC(), Mtime: time.UnixMilli(s.Mtime).UTC(),
		Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion,
		EphemeralOwner: uint64(s.EphemeralOwner), DataLength: s.DataLength, NumChildren: s.NumChildren,
	}
}
