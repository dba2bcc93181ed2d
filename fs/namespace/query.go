package namespace

import (
	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// Stat describes one path.
func (ns *Namespace) Stat(who trust.Caller, path string) (Info, error) {
	n, err := ns.find(who, path)
	if err != nil {
		return Info{}, err
	}
	return ns.info(n, false), nil
}

// Open describes a file that who may read, with its blocks.
func (ns *Namespace) Open(who trust.Caller, path string) (Info, error) {
	n, err := ns.find(who, path)
	if err != nil {
		return Info{}, err
	}
	if n.isDir() {
		return Info{}, fail(path, fault.IsDirectory)
	}
	if err := n.permit(who, read); err != nil {
		return Info{}, err
	}
	return ns.info(n, true), nil
}

// List asks for one page of a directory. A file lists itself.
type List struct {
	Path string
	// After is the last name of the previous page.
	After string
	// Blocks asks for the blocks of each file.
	Blocks bool
}

// Page is part of a directory, in order of name.
type Page struct {
	// Dir is the directory that holds the entries.
	Dir     string
	Entries []Info
	More    bool
	// Remaining counts the entries after this page.
	Remaining int
}

// A page ends at whichever of these it reaches first.
const (
	pageEntries = 1000
	pageBlocks  = 10_000
)

// List returns one page of a directory.
func (ns *Namespace) List(who trust.Caller, req List) (Page, error) {
	n, err := ns.find(who, req.Path)
	if err != nil {
		return Page{}, err
	}
	if !n.isDir() {
		return Page{Dir: n.parent.path(), Entries: []Info{ns.info(n, req.Blocks)}}, nil
	}
	if err := n.permit(who, read|execute); err != nil {
		return Page{}, err
	}
	page := Page{Dir: req.Path}
	blocks := 0
	n.children.AscendGreaterOrEqual(&inode{name: req.After + "\x00"}, func(c *inode) bool {
		if page.More = len(page.Entries) == pageEntries || blocks >= pageBlocks; !page.More {
			page.Entries = append(page.Entries, ns.info(c, req.Blocks))
			blocks += len(c.blocks)
		}
		return !page.More
	})
	return page, nil
}
