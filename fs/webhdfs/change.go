package webhdfs

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
)

// boolean answers false for the failures that HDFS does not throw for.
func boolean(err error, no ...fault.Kind) (any, error) {
	if err != nil && !slices.Contains(no, fault.Of(err)) {
		return nil, err
	}
	return object{"boolean": err == nil}, nil
}

func mkdirs(c *call) (any, error) {
	op := namespace.Mkdir{Path: c.path, Mode: c.mode()}
	if c.bad != nil {
		return nil, c.bad
	}
	return boolean(c.fs.MakeDir(c.ctx, op))
}

func rename(c *call) (any, error) {
	to, options := c.absolute("destination"), c.options("renameoptions", "NONE", "OVERWRITE", "TO_TRASH")
	if c.bad != nil {
		return nil, c.bad
	}
	if len(options) > 0 {
		return nil, c.fs.RenameWith(c.ctx, namespace.Rename{From: c.path, To: to, Overwrite: options["OVERWRITE"], ToTrash: options["TO_TRASH"]})
	}
	moved, err := c.fs.Move(c.ctx, c.path, to)
	return object{"boolean": moved}, err
}

func remove(c *call) (any, error) {
	del := c.fs.Delete
	if c.flag("recursive", false) {
		del = c.fs.DeleteAll
	}
	if c.bad != nil {
		return nil, c.bad
	}
	err := c.missing(del(c.ctx, c.path))
	if errors.Is(err, fault.Invalid) && c.fs.Abs(c.path) == "/" {
		err = fault.NotFound
	}
	return boolean(err, fault.NotFound)
}

func setReplication(c *call) (any, error) {
	replication := c.number("replication", 1, namespace.DefaultReplication)
	if c.bad != nil {
		return nil, c.bad
	}
	return boolean(c.fs.SetReplication(c.ctx, c.path, int(replication)), fault.IsDirectory, fault.NotFound)
}

func setOwner(c *call) (any, error) {
	if c.text("owner") == "" && c.text("group") == "" {
		return nil, invalid("owner", "give an owner or a group")
	}
	return nil, c.fs.Chown(c.ctx, c.path, c.text("owner"), c.text("group"))
}

func setPermission(c *call) (any, error) {
	mode := cmp.Or(c.mode(), new(namespace.Mode(0o755)))
	if c.bad != nil {
		return nil, c.bad
	}
	return nil, c.fs.Chmod(c.ctx, c.path, *mode)
}

func setTimes(c *call) (any, error) {
	var times [2]time.Time
	for i, name := range []string{"modificationtime", "accesstime"} {
		if ms := c.number(name, -1, -1); ms >= 0 {
			times[i] = time.UnixMilli(ms)
		}
	}
	if c.bad != nil {
		return nil, c.bad
	}
	return nil, c.fs.SetTimes(c.ctx, c.path, times[0], times[1])
}

func setQuota(c *call) (any, error) {
	names := c.number("namespacequota", namespace.NoQuota, namespace.KeepQuota)
	space := c.number("storagespacequota", namespace.NoQuota, namespace.KeepQuota)
	if c.bad != nil {
		return nil, c.bad
	}
	return nil, c.fs.SetQuota(c.ctx, c.path, names, space)
}

func concat(c *call) (any, error) {
	sources := strings.Split(c.text("sources"), ",")
	if slices.ContainsFunc(sources, func(source string) bool { return !strings.HasPrefix(source, "/") }) {
		return nil, invalid("sources", "give absolute paths, with commas between")
	}
	return nil, c.fs.Concat(c.ctx, c.path, sources)
}

func truncate(c *call) (any, error) {
	length := c.number("newlength", 0, -1)
	if length < 0 {
		c.refuse("newlength", "a number from 0")
	}
	if c.bad != nil {
		return nil, c.bad
	}
	done, err := c.fs.Truncate(c.ctx, c.path, length)
	return object{"boolean": done}, err
}
