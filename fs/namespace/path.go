package namespace

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// The limits on paths are HDFS's, so that its clients can name every file.
const (
	maxName  = 255
	maxPath  = 8000
	maxDepth = 1000
)

// HDFS's clients name a file whatever its path, as /.reserved/.inodes/ID.
const (
	reservedDir = "/.reserved"
	inodesDir   = reservedDir + "/.inodes/"
)

// Homes is the directory of home directories.
const Homes = "/user"

// Home returns a user's home directory, which they may create themselves.
func Home(user string) string { return Homes + "/" + user }

// CheckPath refuses a path that is not absolute, clean and within the limits.
func CheckPath(path string) error {
	if len(path) > maxPath || strings.Count(path, "/") > maxDepth {
		return fault.TooLarge.Errorf("%.40s...: a path may have at most %d bytes and %d levels", path, maxPath, maxDepth)
	}
	rest, absolute := strings.CutPrefix(path, "/")
	switch {
	case !absolute:
		return fault.Invalid.Errorf("%q: a path must start with /", path)
	case rest == "":
		return nil
	case strings.Contains(rest, ":") || strings.Contains(rest, "\x00") || !utf8.ValidString(rest):
		return fault.Invalid.Errorf("%q: a name must be UTF-8, without a colon or NUL", path)
	}
	for name := range strings.SplitSeq(rest, "/") {
		if len(name) > maxName {
			return fault.TooLarge.Errorf("%.40s...: a name may have at most %d bytes", name, maxName)
		}
		if name == "" || name == "." || name == ".." {
			return fault.Invalid.Errorf("%q: a name may not be empty, . or ..", path)
		}
	}
	return nil
}

// place is where a path leads.
type place struct {
	// dir is the last directory on the way that exists. It is none for the root.
	dir inode
	// parents are the directories that are missing between dir and name.
	parents []string
	name    string
	// entry has the path now, if any does.
	entry inode
}

func (ns *Namespace) resolve(who trust.Caller, path string) (p place, err error) {
	if err := CheckPath(path); err != nil {
		return p, err
	}
	if strings.HasPrefix(path, reservedDir) {
		if path, err = ns.unreserve(path); err != nil {
			return p, err
		}
		if err := CheckPath(path); err != nil {
			return p, err
		}
	}
	p.entry = ns.root
	for rest := path[1:]; rest != ""; {
		if p.dir = p.entry; !p.dir.isDir() {
			return p, fail(p.dir.path(), fault.NotDirectory)
		}
		if err := p.dir.permit(who, execute); err != nil {
			return p, err
		}
		name, below, more := strings.Cut(rest, "/")
		if p.name, p.entry = name, p.dir.child(name); !p.entry.exists() && more {
			names := strings.Split(rest, "/")
			p.parents, p.name = names[:len(names)-1], names[len(names)-1]
			break
		}
		rest = below
	}
	return p, nil
}

func (ns *Namespace) unreserve(path string) (string, error) {
	if !isBelow(path, reservedDir) {
		return path, nil
	}
	number, rest, more := strings.Cut(strings.TrimPrefix(path, inodesDir), "/")
	id, _ := strconv.ParseUint(number, 10, 64)
	n := ns.inode(FileID(id))
	switch {
	case !n.within(ns.root):
		return "", fault.NotFound.Errorf("%s: not found: %s is kept for naming files by their id", path, reservedDir)
	case more:
		return ns.unreserve(strings.TrimSuffix(n.path(), "/") + "/" + rest)
	}
	return n.path(), nil
}

// isBelow reports whether path is top, which is not the root, or lies below it.
func isBelow(path, top string) bool {
	rest, ok := strings.CutPrefix(path, top)
	return ok && (rest == "" || rest[0] == '/')
}

func (ns *Namespace) find(who trust.Caller, path string) (inode, error) {
	p, err := ns.resolve(who, path)
	if err == nil && !p.entry.exists() {
		err = fail(path, fault.NotFound)
	}
	return p.entry, err
}

// findFor finds a file or directory on which who has some rights.
func (ns *Namespace) findFor(who trust.Caller, path string, want Mode) (inode, error) {
	n, err := ns.find(who, path)
	if err == nil {
		err = n.permit(who, want)
	}
	return n, err
}

func (ns *Namespace) findFile(who trust.Caller, path string, want Mode) (inode, error) {
	n, err := ns.find(who, path)
	switch {
	case err != nil:
		return n, err
	case n.isDir():
		return n, fail(path, fault.IsDirectory)
	}
	return n, n.permit(who, want)
}

func fail(path string, kind fault.Kind) error { return fmt.Errorf("%s: %w", path, kind) }
