package namespace

import (
	"math"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// Info describes a file or a directory.
type Info struct {
	ID          FileID
	Name        string
	Dir         bool
	Size        int64
	BlockSize   int64
	Replication int
	Owner       string
	Group       string
	Mode        Mode
	Modified    time.Time
	// Accessed is when a file was made, or what SetTimes gave. Reading leaves it alone.
	Accessed time.Time
	// Children counts a directory's entries.
	Children int
	// Open is set while the file is being written or recovered. Size then counts
	// only what is Known of the last block.
	Open bool
	// Readable says that the caller may read the file, and so be given block tokens.
	Readable bool
	// Blocks is filled in only on request.
	Blocks []Block
	// Last is the file's last block, in the answers to Range and Append.
	Last *Block
}

func (n inode) info(who trust.Caller) Info {
	a := n.attrs()
	info := Info{
		ID: n.id, Name: n.name(), Dir: n.isDir(), BlockSize: a.BlockSize, Replication: a.Replication, Owner: a.Owner, Group: a.Group,
		Mode: a.Mode, Modified: fromMillis(n.modified), Accessed: fromMillis(n.accessed), Readable: n.allows(who, read),
	}
	if info.Dir {
		info.Children = n.dir().children.count
	} else {
		info.Size, info.Open = n.size(), n.lease() != nil
	}
	return info
}

func (n inode) infoWithBlocks(who trust.Caller) Info {
	info := n.info(who)
	info.Blocks = n.blocksIn(0, math.MaxInt64)
	return info
}

// Stat describes one path.
func (ns *Namespace) Stat(who trust.Caller, path string) (Info, error) {
	n, err := ns.find(who, path)
	if err != nil {
		return Info{}, err
	}
	return n.info(who), nil
}

// Open describes a file that who may read, with its blocks.
func (ns *Namespace) Open(who trust.Caller, path string) (Info, error) {
	n, err := ns.findFile(who, path, read)
	if err != nil {
		return Info{}, err
	}
	return n.infoWithBlocks(who), nil
}

// Range asks for the blocks of a file that hold any of Length bytes from Offset.
type Range struct {
	Path           string
	Offset, Length int64
}

// Range describes a file that who may read, with some of its blocks and the last.
func (ns *Namespace) Range(who trust.Caller, req Range) (Info, error) {
	if req.Offset < 0 || req.Length < 0 {
		return Info{}, fault.Invalid.Errorf("%s: the offset %d and the length %d may not be negative", req.Path, req.Offset, req.Length)
	}
	n, err := ns.findFile(who, req.Path, read)
	if err != nil {
		return Info{}, err
	}
	info := n.info(who)
	// As in HDFS, no bytes at an offset still name the block there.
	info.Blocks = n.blocksIn(req.Offset, req.Offset+min(max(req.Length, 1), math.MaxInt64-req.Offset))
	info.Last = n.describeLast()
	return info, nil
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
	describe := inode.info
	if req.Blocks {
		describe = inode.infoWithBlocks
	}
	if !n.isDir() {
		return Page{Dir: n.parent().path(), Entries: []Info{describe(n, who)}}, nil
	}
	if err := n.permit(who, read|execute); err != nil {
		return Page{}, err
	}
	children := &n.dir().children
	_, start := n.seek(req.After + "\x00")
	left, blocks := children.count-children.rank(start), 0
	page := Page{Dir: req.Path, Entries: make([]Info, 0, min(left, pageEntries))}
	for s := range children.from(start) {
		info := describe(ns.at(s), who)
		page.Entries = append(page.Entries, info)
		if blocks += len(info.Blocks); len(page.Entries) == pageEntries || blocks >= pageBlocks {
			break
		}
	}
	page.Remaining = left - len(page.Entries)
	page.More = page.Remaining > 0
	return page, nil
}
