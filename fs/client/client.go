// Package client is the file system as a program inside a node uses it:
//
//	files := client.New(transport, group, key).As(caller)
//	w, err := files.Create(ctx, "/data/a", client.CreateOptions{Parents: true})
//
// Every call acts with the caller's permissions, carries on through the failure
// of the NameNode or of a DataNode, and returns errors that have a fault.Kind.
package client

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Client is one node's way into the file system, shared by all its callers.
type Client struct {
	transport *peer.Transport
	group     *group.Group
	key       transfer.Key
	links     *transfer.Links
	// Writers and readers avoid the silent nodes, and readers the slow ones too.
	silent, slow silentNodes
	paces        struct{ packet, batch, length, digest pace }
}

// New returns a client of the NameNode that leads g.
func New(t *peer.Transport, g *group.Group, key transfer.Key) *Client {
	return &Client{transport: t, group: g, key: key, links: transfer.NewLinks(t.Dial)}
}

// UseLocal gives the client a short way to this node's own DataNode. It must be
// called before the client is used.
func (c *Client) UseLocal(local transfer.Local) {
	c.links.UseLocal(c.transport.Self().ID, local)
}

// FS is the file system as one caller sees it. A relative path starts at the
// caller's home.
type FS struct {
	client *Client
	caller trust.Caller
	once   *namespace.Once
	near   *peer.ID
}

// As returns caller's view of the file system.
func (c *Client) As(caller trust.Caller) *FS { return &FS{client: c, caller: caller} }

// Purge counts the replicas that a restore left without a file, and may delete them.
func (f *FS) Purge(ctx context.Context, destroy bool) (int, error) {
	return namenode.Purge.Do(ctx, f.client.group, f.caller, destroy)
}

// Info describes a file or a directory.
type Info = namespace.Info

// Abs returns the clean, absolute form of a path. An empty one stays empty and is
// refused, so that an unset shell variable never means the home directory.
func (f *FS) Abs(name string) string {
	if name == "" {
		return ""
	}
	if !strings.HasPrefix(name, "/") {
		name = namespace.Home(f.caller.User) + "/" + name
	}
	return path.Clean(name)
}

// Stat describes one path.
func (f *FS) Stat(ctx context.Context, path string) (Info, error) {
	return lookUp(ctx, f, namenode.Stat, f.Abs(path), f.Abs(path))
}

// lookUp makes the caller's home when they first look for it.
func lookUp[Req, Resp any](ctx context.Context, f *FS, read group.Read[Req, Resp], path string, req Req) (Resp, error) {
	resp, err := read.Do(ctx, f.client.group, f.caller, req)
	if errors.Is(err, fault.NotFound) && path == namespace.Home(f.caller.User) && f.MakeDir(ctx, namespace.Mkdir{Path: path, NoParents: true}) == nil {
		return read.Do(ctx, f.client.group, f.caller, req)
	}
	return resp, err
}

// ListPage returns one page of a directory.
func (f *FS) ListPage(ctx context.Context, req namespace.List) (namespace.Page, error) {
	req.Path = f.Abs(req.Path)
	return lookUp(ctx, f, namenode.List, req.Path, req)
}

// List returns a directory's entries in order of name. A file lists itself.
func (f *FS) List(ctx context.Context, path string) ([]Info, error) {
	var entries []Info
	for req := (namespace.List{Path: path}); ; req.After = entries[len(entries)-1].Name {
		page, err := f.ListPage(ctx, req)
		if err != nil {
			return nil, err
		}
		if entries = append(entries, page.Entries...); !page.More {
			return entries, nil
		}
	}
}

// Mkdir makes a directory and its missing parents. It fails with fault.Exists if
// the path itself exists.
func (f *FS) Mkdir(ctx context.Context, path string) error {
	return f.apply(ctx, command{Mkdir: &namespace.Mkdir{Path: f.Abs(path), Exclusive: true}})
}

// MkdirAll is like Mkdir, but content with a directory that exists.
func (f *FS) MkdirAll(ctx context.Context, path string) error {
	return f.apply(ctx, command{Mkdir: &namespace.Mkdir{Path: f.Abs(path)}})
}

// Rename moves a file or directory. It fails with fault.Exists if to exists.
func (f *FS) Rename(ctx context.Context, from, to string) error {
	return f.apply(ctx, command{Rename: &namespace.Rename{From: f.Abs(from), To: f.Abs(to)}})
}

// Replace is like Rename, but replaces a file or an empty directory.
func (f *FS) Replace(ctx context.Context, from, to string) error {
	return f.apply(ctx, command{Rename: &namespace.Rename{From: f.Abs(from), To: f.Abs(to), Overwrite: true}})
}

// Delete removes a file or an empty directory.
func (f *FS) Delete(ctx context.Context, path string) error {
	return f.apply(ctx, command{Delete: &namespace.Delete{Path: f.Abs(path)}})
}

// DeleteAll removes a path and all that is below it.
func (f *FS) DeleteAll(ctx context.Context, path string) error {
	return f.apply(ctx, command{Delete: &namespace.Delete{Path: f.Abs(path), Recursive: true}})
}

// Chmod sets permission bits.
func (f *FS) Chmod(ctx context.Context, path string, mode namespace.Mode) error {
	return f.apply(ctx, command{Chmod: &namespace.Chmod{Path: f.Abs(path), Mode: mode}})
}

// Chown sets the owner and the group. An empty name leaves that one as it is.
func (f *FS) Chown(ctx context.Context, path, owner, group string) error {
	return f.apply(ctx, command{Chown: &namespace.Chown{Path: f.Abs(path), Owner: owner, Group: group}})
}

// Block is a stretch of a file, and the nodes that hold it, some perhaps down.
type Block struct {
	Offset, Length int64
	Nodes          []peer.ID
}

// Blocks returns the blocks of a file that the caller may read.
func (f *FS) Blocks(ctx context.Context, path string) ([]Block, error) {
	r, err := f.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	blocks := make([]Block, len(r.info.Blocks))
	for i, b := range r.info.Blocks {
		blocks[i] = Block{Offset: b.Offset, Length: b.Length, Nodes: slices.Clone(b.Nodes)}
	}
	return blocks, nil
}
