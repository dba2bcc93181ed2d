package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"strings"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// errUnreadable is the lot of one file in a cluster that otherwise works.
const errUnreadable fault.Kind = "unreadable"

// clusterSource reads files in the cluster.
type clusterSource struct{ env *Env }

func (s clusterSource) describe(ctx context.Context, p string) (api.FileInfo, error) {
	return stat(ctx, s.env, p)
}

func (s clusterSource) walk(ctx context.Context, dir string, visit func(api.FileInfo, string)) error {
	return walkFiles(ctx, s.env, api.FSListRequest{Path: dir}, true, func(info api.FileInfo) error {
		relative, below := strings.CutPrefix(info.Path, strings.TrimSuffix(dir, "/")+"/")
		if !below || !filepath.IsLocal(relative) || path.Clean(relative) != relative {
			return fault.Invalid.Errorf("the listing of %s has %q, which is not in it", dir, info.Path)
		}
		visit(info, relative)
		return nil
	})
}

func (s clusterSource) load(ctx context.Context, files []entry) ([]api.SmallFile, error) {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	loaded, err := api.FSLoad.Call(ctx, s.env.Client, paths)
	for i, file := range loaded {
		loaded[i].Err = cmp.Or(file.Err, fault.Flatten(file.Verify(paths[i])))
	}
	return loaded, err
}

func (s clusterSource) open(ctx context.Context, file entry) (io.ReadCloser, error) {
	return s.openRange(ctx, file.Path, 0, api.Rest)
}

func (s clusterSource) openRange(ctx context.Context, p string, offset, length int64) (*download, error) {
	blame := func(err error) error {
		// A block that is missing is no reason to give up on other files.
		if errors.Is(err, fault.Unavailable) {
			if _, general := stat(ctx, s.env, "/"); general == nil {
				return errUnreadable.Errorf("%v", err)
			}
		}
		return advise(err, fault.IsDirectory, "name the files in it, which `bigc fs ls` shows")
	}
	d, err := s.env.Client.Open(ctx, p, offset, length)
	return &download{d, blame}, blame(err)
}

type download struct {
	*api.Download
	blame func(error) error
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.Download.Read(p)
	return n, d.blame(err)
}

// clusterSink writes files into the cluster.
type clusterSink struct {
	env    *Env
	flags  CopyFlags
	layout api.FSPut
	// inherit gives each copy its source's layout, and its mode under a umask of 022.
	inherit bool
}

func (s *clusterSink) target(e entry) api.FSPut {
	to := s.layout
	to.Path, to.Overwrite = e.to, s.flags.Force
	if s.inherit {
		// Only an HDFS client may choose a block size that is not in steps of 512.
		to.BlockSize, to.Replication, to.Mode = e.BlockSize&^511, e.Replication, new(e.Mode&0o755)
	}
	if s.flags.Preserve && e.Size != unknownSize {
		to.Mode, to.Modified = &e.Mode, e.Modified
	}
	return to
}

func (s *clusterSink) mkdir(ctx context.Context, dir entry) error {
	req := api.FSMkdirRequest{Path: dir.to, ExistOK: true}
	if mode := s.target(dir).Mode; mode != nil {
		req.Mode = new(*mode | 0o700)
	}
	err := checkUTF8(dir.to)
	if err == nil {
		_, err = api.FSMkdir.Call(ctx, s.env.Client, req)
	}
	return err
}

func (s *clusterSink) preserve(ctx context.Context, dir entry) error {
	_, err := api.FSTouch.Call(ctx, s.env.Client, api.FSTouchRequest{Path: dir.to, Time: dir.Modified})
	if err == nil {
		_, err = api.FSChmod.Call(ctx, s.env.Client, api.FSChmodRequest{Path: dir.to, Mode: dir.Mode})
	}
	return err
}

func (s *clusterSink) store(ctx context.Context, files []entry, contents []api.Contents) ([]error, error) {
	puts := make([]api.SmallPut, len(files))
	for i, file := range files {
		puts[i] = api.SmallPut{FSPut: s.target(file), Contents: contents[i]}
	}
	results, err := api.FSStore.Call(ctx, s.env.Client, puts)
	errs := make([]error, len(results))
	for i, failure := range results {
		if failure != nil {
			errs[i] = failure
		}
	}
	return errs, err
}

func (s *clusterSink) write(ctx context.Context, file entry, data io.Reader) error {
	return s.env.Client.Put(ctx, s.target(file), data)
}
