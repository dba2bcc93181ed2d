package coordinator

import (
	"context"
	"errors"
	"path"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/znode"
)

var znodeWalk = group.Query[visit[Walk], WalkPage]("znode.walk")

// Walk asks for Path and all under it, parents first, going on after the path After.
type Walk struct {
	Path, After string
	// Whole asks for more than the paths, and Alone for nothing under Path.
	Whole, Alone bool
}

// WalkPage is one moment's view of a part of a walk. The walk is over unless More is set.
type WalkPage struct {
	Znodes []Walked
	More   bool
	Zxid   znode.Zxid
}

// Walked is a znode met on a walk. Nothing is told of a Hidden one, nor of what is under it.
type Walked struct {
	Path   string `cbor:"1,keyasint"`
	Hidden bool   `cbor:"2,keyasint,omitempty"`
	// Whole has what it takes to import the znode elsewhere.
	Whole *znode.Op `cbor:"3,keyasint,omitempty"`
	// Masked says that Whole's ACL lacks its password hashes.
	Masked bool `cbor:"4,keyasint,omitempty"`
}

// Walk returns the next page of a walk.
func (v Visitor) Walk(ctx context.Context, w Walk) (WalkPage, error) {
	return ask(ctx, v, znodeWalk, w)
}

func (t *Tree) serveWalk(ctx context.Context, _ group.Call, req visit[Walk]) (page WalkPage, err error) {
	// Counting this much for each znode bounds how long a page holds the tree still.
	const overhead = 128
	w, who := req.Body, &req.Who
	if w.After != "" && (znode.CheckPath(w.After) != nil || !znode.Within(w.After, w.Path)) {
		return page, fault.Invalid.Errorf("a walk of %s cannot go on after %q", w.Path, w.After)
	}
	err = t.readZnode(ctx, visit[treePlace]{req.Who, treePlace{Path: w.Path}}, func(znode.Entry) {
		at := w.Path
		if w.After != "" {
			at = t.after(who, w.After, w.Path)
		}
		for size := 0; at != "" && size < znodePageSize; at = t.after(who, at, w.Path) {
			e, err := t.znodes.Read(who, at)
			met := Walked{Path: at, Hidden: err != nil}
			if size += len(at) + overhead; w.Whole && !met.Hidden {
				acl, _, _ := t.znodes.ACL(who, at) // reading is right enough
				met.Whole = &znode.Op{Data: e.Data(), ACL: acl, Mode: e.Mode(), TTL: e.TTL(), Past: &znode.Past{Stat: e.Stat(), Sequence: e.Sequence()}}
				admin := e.Allows(who, znode.Admin)
				for _, grant := range acl {
					size += len(grant.ID)
					met.Masked = met.Masked || grant.Scheme == "digest" && !admin
				}
				size += len(e.Data())
			}
			if page.Znodes = append(page.Znodes, met); w.Alone {
				return
			}
		}
		page.More, page.Zxid = at != "", t.znodes.Zxid()
	})
	return page, err
}

// after returns the path that a walk of top meets after at, which may be gone by now.
func (t *Tree) after(who *znode.Identity, at, top string) string {
	for from := ""; ; at, from = znode.Parent(at), path.Base(at)+"\x00" {
		if e, err := t.znodes.Read(who, at); err == nil {
			for name := range e.Children(from) {
				return znode.Join(at, name)
			}
		}
		if at == top {
			return ""
		}
	}
}

// Import applies Import ops, all or none, and makes any missing parents of the first.
func (v Visitor) Import(ctx context.Context, ops []znode.Op) error {
	if err := v.caller.NeedSuper("import znodes"); err != nil || len(ops) == 0 {
		return err
	}
	if first := ops[0]; !first.Past.Counted && znode.CheckPath(first.Path) == nil && znode.Parent(first.Path) != "/" {
		_, err := v.CreateAll(ctx, znode.Op{Verb: znode.Create, Path: znode.Parent(first.Path), ACL: znode.Open})
		if err != nil && !errors.Is(err, fault.Exists) {
			return err
		}
	}
	_, err := v.Write(ctx, ops...)
	return err
}
