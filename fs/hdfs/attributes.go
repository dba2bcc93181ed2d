package hdfs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/proto"
)

var attributeCalls = methods{
	"setPermission":     call.setPermission,
	"setOwner":          call.setOwner,
	"setTimes":          call.setTimes,
	"setReplication":    call.setReplication,
	"checkAccess":       call.checkAccess,
	"setQuota":          call.setQuota,
	"getQuotaUsage":     call.getQuotaUsage,
	"getContentSummary": call.getContentSummary,
	"setXAttr":          call.setXAttr,
	"getXAttrs":         call.getXAttrs,
	"listXAttrs":        call.listXAttrs,
	"removeXAttr":       call.removeXAttr,
}

func (c call) setPermission() (proto.Fields, error) {
	var op namespace.Chmod
	if err := c.decode(proto.Into{1: c.path(&op.Path), 2: mode(&op.Mode)}); err != nil {
		return nil, err
	}
	return c.reply, c.fs.Chmod(c.ctx, op.Path, op.Mode)
}

func (c call) setOwner() (proto.Fields, error) {
	var path, owner, group string
	if err := c.decode(proto.Into{1: c.path(&path), 2: &owner, 3: &group}); err != nil {
		return nil, err
	}
	return c.reply, c.fs.Chown(c.ctx, path, owner, group)
}

func (c call) setTimes() (proto.Fields, error) {
	var path string
	var modified, accessed time.Time
	if err := c.decode(proto.Into{1: c.path(&path), 2: moment(&modified), 3: moment(&accessed)}); err != nil {
		return nil, err
	}
	return c.reply, c.fs.SetTimes(c.ctx, path, modified, accessed)
}

// moment decodes a time in milliseconds, where -1 is none.
func moment(dst *time.Time) func(uint64) {
	return func(v uint64) {
		if ms := int64(v); ms != -1 {
			*dst = time.UnixMilli(ms)
		}
	}
}

func (c call) setReplication() (proto.Fields, error) {
	var path string
	var replication int64
	if err := c.decode(proto.Into{1: c.path(&path), 2: &replication}); err != nil {
		return nil, err
	}
	return c.verdict(true, c.fs.SetReplication(c.ctx, path, int(replication)), fault.NotFound, fault.IsDirectory)
}

func (c call) checkAccess() (proto.Fields, error) {
	var path string
	var want uint64
	if err := c.decode(proto.Into{1: c.path(&path), 2: &want}); err != nil {
		return nil, err
	}
	return c.reply, c.fs.Access(c.ctx, path, namespace.Mode(want&7))
}

func (c call) setQuota() (proto.Fields, error) {
	var op namespace.SetQuota
	var storageType uint64
	if err := c.decode(proto.Into{1: c.path(&op.Path), 2: &op.Names, 3: &op.Space, 4: &storageType}); err != nil {
		return nil, err
	}
	if storageType != 0 {
		return nil, fault.Unsupported.Errorf("bigc has no storage types: set the quota without one")
	}
	return c.reply, c.fs.SetQuota(c.ctx, op.Path, op.Names, op.Space)
}

func (c call) summary() (namespace.Summary, error) {
	path, err := c.onlyPath()
	if err != nil {
		return namespace.Summary{}, err
	}
	return c.fs.Summary(c.ctx, path)
}

func (c call) getContentSummary() (proto.Fields, error) {
	s, err := c.summary()
	return c.reply.Message(1, func(f proto.Fields) proto.Fields {
		f = f.Int(1, s.Length).Int(2, s.Files).Int(3, s.Dirs).Int(4, s.NameQuota).Int(5, s.Space).Int(6, s.SpaceQuota)
		if s.Dirs == 0 {
			f = f.String(12, "Replicated") // a file's erasure coding policy
		}
		return f
	}), err
}

func (c call) getQuotaUsage() (proto.Fields, error) {
	s, err := c.summary()
	return c.reply.Message(1, func(f proto.Fields) proto.Fields {
		return f.Int(1, s.Files+s.Dirs).Int(2, s.NameQuota).Int(3, s.Space).Int(4, s.SpaceQuota)
	}), err
}

// prefixes are the namespaces of extended attributes, by their number on the wire.
var prefixes = []string{"user", "trusted", "security", "system", "raw"}

// xattr decodes an XAttrProto.
func xattr(dst *namespace.XAttr) func([]byte) error {
	return func(data []byte) error {
		var prefix uint64
		if err := (proto.Into{1: &prefix, 2: &dst.Name, 3: &dst.Value}).Decode(data); err != nil {
			return err
		}
		if prefix >= uint64(len(prefixes)) {
			return fault.Invalid.Errorf("%d is not a namespace of extended attributes", prefix)
		}
		dst.Name = prefixes[prefix] + "." + dst.Name
		return nil
	}
}

func appendXAttr(f proto.Fields, a namespace.XAttr) proto.Fields {
	prefix, name, _ := strings.Cut(a.Name, ".")
	return f.Message(1, func(f proto.Fields) proto.Fields {
		return f.Int(1, int64(slices.Index(prefixes, prefix))).String(2, name).Bytes(3, a.Value)
	})
}

func (c call) setXAttr() (proto.Fields, error) {
	const create, replace = 1, 2
	var op namespace.SetXAttr
	var flags uint64
	if err := c.decode(proto.Into{1: c.path(&op.Path), 2: xattr(&op.XAttr), 3: &flags}); err != nil {
		return nil, err
	}
	op.Create, op.Replace = flags&create != 0, flags&replace != 0
	return c.reply, c.once().SetXAttr(c.ctx, op)
}

func (c call) getXAttrs() (proto.Fields, error) {
	var path string
	var wanted []namespace.XAttr
	if err := c.decode(proto.Into{1: c.path(&path), 2: each(&wanted, xattr)}); err != nil {
		return nil, err
	}
	var names []string
	for _, a := range wanted {
		names = append(names, a.Name)
	}
	found, err := c.fs.XAttrs(c.ctx, path, names...)
	for _, a := range found {
		c.reply = appendXAttr(c.reply, a)
	}
	return c.reply, noAttribute(err, "At least one of the attributes provided was not found")
}

func (c call) listXAttrs() (proto.Fields, error) {
	path, err := c.onlyPath()
	if err != nil {
		return nil, err
	}
	all, err := c.fs.XAttrs(c.ctx, path) // HDFS sends the values too, and Go's client uses them
	for _, a := range all {
		c.reply = appendXAttr(c.reply, a)
	}
	return c.reply, err
}

func (c call) removeXAttr() (proto.Fields, error) {
	var path string
	var a namespace.XAttr
	if err := c.decode(proto.Into{1: c.path(&path), 2: xattr(&a)}); err != nil {
		return nil, err
	}
	return c.reply, noAttribute(c.once().RemoveXAttr(c.ctx, path, a.Name), "No matching attributes found for remove operation")
}

// noAttribute begins the error with the words by which clients know it.
func noAttribute(err error, words string) error {
	if errors.Is(err, fault.NoAttribute) {
		return fmt.Errorf("%s: %w", words, err)
	}
	return err
}
