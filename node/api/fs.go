package api

import (
	"fmt"
	"strconv"
	"time"
)

// The file system's calls. A relative path starts at the caller's home.
const (
	FSStat   Endpoint[FSPath, FileInfo]        = "/v1/fs/stat"
	FSList   Endpoint[FSListRequest, FilePage] = "/v1/fs/list"
	FSMkdir  Endpoint[FSMkdirRequest, None]    = "/v1/fs/mkdir"
	FSRename Endpoint[FSRenameRequest, None]   = "/v1/fs/rename"
	FSDelete Endpoint[FSDeleteRequest, FSPath] = "/v1/fs/delete"
	FSChmod  Endpoint[FSChmodRequest, None]    = "/v1/fs/chmod"
	FSChown  Endpoint[FSChownRequest, None]    = "/v1/fs/chown"

	FSTouch          Endpoint[FSTouchRequest, None]            = "/v1/fs/touch"
	FSTruncate       Endpoint[FSTruncateRequest, None]         = "/v1/fs/truncate"
	FSSetReplication Endpoint[FSReplicationRequest, None]      = "/v1/fs/setrep"
	FSSetQuota       Endpoint[FSQuotaRequest, None]            = "/v1/fs/quota"
	FSSummary        Endpoint[FSPath, TreeSummary]             = "/v1/fs/summary"
	FSSpace          Endpoint[None, Space]                     = "/v1/fs/space"
	FSChecksum       Endpoint[FSChecksumRequest, FileChecksum] = "/v1/fs/checksum"
	FSXAttrs         Endpoint[FSXAttrRequest, []XAttr]         = "/v1/fs/xattrs"
	FSSetXAttr       Endpoint[FSXAttrRequest, None]            = "/v1/fs/xattrs/set"
	FSRemoveXAttr    Endpoint[FSXAttrRequest, None]            = "/v1/fs/xattrs/remove"
	FSEmptyTrash     Endpoint[None, None]                      = "/v1/fs/trash/empty"
)

// FSPath names a file or directory.
type FSPath struct {
	Path string `json:"path"`
}

// FSListRequest asks for the page of a directory that follows a name.
type FSListRequest struct {
	Path   string `json:"path"`
	After  string `json:"after,omitempty"`
	Blocks bool   `json:"blocks,omitempty"`
}

// FSMkdirRequest makes a directory and its parents.
type FSMkdirRequest struct {
	Path    string    `json:"path"`
	ExistOK bool      `json:"exist_ok,omitempty"`
	Mode    *FileMode `json:"mode,omitempty"`
}

// FSRenameRequest moves a file or directory.
type FSRenameRequest struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Overwrite bool   `json:"overwrite,omitempty"`
}

// FSDeleteRequest moves a file or directory to the trash. The answer says where it is
// now, and is empty if it is gone for good.
type FSDeleteRequest struct {
	Path      string `json:"path"`
	Recursive bool   `json:"recursive,omitempty"`
	SkipTrash bool   `json:"skip_trash,omitempty"`
}

// FSChmodRequest sets permission bits.
type FSChmodRequest struct {
	Path string   `json:"path"`
	Mode FileMode `json:"mode"`
}

// FSChownRequest sets the owner, the group or both.
type FSChownRequest struct {
	Path  string `json:"path"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
}

// FSTouchRequest sets a path's times, by default to now.
type FSTouchRequest struct {
	Path string    `json:"path"`
	Time time.Time `json:"time,omitzero"`
	// Create makes an empty file if there is none.
	Create bool `json:"create,omitempty"`
}

// FSTruncateRequest shortens a file.
type FSTruncateRequest struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// FSReplicationRequest sets how many replicas a file's blocks should have.
type FSReplicationRequest struct {
	Path        string `json:"path"`
	Replication int    `json:"replication"`
}

// NoQuota is a quota that sets no limit.
const NoQuota = -1

// FSQuotaRequest sets those of a directory's quotas that are given.
type FSQuotaRequest struct {
	Path  string `json:"path"`
	Names *int64 `json:"names,omitempty"`
	Space *int64 `json:"space,omitempty"`
}

// TreeSummary totals a tree, its top included.
type TreeSummary struct {
	Path  string `json:"path"`
	Files int64  `json:"files"`
	Dirs  int64  `json:"dirs"`
	// Size counts bytes once, and Space once for each replica.
	Size       int64 `json:"size"`
	Space      int64 `json:"space"`
	NameQuota  int64 `json:"name_quota"`
	SpaceQuota int64 `json:"space_quota"`
}

// Space is the room for blocks, in bytes, on one node or on all that answered.
type Space struct {
	Addr     string  `json:"addr,omitempty"`
	Rack     string  `json:"rack,omitempty"`
	Down     bool    `json:"down,omitempty"`
	Capacity int64   `json:"capacity"`
	Used     int64   `json:"used"`
	Free     int64   `json:"free"`
	Nodes    []Space `json:"nodes,omitempty"`
}

// FSChecksumRequest asks for HDFS's default checksum, or for its composite CRC.
type FSChecksumRequest struct {
	Path      string `json:"path"`
	Composite bool   `json:"composite,omitempty"`
}

// FileChecksum is a file's checksum, in hex.
type FileChecksum struct {
	Path      string `json:"path"`
	Algorithm string `json:"algorithm"`
	Sum       string `json:"sum"`
}

// XAttr is an extended attribute.
type XAttr struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// FSXAttrRequest names one of a path's extended attributes, or with no name all.
type FSXAttrRequest struct {
	Path string `json:"path"`
	XAttr
}

// FilePage is part of a directory, in order of name. A file lists itself.
type FilePage struct {
	Entries []FileInfo `json:"entries"`
	More    bool       `json:"more"`
}

// FileInfo describes a file or a directory.
type FileInfo struct {
	Path        string    `json:"path"`
	Dir         bool      `json:"dir"`
	Size        int64     `json:"size"`
	BlockSize   int64     `json:"block_size,omitempty"`
	Replication int       `json:"replication,omitempty"`
	Owner       string    `json:"owner"`
	Group       string    `json:"group"`
	Mode        FileMode  `json:"mode"`
	Modified    time.Time `json:"modified"`
	// Open is set while the file is being written.
	Open   bool        `json:"open,omitempty"`
	Blocks []FileBlock `json:"blocks,omitzero"`
}

// FileBlock is a block and the state of its replicas.
type FileBlock struct {
	ID     uint64 `json:"id,string"`
	Length int64  `json:"length"`
	// Replicas can be read now. Offline ones are on nodes that are down.
	Replicas []Replica `json:"replicas"`
	Offline  []Replica `json:"offline,omitempty"`
	Corrupt  []Replica `json:"corrupt,omitempty"`
	// Wanted is the file's replication, or the number of DataNodes if that is less.
	Wanted int `json:"wanted"`
	// Misplaced says that the replicas are all in one rack, of several.
	Misplaced bool `json:"misplaced,omitempty"`
	// Open marks a block that is being written. Length is then the least that it has.
	Open bool `json:"open,omitempty"`
}

// Replica is where a copy of a block lies.
type Replica struct {
	Addr string `json:"addr"`
	Rack string `json:"rack"`
}

// FileMode is permission bits, written in octal.
type FileMode uint16

// MarshalText implements encoding.TextMarshaler.
func (m FileMode) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%04o", uint16(m)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *FileMode) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 8, 10)
	if err != nil {
		return fmt.Errorf("%.20q is not a mode: give it in octal, from 000 to 1777", text)
	}
	*m = FileMode(n)
	return nil
}
