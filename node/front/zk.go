package front

import (
	"cmp"
	"context"
	"net/http"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
	"bigc/node/api"
)

// ServeTree adds the calls on the znode tree.
func (s *Server) ServeTree(tree *coordinator.Tree) {
	handleVisit(s, tree, api.ZKList, zkList)
	handleVisit(s, tree, api.ZKWalk, zkWalk)
	handleVisit(s, tree, api.ZKGet, zkGet)
	handleVisit(s, tree, api.ZKGetACL, zkGetACL)
	handleVisit(s, tree, api.ZKSet, zkSet)
	handleVisit(s, tree, api.ZKSetACL, zkSetACL)
	handleVisit(s, tree, api.ZKCreate, zkCreate)
	handleVisit(s, tree, api.ZKDelete, zkDelete)
	handleVisit(s, tree, api.ZKWatch, zkWatch)
	handleVisit(s, tree, api.ZKImport, zkImport)
	s.serveLocks(tree)
	s.serveLogins(tree)
}

// handleVisit serves a call under the ACL rights of the caller's address and credentials.
func handleVisit[Req interface{ Credentials() []string }, Resp any](
	s *Server, tree *coordinator.Tree, e api.Endpoint[Req, Resp], h func(context.Context, coordinator.Visitor, Req) (Resp, error),
) {
	s.HandleStream("POST "+string(e), func(w http.ResponseWriter, r *http.Request, caller trust.Caller) error {
		return answer(w, r, MaxRequest, func(req Req) (none Resp, _ error) {
			v, err := tree.Visit(caller, trust.SocketOf(clientOf(r)).Client.Addr(), req.Credentials()...)
			if err != nil {
				return none, err
			}
			return h(r.Context(), v, req)
		})
	})
}

func zkList(ctx context.Context, v coordinator.Visitor, req api.ZKListRequest) (api.ZKPage, error) {
	page, err := v.List(ctx, req.Path, req.From)
	return api.ZKPage{Names: append([]string{}, page.Names...), Next: page.Next}, err
}

func zkWalk(ctx context.Context, v coordinator.Visitor, req api.ZKWalkRequest) (api.ZKWalkPage, error) {
	walked, err := v.Walk(ctx, coordinator.Walk{Path: req.Path, After: req.After, Whole: req.Whole, Alone: req.Alone})
	page := api.ZKWalkPage{Znodes: make([]api.ZKRecord, len(walked.Znodes)), More: walked.More, Zxid: int64(walked.Zxid)}
	for i, met := range walked.Znodes {
		if page.Znodes[i].Path = met.Path; met.Whole != nil {
			page.Znodes[i] = api.DescribeRecord(met.Path, met.Whole)
		}
		if met.Masked {
			page.Masked = append(page.Masked, met.Path)
		}
		if met.Hidden {
			page.Hidden = append(page.Hidden, met.Path)
		}
	}
	return page, err
}

func zkGet(ctx context.Context, v coordinator.Visitor, req api.ZKTarget) (api.Znode, error) {
	entry, err := v.Get(ctx, req.Path)
	return api.Znode{Path: req.Path, Data: entry.Data, Stat: api.DescribeZnode(entry.Stat)}, err
}

func zkGetACL(ctx context.Context, v coordinator.Visitor, req api.ZKTarget) (api.ZKACL, error) {
	acl, err := v.ACL(ctx, req.Path)
	return api.ZKACL{ACL: api.DescribeACL(acl.Grants), Aversion: acl.Stat.Aversion}, err
}

func zkSet(ctx context.Context, v coordinator.Visitor, req api.ZKSetRequest) (api.ZKWritten, error) {
	return znodeWritten(v.Write(ctx, znode.Op{Verb: znode.SetData, Path: req.Path, Data: req.Data, Version: znodeVersion(req.Version)}))
}

func zkSetACL(ctx context.Context, v coordinator.Visitor, req api.ZKSetACLRequest) (api.ZKWritten, error) {
	return znodeWritten(v.Write(ctx, znode.Op{Verb: znode.SetACL, Path: req.Path, ACL: req.ACL.Grants(), Version: znodeVersion(req.Version)}))
}

func zkCreate(ctx context.Context, v coordinator.Visitor, req api.ZKCreateRequest) (api.ZKWritten, error) {
	op := znode.Op{Verb: znode.Create, Path: req.Path, Data: req.Data, ACL: znode.Open}
	if req.ACL != nil {
		op.ACL = req.ACL.Grants()
	}
	switch {
	case req.Container && (req.Sequential || req.TTLMillis != nil):
		return api.ZKWritten{}, fault.Invalid.Errorf("a container cannot be sequential or have a TTL: leave one of the flags out")
	case req.Container:
		op.Mode = znode.Container
	case req.TTLMillis != nil && req.Sequential:
		op.Mode, op.TTL = znode.SequentialTTL, *req.TTLMillis
	case req.TTLMillis != nil:
		op.Mode, op.TTL = znode.TTL, *req.TTLMillis
	case req.Sequential:
		op.Mode = znode.Sequential
	}
	if req.Parents {
		return znodeWritten(v.CreateAll(ctx, op))
	}
	return znodeWritten(v.Write(ctx, op))
}

func zkDelete(ctx context.Context, v coordinator.Visitor, req api.ZKDeleteRequest) (_ api.None, err error) {
	switch {
	case !req.Recursive:
		_, err = v.Write(ctx, znode.Op{Verb: znode.Delete, Path: req.Path, Version: znodeVersion(req.Version)})
	case req.Version != nil:
		err = fault.Invalid.Errorf("a subtree has no one version: give -r or --if-version, not both")
	default:
		err = v.DeleteAll(ctx, req.Path)
	}
	return api.None{}, err
}

var eventNames = map[znode.EventType]string{
	znode.NodeCreated: "created", znode.NodeDeleted: "deleted", znode.DataChanged: "changed", znode.ChildrenChanged: "children",
}

func zkWatch(ctx context.Context, v coordinator.Visitor, req api.ZKWatchRequest) (api.ZKChanges, error) {
	changes, err := v.Changes(ctx, coordinator.Subscription{Path: req.Path, Recursive: req.Recursive, Once: req.Once, Feed: req.Feed, Next: req.Next})
	events := make([]api.ZKEvent, len(changes.Events))
	for i, e := range changes.Events {
		events[i] = api.ZKEvent{Type: eventNames[e.Type], Path: e.Path, Zxid: int64(e.Zxid)}
	}
	return api.ZKChanges{Feed: changes.Feed, Events: events, Next: changes.Next}, err
}

func zkImport(ctx context.Context, v coordinator.Visitor, req api.ZKImportRequest) (api.None, error) {
	return api.None{}, v.Import(ctx, req.Ops())
}

func znodeVersion(asked *int32) int32 { return *cmp.Or(asked, new(int32(znode.AnyVersion))) }

func znodeWritten(done []znode.Outcome, err error) (api.ZKWritten, error) {
	if err != nil {
		return api.ZKWritten{}, err
	}
	return api.ZKWritten{Path: done[0].Path, Stat: api.DescribeZnode(done[0].Stat)}, nil
}
