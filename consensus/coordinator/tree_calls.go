package coordinator

import (
	"context"
	"errors"
	"net/netip"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// Visitor works on the tree without a session, from any node. Its calls are linearizable.
type Visitor struct {
	tree   *Tree
	caller trust.Caller
	who    znode.Identity
}

// visit is a Visitor's request to the leader.
type visit[T any] struct {
	Who  znode.Identity
	Body T
}

// treePlace is a znode, and where under it to go on from.
type treePlace struct{ Path, From string }

type treeWrite struct {
	Session znode.Tenure
	Ops     []znode.Op
}

var (
	znodeGet     = group.Query[visit[treePlace], TreeEntry]("znode.get")
	znodeACL     = group.Query[visit[treePlace], TreeACL]("znode.acl")
	znodeList    = group.Query[visit[treePlace], TreePage]("znode.list")
	znodeSubtree = group.Query[visit[treePlace], []string]("znode.subtree")
	znodeWrite   = group.Write[visit[treeWrite], znode.Result]("znode.write")
)

// serveVisitors registers the leader's side of every Visitor call.
func (t *Tree) serveVisitors(g *group.Group) {
	znodeGet.Serve(g, t.serveGet)
	znodeACL.Serve(g, t.serveACL)
	znodeList.Serve(g, t.serveList)
	znodeSubtree.Serve(g, t.serveSubtree)
	znodeWrite.Serve(g, decideZnodeWrite)
	znodeWalk.Serve(g, t.serveWalk)
	znodeChanges.Serve(g, (&feeds{tree: t}).serve)
	lockJoin.Serve(g, t.serveJoin)
	lockRenew.Serve(g, t.serveRenew)
	lockLeave.Serve(g, t.serveLeave)
	lockHolder.Serve(g, t.serveHolder)
}

// znodePageSize bounds, in bytes of names, the answer to one call.
const znodePageSize = 256 << 10

// TreeEntry is a znode's content.
type TreeEntry struct {
	Data []byte
	Stat znode.Stat
}

// TreeACL is a znode's ACL.
type TreeACL struct {
	Grants []znode.Grant
	Stat   znode.Stat
}

// TreePage is some of a znode's children, in order.
type TreePage struct {
	Names []string
	// Next, unless empty, is the first name of the next page.
	Next string
}

// Visit returns the tree as a caller at addr sees it, with credentials of the form
// user:password. A superuser passes every ACL.
func (t *Tree) Visit(caller trust.Caller, addr netip.Addr, credentials ...string) (Visitor, error) {
	v := Visitor{t, caller, znode.Identity{Addr: addr}}
	if caller.Super {
		v.who.Rank = znode.Operator
	}
	for _, c := range credentials {
		if v.who.Authenticate("digest", []byte(c)) != nil {
			return v, fault.TooLarge.Errorf("the credentials in BIGC_ZK_AUTH are over the limits: give at most 64, of up to 1 KiB each")
		}
	}
	return v, nil
}

func ask[Req, Resp any](ctx context.Context, v Visitor, q group.Query[visit[Req], Resp], req Req) (Resp, error) {
	return q.Do(ctx, v.tree.group, v.caller, visit[Req]{v.who, req})
}

// Get reads a znode.
func (v Visitor) Get(ctx context.Context, path string) (TreeEntry, error) {
	return ask(ctx, v, znodeGet, treePlace{Path: path})
}

// ACL reads a znode's ACL.
func (v Visitor) ACL(ctx context.Context, path string) (TreeACL, error) {
	return ask(ctx, v, znodeACL, treePlace{Path: path})
}

// List returns a page of a znode's children, from the given name on.
func (v Visitor) List(ctx context.Context, path, from string) (TreePage, error) {
	return ask(ctx, v, znodeList, treePlace{path, from})
}

// Write applies all of ops or none.
func (v Visitor) Write(ctx context.Context, ops ...znode.Op) ([]znode.Outcome, error) {
	return v.writeAs(ctx, znode.Tenure{}, ops)
}

func (v Visitor) writeAs(ctx context.Context, session znode.Tenure, ops []znode.Op) ([]znode.Outcome, error) {
	result, err := znodeWrite.Do(ctx, v.tree.group, v.caller, visit[treeWrite]{v.who, treeWrite{session, ops}})
	if err != nil {
		return nil, err
	}
	if result.Refusal != "" {
		return nil, ops[len(result.Done)].Explain(result.Refusal)
	}
	return result.Done, nil
}

// CreateAll applies a create, first making any missing parents, empty and open.
func (v Visitor) CreateAll(ctx context.Context, op znode.Op) ([]znode.Outcome, error) {
	for todo := []znode.Op{op}; ; {
		next := todo[len(todo)-1]
		done, err := v.Write(ctx, next)
		switch {
		case errors.Is(err, fault.NotFound):
			todo = append(todo, znode.Op{Verb: znode.Create, Path: znode.Parent(next.Path), ACL: znode.Open})
		case len(todo) > 1 && (err == nil || errors.Is(err, fault.Exists)):
			todo = todo[:len(todo)-1]
		default:
			return done, err
		}
	}
}

// DeleteAll deletes a znode and all under it, a page at a time from the leaves up.
func (v Visitor) DeleteAll(ctx context.Context, path string) error {
	if path == "/" || znode.Reserved(path) {
		return fault.Denied.Errorf("cannot delete %s: it belongs to the cluster; name a znode of your own", path)
	}
	for first := true; ; first = false {
		paths, err := ask(ctx, v, znodeSubtree, treePlace{Path: path})
		if !first && errors.Is(err, fault.NotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		ops := make([]znode.Op, len(paths))
		for i, path := range paths {
			ops[i] = znode.Op{Verb: znode.Delete, Path: path, Version: znode.AnyVersion}
		}
		_, err = v.Write(ctx, ops...)
		raced := errors.Is(err, fault.NotFound) || errors.Is(err, fault.NotEmpty)
		if !raced && (err != nil || paths[len(paths)-1] == path) {
			return err
		}
	}
}

func decideZnodeWrite(_ context.Context, _ group.Call, req visit[treeWrite]) ([]byte, error) {
	for _, op := range req.Body.Ops {
		if err := op.Vet(); err != nil {
			return nil, err
		}
	}
	return znode.AppendWrite(nil, req.Body.Session, &req.Who, req.Body.Ops), nil
}

// inspect runs look with the newest state held still. It gives words to look's refusal to read path.
func (t *Tree) inspect(ctx context.Context, path string, look func() error) error {
	if err := znode.CheckPath(path); err != nil {
		return err
	}
	err := t.group.Sync(ctx)
	if err != nil {
		return err
	}
	if t.group.View(func() { err = look() }); err != nil {
		return znode.ExplainRead(path, fault.Of(err))
	}
	return nil
}

func (t *Tree) readZnode(ctx context.Context, req visit[treePlace], read func(znode.Entry)) error {
	return t.inspect(ctx, req.Body.Path, func() error {
		e, err := t.znodes.Read(&req.Who, req.Body.Path)
		if err == nil {
			read(e)
		}
		return err
	})
}

func (t *Tree) serveGet(ctx context.Context, _ group.Call, req visit[treePlace]) (entry TreeEntry, err error) {
	err = t.readZnode(ctx, req, func(e znode.Entry) { entry = TreeEntry{e.Data(), e.Stat()} })
	return entry, err
}

func (t *Tree) serveACL(ctx context.Context, _ group.Call, req visit[treePlace]) (acl TreeACL, err error) {
	err = t.inspect(ctx, req.Body.Path, func() (err error) {
		acl.Grants, acl.Stat, err = t.znodes.ACL(&req.Who, req.Body.Path)
		return err
	})
	return acl, err
}

func (t *Tree) serveList(ctx context.Context, _ group.Call, req visit[treePlace]) (page TreePage, err error) {
	err = t.readZnode(ctx, req, func(e znode.Entry) {
		size := 0
		for name := range e.Children(req.Body.From) {
			if size >= znodePageSize {
				page.Next = name
				return
			}
			page.Names, size = append(page.Names, name), size+len(name)
		}
	})
	return page, err
}

func (t *Tree) serveSubtree(ctx context.Context, _ group.Call, req visit[treePlace]) (paths []string, _ error) {
	var hidden error
	err := t.readZnode(ctx, req, func(znode.Entry) {
		size := 0
		for path, err := range t.znodes.Subtree(&req.Who, req.Body.Path) {
			if err != nil {
				hidden = znode.ExplainRead(path, fault.Of(err))
				return
			}
			if paths, size = append(paths, path), size+len(path); size >= znodePageSize {
				return
			}
		}
	})
	return paths, errors.Join(err, hidden)
}
