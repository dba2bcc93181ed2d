package znode

import (
	"strings"

	"bigc/consensus/fault"
)

// ConfigPath is the znode that lists the servers.
const ConfigPath = "/zookeeper/config"

const quotaPath = "/zookeeper/quota"

// CheckPath says why path cannot name a znode, if it cannot.
func CheckPath(path string) error {
	if flaw := flawOf(path); flaw != "" {
		return fault.Invalid.Errorf("bad znode path %q: %s", path, flaw)
	}
	return nil
}

func flawOf(path string) string {
	if path == "/" {
		return ""
	}
	if !strings.HasPrefix(path, "/") {
		return "start it with /"
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		switch name {
		case "":
			return "remove the doubled or final /"
		case ".", "..":
			return "write it without . and .."
		}
	}
	for _, r := range path {
		// Bytes that are not UTF-8 arrive as U+FFFD, and so fall in the last range.
		if r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0 {
			return "use UTF-8 without control characters, private-use characters or any past U+FFEF"
		}
	}
	return ""
}

// Parent returns the path above a well-formed one. The root is its own parent.
func Parent(path string) string { return path[:max(1, strings.LastIndexByte(path, '/'))] }

// Join returns the path of a child.
func Join(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// Within reports whether path is top or lies under it.
func Within(path, top string) bool { return path == top || strings.HasPrefix(path, Join(top, "")) }

// split cuts a path at its last slash. It fails for the paths that ZooKeeper
// refuses before it looks for the parent.
func split(path string) (parent, name string, ok bool) {
	i := strings.LastIndexByte(path, '/')
	if i < 0 || strings.Contains(path, "\x00") {
		return "", "", false
	}
	return path[:i], path[i+1:], true
}

// Reserved reports whether only the cluster itself may write at path.
func Reserved(path string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return top == "zookeeper" || top == "bigc"
}
