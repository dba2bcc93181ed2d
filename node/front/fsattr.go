package front

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"time"

	"bigc/consensus/fault"
	files "bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/node/api"
)

// serveAttributes adds the calls that read and set what is known about files.
func (d fileDoor) serveAttributes(s *Server) {
	handleChange(s, api.FSChmod, func(ctx context.Context, fs *files.FS, req api.FSChmodRequest) error {
		return fs.Chmod(ctx, req.Path, namespace.Mode(req.Mode))
	})
	handleChange(s, api.FSChown, func(ctx context.Context, fs *files.FS, req api.FSChownRequest) error {
		return fs.Chown(ctx, req.Path, req.Owner, req.Group)
	})
	handleChange(s, api.FSTouch, touch)
	handleChange(s, api.FSSetReplication, func(ctx context.Context, fs *files.FS, req api.FSReplicationRequest) error {
		return fs.SetReplication(ctx, req.Path, req.Replication)
	})
	handleChange(s, api.FSSetQuota, func(ctx context.Context, fs *files.FS, req api.FSQuotaRequest) error {
		keep := new(int64(namespace.KeepQuota))
		return fs.SetQuota(ctx, req.Path, *cmp.Or(req.Names, keep), *cmp.Or(req.Space, keep))
	})
	handleFiles(s, api.FSSummary, func(ctx context.Context, fs *files.FS, req api.FSPath) (api.TreeSummary, error) {
		t, err := fs.Summary(ctx, req.Path)
		return api.TreeSummary{
			Path: fs.Abs(req.Path), Files: t.Files, Dirs: t.Dirs, Size: t.Length, Space: t.Space, NameQuota: t.NameQuota, SpaceQuota: t.SpaceQuota,
		}, err
	})
	handleFiles(s, api.FSSpace, d.space)
	handleFiles(s, api.FSChecksum, func(ctx context.Context, fs *files.FS, req api.FSChecksumRequest) (api.FileChecksum, error) {
		sum, err := fs.Checksum(ctx, req.Path, req.Composite)
		return api.FileChecksum{Path: fs.Abs(req.Path), Algorithm: sum.Algorithm, Sum: hex.EncodeToString(sum.Bytes)}, err
	})
	handleFiles(s, api.FSXAttrs, xattrs)
	handleChange(s, api.FSSetXAttr, func(ctx context.Context, fs *files.FS, req api.FSXAttrRequest) error {
		return fs.SetXAttr(ctx, namespace.SetXAttr{Path: req.Path, XAttr: namespace.XAttr{Name: req.Name, Value: req.Value}, Create: true, Replace: true})
	})
	handleChange(s, api.FSRemoveXAttr, func(ctx context.Context, fs *files.FS, req api.FSXAttrRequest) error {
		return fs.RemoveXAttr(ctx, req.Path, req.Name)
	})
}

func touch(ctx context.Context, fs *files.FS, req api.FSTouchRequest) error {
	when := req.Time
	if when.IsZero() {
		when = time.Now()
	}
	err := fs.SetTimes(ctx, req.Path, when, when)
	if !req.Create || !errors.Is(err, fault.NotFound) {
		return err
	}
	empty := []files.Small{{Path: req.Path, Options: files.CreateOptions{Parents: true, Modified: req.Time}}}
	if err := fs.Store(ctx, empty); err != nil || errors.Is(empty[0].Err, fault.Exists) {
		return err // whoever made it first has touched it too
	}
	return empty[0].Err
}

func (d fileDoor) space(ctx context.Context, _ *files.FS, _ api.None) (api.Space, error) {
	total, nodes := d.client.Usage(ctx)
	space := api.Space{Capacity: total.Capacity, Used: total.Used, Free: total.Free}
	for _, n := range nodes {
		space.Nodes = append(space.Nodes, api.Space{
			Addr: n.Node.IP.String(), Rack: n.Node.Rack, Down: !n.Answered, Capacity: n.Capacity, Used: n.Used, Free: n.Free,
		})
	}
	return space, nil
}

func xattrs(ctx context.Context, fs *files.FS, req api.FSXAttrRequest) ([]api.XAttr, error) {
	var names []string
	if req.Name != "" {
		names = []string{req.Name}
	}
	found, err := fs.XAttrs(ctx, req.Path, names...)
	out := make([]api.XAttr, len(found))
	for i, x := range found {
		out[i] = api.XAttr{Name: x.Name, Value: x.Value}
	}
	return out, err
}
