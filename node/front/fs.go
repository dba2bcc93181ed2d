package front

import (
	"context"
	"path"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	files "bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/fs/placement"
	"bigc/node/api"
)

type fileDoor struct {
	client *files.Client
	book   *peer.Book
}

// ServeFiles adds the file system's calls.
func (s *Server) ServeFiles(c *files.Client) {
	d := fileDoor{c, s.coordinator.Transport.Book()}
	s.files = c
	Handle(s, api.FSPurge, func(ctx context.Context, caller trust.Caller, destroy bool) (int, error) {
		return c.As(caller).Purge(ctx, destroy)
	})
	handleFiles(s, api.FSStat, stat)
	Handle(s, api.FSList, d.list)
	handleChange(s, api.FSMkdir, func(ctx context.Context, fs *files.FS, req api.FSMkdirRequest) error {
		return fs.MakeDir(ctx, namespace.Mkdir{Path: req.Path, Exclusive: !req.ExistOK, Mode: (*namespace.Mode)(req.Mode)})
	})
	handleChange(s, api.FSRename, func(ctx context.Context, fs *files.FS, req api.FSRenameRequest) error {
		return fs.RenameWith(ctx, namespace.Rename{From: req.From, To: req.To, Overwrite: req.Overwrite})
	})
	handleFiles(s, api.FSDelete, remove)
	handleChange(s, api.FSEmptyTrash, func(ctx context.Context, fs *files.FS, _ api.None) error { return fs.EmptyTrash(ctx) })
	handleChange(s, api.FSTruncate, truncate)
	d.serveAttributes(s)
	serveContents(s)
}

// handleFiles serves a call with the caller's view of the file system.
func handleFiles[Req, Resp any](s *Server, e api.Endpoint[Req, Resp], h func(context.Context, *files.FS, Req) (Resp, error)) {
	Handle(s, e, func(ctx context.Context, caller trust.Caller, req Req) (Resp, error) {
		return h(ctx, s.files.As(caller), req)
	})
}

func handleChange[Req any](s *Server, e api.Endpoint[Req, api.None], h func(context.Context, *files.FS, Req) error) {
	handleFiles(s, e, func(ctx context.Context, fs *files.FS, req Req) (api.None, error) { return api.None{}, h(ctx, fs, req) })
}

func remove(ctx context.Context, fs *files.FS, req api.FSDeleteRequest) (now api.FSPath, err error) {
	switch {
	case !req.SkipTrash:
		now.Path, err = fs.Trash(ctx, req.Path, req.Recursive)
	case req.Recursive:
		err = fs.DeleteAll(ctx, req.Path)
	default:
		err = fs.Delete(ctx, req.Path)
	}
	return now, err
}

func truncate(ctx context.Context, fs *files.FS, req api.FSTruncateRequest) error {
	done, err := fs.Truncate(ctx, req.Path, req.Size)
	if err == nil && !done {
		return fault.Recovering.Errorf("%s: it will be cut once the nodes of its last block answer: see `bigc status`", req.Path)
	}
	return err
}

func stat(ctx context.Context, fs *files.FS, req api.FSPath) (api.FileInfo, error) {
	info, err := fs.Stat(ctx, req.Path)
	if info.Open { // its DataNodes know of more than the NameNode does, and tell a reader
		if file, err := fs.Open(ctx, req.Path); err == nil {
			info.Size = file.Size()
		}
	}
	return fileInfo(fs.Abs(req.Path), info), err
}

func (d fileDoor) list(ctx context.Context, caller trust.Caller, req api.FSListRequest) (api.FilePage, error) {
	fs := d.client.As(caller)
	page, err := fs.ListPage(ctx, namespace.List(req))
	out := api.FilePage{Entries: []api.FileInfo{}, More: page.More}
	for _, e := range page.Entries {
		info := fileInfo(path.Join(page.Dir, e.Name), e)
		if req.Blocks {
			info.Blocks = d.blocks(e.Blocks)
		}
		out.Entries = append(out.Entries, info)
	}
	return out, err
}

func fileInfo(path string, i files.Info) api.FileInfo {
	return api.FileInfo{
		Path: path, Dir: i.Dir, Size: i.Size, BlockSize: i.BlockSize, Replication: i.Replication,
		Owner: i.Owner, Group: i.Group, Mode: api.FileMode(i.Mode), Modified: i.Modified, Open: i.Open,
	}
}

func (d fileDoor) blocks(blocks []namespace.Block) []api.FileBlock {
	out, cluster := make([]api.FileBlock, len(blocks)), placement.Describe(d.book, nil)
	for i, b := range blocks {
		online := placement.IDs(placement.Online(d.book, b))
		health := cluster.Assess(b)
		offline := slices.DeleteFunc(slices.Clone(b.Nodes), func(id peer.ID) bool { return slices.Contains(online, id) })
		out[i] = api.FileBlock{
			ID: uint64(b.ID), Length: max(b.Length, b.Known), Wanted: health.Wanted, Misplaced: b.Sealed() && health.Misplaced, Open: !b.Sealed(),
			Replicas: d.replicas(online), Offline: d.replicas(offline), Corrupt: d.replicas(b.Corrupt),
		}
	}
	return out
}

func (d fileDoor) replicas(nodes []peer.ID) []api.Replica {
	out := []api.Replica{}
	for _, id := range nodes {
		if n, ok := d.book.Node(id); ok {
			out = append(out, api.Replica{Addr: n.IP.String(), Rack: n.Rack})
		}
	}
	return out
}
