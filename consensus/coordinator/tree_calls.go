package coordinator

import (
	"context"
	"errors"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// These calls work on the tree without a session, from any node, and are
// linearizable. A superuser passes every ACL; anyone else has the world's rights.
var (
	znodeGet     = group.Query[string, TreeEntry]("znode.get")
	znodeList    = group.Query[znodeListRequest, TreePage]("znode.list")
	znodeSubtree = group.Query[string, []string]("znode.subtree")
	znodeWrite   = group.Write[[]znode.Op, znode.Result]("znode.write")
)

// znodePageSize bounds, in bytes of names, the answer to one call.
const znodePageSize = 256 << 10

// TreeEntry is a znode's content.
type TreeEntry struct {
	Data []byte
	Stat znode.Stat
}

// TreePage is some of a znode's children, in order.
type TreePage struct {
	Names []string
	// Next, unless empty, is the first name of the next page.
	Next string
}

type znodeListRequest struct{ Path, From string }

// Get reads a znode.
func (t *Tree) Get(ctx context.Context, caller trust.Caller, path string) (TreeEntry, error) {
	return znodeGet.Do(ctx, t.group, caller, path)
}

// List returns a page of a znode's children, from the given name on.
func (t *Tree) List(ctx context.Context, caller trust.Caller, path, from string) (TreePage, error) {
	return znodeList.Do(ctx, t.group, caller, znodeListRequest{path, from})
}

// Write applies all of ops or none.
func (t *Tree) Write(ctx context.Context, caller trust.Caller, ops ...znode.Op) ([]znode.Outcome, error) {
	result, err := znodeWrite.Do(ctx, t.group, caller, ops)
	if err != nil {
		return nil, err
	}
	if result.Refusal != "" {
		return nil, ops[len(result.Done)].Explain(result.Refusal)
	}
	return result.Done, nil
}

// CreateAll applies a create, first making any missing parents, empty and open.
func (t *Tree) CreateAll(ctx context.Context, caller trust.Caller, op znode.Op) ([]znode.Outcome, error) {
	for todo := []znode.Op{op}; ; {
		next := todo[len(todo)-1]
		done, err := t.Write(ctx, caller, next)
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
func (t *Tree) DeleteAll(ctx context.Context, caller trust.Caller, path string) error {
	if path == "/" || znode.Reserved(path) {
		return fault.Denied.Errorf("cannot delete %s: it belongs to the cluster; name a znode of your own", path)
	}
	for first := true; ; first = false {
		paths, err := znodeSubtree.Do(ctx, t.group, caller, path)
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
		_, err = t.Write(ctx, caller, ops...)
		raced := errors.Is(err, fault.NotFound) || errors.Is(err, fault.NotEmpty)
		if !raced && (err != nil || paths[len(paths)-1] == path) {
			return err
		}
	}
}

func znodeIdentity(caller trust.Caller) *znode.Identity {
	if caller.Super {
		return &znode.Identity{Rank: znode.Operator}
	}
	return &znode.Identity{}
}

func decideZnodeWrite(_ context.Context, c group.Call, ops []znode.Op) ([]byte, error) {
	for _, op := range ops {
		if err := op.Vet(); err != nil {
			return nil, err
		}
	}
	return znode.AppendWrite(nil, znode.Tenure{}, znodeIdentity(c.Caller), ops), nil
}

// readZnode shows read the newest state of the znode at path.
func (t *Tree) readZnode(ctx context.Context, c group.Call, path string, read func(znode.Entry)) error {
	if err := znode.CheckPath(path); err != nil {
		return err
	}
	err := t.group.Sync(ctx)
	if err != nil {
		return err
	}
	t.group.View(func() {
		var e znode.Entry
		if e, err = t.znodes.Read(znodeIdentity(c.Caller), path); err != nil {
			err = znode.ExplainRead(path, fault.Of(err))
			return
		}
		read(e)
	})
	return err
}

func (t *Tree) serveGet(ctx context.Context, c group.Call, path string) (entry TreeEntry, err error) {
	err = t.readZnode(ctx, c, path, func(e znode.Entry) { entry = TreeEntry{e.Data(), e.Stat()} })
	return entry, err
}

func (t *Tree) serveList(ctx context.Context, c group.Call, req znodeListRequest) (page TreePage, err error) {
	err = t.readZnode(ctx, c, req.Path, func(e znode.Entry) {
		size := 0
		for name := range e.Children(req.From) {
			if size >= znodePageSize {
				page.Next = name
				return
			}
			page.Names, size = append(page.Names, name), size+len(name)
		}
	})
	return page, err
}

func (t *Tree) serveSubtree(ctx context.Context, c group.Call, top string) (paths []string, _ error) {
	var hidden error
	err := t.readZnode(ctx, c, top, func(znode.Entry) {
		size := 0
		for path, err := range t.znodes.Subtree(znodeIdentity(c.Caller), top) {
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
