package front

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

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
	Handle(s, api.FSStat, d.stat)
	Handle(s, api.FSList, d.list)
	Handle(s, api.FSMkdir, func(ctx context.Context, caller trust.Caller, req api.FSMkdirRequest) (none api.None, _ error) {
		if req.ExistOK {
			return none, c.As(caller).MkdirAll(ctx, req.Path)
		}
		return none, c.As(caller).Mkdir(ctx, req.Path)
	})
	Handle(s, api.FSRename, func(ctx context.Context, caller trust.Caller, req api.FSRenameRequest) (none api.None, _ error) {
		if req.Overwrite {
			return none, c.As(caller).Replace(ctx, req.From, req.To)
		}
		return none, c.As(caller).Rename(ctx, req.From, req.To)
	})
	Handle(s, api.FSDelete, func(ctx context.Context, caller trust.Caller, req api.FSDeleteRequest) (none api.None, _ error) {
		if req.Recursive {
			return none, c.As(caller).DeleteAll(ctx, req.Path)
		}
		return none, c.As(caller).Delete(ctx, req.Path)
	})
	Handle(s, api.FSChmod, func(ctx context.Context, caller trust.Caller, req api.FSChmodRequest) (none api.None, _ error) {
		return none, c.As(caller).Chmod(ctx, req.Path, namespace.Mode(req.Mode))
	})
	Handle(s, api.FSChown, func(ctx context.Context, caller trust.Caller, req api.FSChownRequest) (none api.None, _ error) {
		return none, c.As(caller).Chown(ctx, req.Path, req.Owner, req.Group)
	})
	s.HandleStream("PUT "+api.FSData, d.put)
	s.HandleStream("GET "+api.FSData, d.get)
}

func (d fileDoor) stat(ctx context.Context, caller trust.Caller, req api.FSPath) (api.FileInfo, error) {
	fs := d.client.As(caller)
	info, err := fs.Stat(ctx, req.Path)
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

func (d fileDoor) put(w http.ResponseWriter, r *http.Request, caller trust.Caller) error {
	// Otherwise net/http would hold a refusal back until more of the body had come.
	w.Header().Set("Connection", "close")
	file, err := d.create(r.Context(), caller, r.URL.Query())
	if err != nil {
		return err
	}
	defer file.Abort()
	sum := api.NewChecksum()
	if _, err := file.ReadFrom(io.TeeReader(r.Body, sum)); err != nil {
		return err
	}
	if err := sum.Verify(r.Trailer); err != nil {
		return err
	}
	w.Header().Del("Connection")
	return file.Close()
}

func (d fileDoor) create(ctx context.Context, caller trust.Caller, query url.Values) (*files.Writer, error) {
	blockSize, badSize := strconv.ParseInt(cmp.Or(query.Get("block_size"), "0"), 10, 64)
	replication, badCount := strconv.Atoi(cmp.Or(query.Get("replication"), "0"))
	if err := errors.Join(badSize, badCount); err != nil {
		return nil, fault.Invalid.Errorf("read the request: %v", err)
	}
	o := files.CreateOptions{Parents: true, Overwrite: query.Get("overwrite") == "true", BlockSize: blockSize, Replication: replication}
	fs, target, name := d.client.As(caller), query.Get("path"), query.Get("name")
	file, err := fs.Create(ctx, target, o)
	if errors.Is(err, fault.IsDirectory) && name != "" {
		return fs.Create(ctx, path.Join(target, name), o)
	}
	return file, err
}

func (d fileDoor) get(w http.ResponseWriter, r *http.Request, caller trust.Caller) error {
	file, err := d.client.As(caller).Open(r.Context(), r.URL.Query().Get("path"))
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Trailer", api.ChecksumTrailer+", "+api.ErrorTrailer)
	sum := api.NewChecksum()
	n, err := file.WriteTo(io.MultiWriter(w, sum))
	switch {
	case err == nil:
		w.Header().Set(api.ChecksumTrailer, sum.String())
	case n == 0 || !strings.Contains(r.Header.Get("TE"), "trailers"):
		return err // which cuts the connection, or curl would take the part for the whole
	default:
		text, _ := json.Marshal(fault.Flatten(err))
		w.Header().Set(api.ErrorTrailer, url.QueryEscape(string(text)))
	}
	return nil
}
