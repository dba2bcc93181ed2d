package hdfs

import (
	"errors"
	"math"
	"slices"

	"bigc/consensus/fault"
	"bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/fs/proto"
)

var treeCalls = methods{
	"getFileInfo":           call.getFileInfo,
	"getFileLinkInfo":       call.getFileInfo, // there are no links
	"getLocatedFileInfo":    call.getLocatedFileInfo,
	"getListing":            call.getListing,
	"getBlockLocations":     call.getBlockLocations,
	"getPreferredBlockSize": call.getPreferredBlockSize,
	"reportBadBlocks":       call.reportBadBlocks,
	"mkdirs":                call.mkdirs,
	"rename":                call.rename,
	"rename2":               call.rename2,
	"delete":                call.delete,
	"concat":                call.concat,
}

// orNothing answers a lookup, for which a path that is not there is no error.
func (c call) orNothing(err error) (proto.Fields, error) {
	if errors.Is(err, fault.NotFound) || errors.Is(err, fault.NotDirectory) {
		return c.reply, nil
	}
	return nil, err
}

func (c call) getFileInfo() (proto.Fields, error) {
	info, err := c.stat()
	if err != nil {
		return c.orNothing(err)
	}
	return c.reply.Message(1, func(f proto.Fields) proto.Fields { return appendStatus(f, "", &info) }), nil
}

func (c call) getLocatedFileInfo() (proto.Fields, error) {
	var path string
	var tokens bool
	if err := c.decode(proto.Into{1: c.path(&path), 2: &tokens}); err != nil {
		return nil, err
	}
	// A file lists itself, with its blocks and whether the caller may read them.
	info, err := c.fs.Stat(c.ctx, path)
	if err == nil && !info.Dir {
		info, err = c.describe(path, tokens)
	}
	if err != nil {
		return c.orNothing(err)
	}
	locator := c.locator()
	locator.tokens = tokens
	return c.reply.Message(1, func(f proto.Fields) proto.Fields { return locator.appendStatus(f, "", &info) }), nil
}

// describe returns a file with all its blocks. Only a reader needs the right to read it.
func (c call) describe(path string, toRead bool) (client.Info, error) {
	if toRead {
		return c.open(path, 0, math.MaxInt64)
	}
	page, err := c.fs.ListPage(c.ctx, namespace.List{Path: path, Blocks: true})
	if err == nil && page.Dir == path {
		err = fault.NotFound // it has just been replaced
	}
	if err != nil {
		return client.Info{}, err
	}
	return page.Entries[0], nil
}

func (c call) getListing() (proto.Fields, error) {
	var req namespace.List
	if err := c.decode(proto.Into{1: c.path(&req.Path), 2: &req.After, 3: &req.Blocks}); err != nil {
		return nil, err
	}
	page, err := c.fs.ListPage(c.ctx, req)
	if err != nil {
		return c.orNothing(err)
	}
	status := appendStatus
	if req.Blocks {
		status = c.locator().appendStatus
	}
	return c.reply.Message(1, func(f proto.Fields) proto.Fields {
		for i := range page.Entries {
			entry := &page.Entries[i]
			name := entry.Name
			if page.Dir != req.Path { // a file, listing itself
				name = ""
			}
			f = f.Message(1, func(f proto.Fields) proto.Fields { return status(f, name, entry) })
		}
		return f.Int(2, int64(page.Remaining))
	}), nil
}

func (c call) getBlockLocations() (proto.Fields, error) {
	var path string
	var offset, length int64
	if err := c.decode(proto.Into{1: c.path(&path), 2: &offset, 3: &length}); err != nil {
		return nil, err
	}
	info, err := c.open(path, offset, length)
	if err != nil {
		return nil, as(err, fault.NotDirectory, notFound)
	}
	locator := c.locator()
	locator.tokens = true
	return c.reply.Message(1, func(f proto.Fields) proto.Fields { return locator.appendBlocks(f, &info) }), nil
}

// open describes a range of a file to its reader. A block is begun before it has bytes,
// and a client fails on one that no DataNode has. So they are asked, and it is left out.
func (c call) open(path string, offset, length int64) (client.Info, error) {
	info, err := c.fs.Range(c.ctx, path, offset, length)
	if last := info.Last; err == nil && last != nil && !last.Sealed() && last.Known == 0 {
		if visible, err := c.Files.Visible(c.ctx, *last); err == nil && visible == 0 {
			info.Blocks, info.Last = slices.DeleteFunc(info.Blocks, func(b namespace.Block) bool { return b.ID == last.ID }), nil
		}
	}
	return info, err
}

func (c call) getPreferredBlockSize() (proto.Fields, error) {
	info, err := c.stat()
	if err == nil && info.Dir {
		err = fault.IsDirectory.Errorf("%s is a directory", info.Name)
	}
	return c.reply.Int(1, info.BlockSize), err
}

func (c call) reportBadBlocks() (proto.Fields, error) {
	return c.reply, c.decode(proto.Into{1: func(data []byte) error {
		var b namespace.Block
		if err := (proto.Into{1: extendedBlock(&b), 3: each(&b.Nodes, nodeInfo)}).Decode(data); err != nil {
			return err
		}
		for _, node := range b.Nodes {
			if err := c.fs.ReportBad(c.ctx, b.ID, node); err != nil {
				return err
			}
		}
		return nil
	}})
}

func (c call) mkdirs() (proto.Fields, error) {
	op := namespace.Mkdir{Mode: new(namespace.Mode)}
	var parents bool
	if err := c.decode(proto.Into{1: c.path(&op.Path), 2: mode(op.Mode), 3: &parents}); err != nil {
		return nil, err
	}
	op.NoParents = !parents
	return c.verdict(true, c.fs.MakeDir(c.ctx, op))
}

func (c call) rename() (proto.Fields, error) {
	var from, to string
	if err := c.decode(proto.Into{1: c.path(&from), 2: c.path(&to)}); err != nil {
		return nil, err
	}
	return c.verdict(c.once().Move(c.ctx, from, to))
}

func (c call) rename2() (proto.Fields, error) {
	var op namespace.Rename
	if err := c.decode(proto.Into{1: c.path(&op.From), 2: c.path(&op.To), 3: &op.Overwrite, 4: &op.ToTrash}); err != nil {
		return nil, err
	}
	// Callers catch IOException, which the usual classes of these kinds are not, or not fittingly.
	err := c.once().RenameWith(c.ctx, op)
	return c.reply, as(as(err, fault.Invalid, ioException), fault.IsDirectory, ioException)
}

func (c call) delete() (proto.Fields, error) {
	var path string
	var recursive bool
	if err := c.decode(proto.Into{1: c.path(&path), 2: &recursive}); err != nil {
		return nil, err
	}
	if path == "/" {
		return c.deleteRoot(recursive)
	}
	remove := c.once().Delete
	if recursive {
		remove = c.once().DeleteAll
	}
	return c.verdict(true, remove(c.ctx, path), fault.NotFound, fault.NotDirectory)
}

// deleteRoot declines as HDFS does: like any directory that has entries, or else with false.
func (c call) deleteRoot(recursive bool) (proto.Fields, error) {
	root, err := c.fs.Stat(c.ctx, "/")
	if err == nil && root.Children > 0 && !recursive {
		err = fault.NotEmpty.Errorf("/ is not empty")
	}
	return c.verdict(false, err)
}

func (c call) concat() (proto.Fields, error) {
	var target string
	var sources []string
	if err := c.decode(proto.Into{1: c.path(&target), 2: each(&sources, c.path)}); err != nil {
		return nil, err
	}
	return c.reply, c.once().Concat(c.ctx, target, sources)
}
