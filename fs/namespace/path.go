package namespace

import (
	"fmt"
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

// Home returns a user's home directory, which they may create themselves.
func Home(user string) string { return "/" + homes + "/" + user }

// CheckPath refuses a path that is not absolute, clean and within the limits.
func CheckPath(path string) error {
	_, err := split(path)
	return err
}

func split(path string) ([]string, error) {
	if len(path) > maxPath || strings.Count(path, "/") > maxDepth {
		return nil, fault.TooLarge.Errorf("%.40s...: a path may have at most %d bytes and %d levels", path, maxPath, maxDepth)
	}
	rest, absolute := strings.CutPrefix(path, "/")
	if !absolute {
		return nil, fault.Invalid.Errorf("%q: a path must start with /", path)
	}
	if rest == "" {
		return nil, nil
	}
	names := strings.Split(rest, "/")
	for _, name := range names {
		switch {
		case len(name) > maxName:
			return nil, fault.TooLarge.Errorf("%.40s...: a name may have at most %d bytes", name, maxName)
		case name == "" || name == "." || name == "..":
			return nil, fault.Invalid.Errorf("%q: a name may not be empty, . or ..", path)
		case strings.ContainsAny(name, ":\x00") || !utf8.ValidString(name):
			return nil, fault.Invalid.Errorf("%q: a name must be UTF-8, without a colon or NUL", path)
		}
	}
	return names, nil
}

// resolve follows path as far as it exists. It returns the last inode reached
// and the names that are missing below it.
func (ns *Namespace) resolve(who trust.Caller, path string) (n *inode, missing []string, err error) {
	names, err := split(path)
	if err != nil {
		return nil, nil, err
	}
	n = ns.root
	for i, name := range names {
		if !n.isDir() {
			return nil, nil, fail(n.path(), fault.NotDirectory)
		}
		if err := n.permit(who, execute); err != nil {
			return nil, nil, err
		}
		child := n.child(name)
		if child == nil {
			return n, names[i:], nil
		}
		n = child
	}
	return n, nil, nil
}

func (ns *Namespace) find(who trust.Caller, path string) (*inode, error) {
	n, missing, err := ns.resolve(who, path)
	if len(missing) > 0 {
		return nil, fail(path, fault.NotFound)
	}
	return n, err
}

func fail(path string, kind fault.Kind) error { return fmt.Errorf("%s: %w", path, kind) }
