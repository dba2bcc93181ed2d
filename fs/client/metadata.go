package client

import (
	"context"
	"errors"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
)

type command = namespace.Command

// Once returns a view for one call of a Hadoop client. If a call with the same ids
// has succeeded, through any node, its repeat changes nothing and succeeds too.
func (f *FS) Once(clientID []byte, callID int32) *FS {
	view := *f
	if len(clientID) > 0 && callID >= 0 {
		view.once = namespace.OnceOf(f.caller.User, clientID, callID)
	}
	return &view
}

// submit commits a command that leaves the NameNode nothing to decide.
func submit[Result any](ctx context.Context, f *FS, c command) (Result, error) {
	c.Caller, c.Once = f.caller, f.once
	return group.Write[[]byte, Result](namenode.Submit).Do(ctx, f.client.group, f.caller, state.Encode(c))
}

func (f *FS) apply(ctx context.Context, c command) error {
	_, err := submit[struct{}](ctx, f, c)
	return err
}

// MakeDir is Mkdir with all its choices.
func (f *FS) MakeDir(ctx context.Context, op namespace.Mkdir) error {
	op.Path = f.Abs(op.Path)
	return f.apply(ctx, command{Mkdir: &op})
}

// RenameWith is Rename with all its choices.
func (f *FS) RenameWith(ctx context.Context, op namespace.Rename) error {
	op.From, op.To = f.Abs(op.From), f.Abs(op.To)
	return f.apply(ctx, command{Rename: &op})
}

// Move is HDFS's older rename. It moves into a directory that exists, and answers
// false if the source or the target's parent is missing or the target exists.
func (f *FS) Move(ctx context.Context, from, to string) (bool, error) {
	return submit[bool](ctx, f, command{Move: &namespace.Move{From: f.Abs(from), To: f.Abs(to)}})
}

// Trash moves a path into the caller's trash, and returns where it is now. What is
// in that trash already is deleted, and the result is empty.
func (f *FS) Trash(ctx context.Context, path string, recursive bool) (string, error) {
	return submit[string](ctx, f, command{Trash: &namespace.Trash{Path: f.Abs(path), Recursive: recursive}})
}

// EmptyTrash deletes all that is in the caller's trash.
func (f *FS) EmptyTrash(ctx context.Context) error {
	if err := f.DeleteAll(ctx, namespace.TrashOf(f.caller.User)); !errors.Is(err, fault.NotFound) {
		return err
	}
	return nil
}

// SetTimes sets the times that are not zero.
func (f *FS) SetTimes(ctx context.Context, path string, modified, accessed time.Time) error {
	op := namespace.SetTimes{Path: f.Abs(path)}
	if !modified.IsZero() {
		op.Modified = new(modified.UnixMilli())
	}
	if !accessed.IsZero() {
		op.Accessed = new(accessed.UnixMilli())
	}
	return f.apply(ctx, command{SetTimes: &op})
}

// SetReplication changes a file's replication. The replicas follow in the background.
func (f *FS) SetReplication(ctx context.Context, path string, replication int) error {
	return f.apply(ctx, command{SetReplication: &namespace.SetReplication{Path: f.Abs(path), Replication: replication}})
}

// SetQuota limits a directory's names and bytes. Either may be namespace.NoQuota or KeepQuota.
func (f *FS) SetQuota(ctx context.Context, path string, names, space int64) error {
	return f.apply(ctx, command{SetQuota: &namespace.SetQuota{Path: f.Abs(path), Names: names, Space: space}})
}

// Summary totals a tree, all of whose directories the caller must be able to list.
func (f *FS) Summary(ctx context.Context, path string) (namespace.Summary, error) {
	return namenode.Summary.Do(ctx, f.client.group, f.caller, f.Abs(path))
}

// Access fails with fault.Denied unless the caller has the wanted rights: a sum of 4, 2 and 1.
func (f *FS) Access(ctx context.Context, path string, want namespace.Mode) error {
	_, err := namenode.Access.Do(ctx, f.client.group, f.caller, namespace.Access{Path: f.Abs(path), Want: want})
	return err
}

// SetXAttr sets an extended attribute.
func (f *FS) SetXAttr(ctx context.Context, op namespace.SetXAttr) error {
	op.Path = f.Abs(op.Path)
	return f.apply(ctx, command{SetXAttr: &op})
}

// RemoveXAttr removes an extended attribute, or fails with fault.NoAttribute.
func (f *FS) RemoveXAttr(ctx context.Context, path, name string) error {
	return f.apply(ctx, command{RemoveXAttr: &namespace.RemoveXAttr{Path: f.Abs(path), Name: name}})
}

// XAttrs returns the named attributes, or with no names all that the caller may see.
func (f *FS) XAttrs(ctx context.Context, path string, names ...string) ([]namespace.XAttr, error) {
	return namenode.GetXAttrs.Do(ctx, f.client.group, f.caller, namespace.GetXAttrs{Path: f.Abs(path), Names: names})
}

// XAttrNames lists the attributes that the caller may see.
func (f *FS) XAttrNames(ctx context.Context, path string) ([]string, error) {
	xattrs, err := f.XAttrs(ctx, path)
	names := make([]string, len(xattrs))
	for i, x := range xattrs {
		names[i] = x.Name
	}
	return names, err
}

// Concat moves the blocks of the sources to the end of target, and deletes the sources.
func (f *FS) Concat(ctx context.Context, target string, sources []string) error {
	op := namespace.Concat{Target: f.Abs(target)}
	for _, source := range sources {
		op.Sources = append(op.Sources, f.Abs(source))
	}
	return f.apply(ctx, command{Concat: &op})
}

// Truncate shortens a file. It reports whether the file is closed again, which it is
// unless the DataNodes of a block that is cut cannot be reached just now.
func (f *FS) Truncate(ctx context.Context, path string, length int64) (bool, error) {
	op := namespace.Truncate{Path: f.Abs(path), Length: length}
	cut, err := despiteLapsedLease(ctx, f, op.Path, func() (namespace.FileID, error) {
		return submit[namespace.FileID](ctx, f, command{Truncate: &op})
	})
	if err != nil {
		return false, err
	}
	return f.settle(ctx, cut)
}

// Range describes a file that the caller may read, with the blocks that hold any of
// length bytes from offset, and its Last.
func (f *FS) Range(ctx context.Context, path string, offset, length int64) (Info, error) {
	return namenode.Range.Do(ctx, f.client.group, f.caller, namespace.Range{Path: f.Abs(path), Offset: offset, Length: length})
}

// ReportBad has a replica verified, and replaced if it is damaged.
func (f *FS) ReportBad(ctx context.Context, block namespace.BlockID, node peer.ID) error {
	_, err := namenode.ReportBad.Do(ctx, f.client.group, f.caller, namenode.BadReplica{Block: block, Node: node})
	return err
}
