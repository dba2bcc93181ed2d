package api

import (
	"time"

	"bigc/consensus/znode"
)

// The calls on the znode tree.
var (
	ZKList   = Endpoint[ZKListRequest, ZKPage]("/v1/zk/ls")
	ZKWalk   = Endpoint[ZKWalkRequest, ZKWalkPage]("/v1/zk/walk")
	ZKGet    = Endpoint[ZKTarget, Znode]("/v1/zk/get")
	ZKGetACL = Endpoint[ZKTarget, ZKACL]("/v1/zk/getacl")
	ZKSet    = Endpoint[ZKSetRequest, ZKWritten]("/v1/zk/set")
	ZKSetACL = Endpoint[ZKSetACLRequest, ZKWritten]("/v1/zk/setacl")
	ZKCreate = Endpoint[ZKCreateRequest, ZKWritten]("/v1/zk/create")
	ZKDelete = Endpoint[ZKDeleteRequest, None]("/v1/zk/rm")
	ZKWatch  = Endpoint[ZKWatchRequest, ZKChanges]("/v1/zk/watch")
	ZKImport = Endpoint[ZKImportRequest, None]("/v1/zk/import")
)

// ZKTarget begins every request on the tree. Auth has digest credentials, each as user:password.
type ZKTarget struct {
	Path string   `json:"path"`
	Auth []string `json:"auth,omitempty"`
}

// Credentials returns Auth, from whichever request holds it.
func (t ZKTarget) Credentials() []string { return t.Auth }

// ZKListRequest asks for a znode's children, from the name From on.
type ZKListRequest struct {
	ZKTarget
	From string `json:"from,omitempty"`
}

// ZKPage is some of a znode's children, in order. Next, if set, is the next page's From.
type ZKPage struct {
	Names []string `json:"names"`
	Next  string   `json:"next,omitempty"`
}

// ZKWalkRequest asks for a znode and all under it, parents first, going on after the path After.
// Unless Whole is set, the records have only their paths.
type ZKWalkRequest struct {
	ZKTarget
	After string `json:"after,omitempty"`
	Whole bool   `json:"whole,omitempty"`
	Alone bool   `json:"alone,omitempty"` // nothing under it
}

// ZKWalkPage is a part of a walk, as of Zxid. Hidden lists those that the caller may not read,
// and Masked those whose password hashes it may not see.
type ZKWalkPage struct {
	Znodes []ZKRecord `json:"znodes"`
	Hidden []string   `json:"hidden,omitempty"`
	Masked []string   `json:"masked,omitempty"`
	More   bool       `json:"more,omitempty"`
	Zxid   int64      `json:"zxid"`
}

// ZKSetRequest replaces a znode's data: at any version, unless one is given.
type ZKSetRequest struct {
	ZKTarget
	Data    []byte `json:"data"`
	Version *int32 `json:"version,omitempty"`
}

// ZKACL is a znode's ACL, and how often it has been set.
type ZKACL struct {
	ACL      ZKGrants `json:"acl"`
	Aversion int32    `json:"aversion"`
}

// ZKSetACLRequest replaces a znode's ACL: at any version of the ACL, unless one is given.
type ZKSetACLRequest struct {
	ZKTarget
	ACL     ZKGrants `json:"acl"`
	Version *int32   `json:"version,omitempty"`
}

// ZKCreateRequest makes a znode. With no ACL it is open to all.
type ZKCreateRequest struct {
	ZKTarget
	Data       []byte   `json:"data"`
	ACL        ZKGrants `json:"acl,omitempty"`
	Sequential bool     `json:"sequential,omitempty"`
	Parents    bool     `json:"parents,omitempty"`
	Container  bool     `json:"container,omitempty"`
	TTLMillis  *int64   `json:"ttl_ms,omitempty"`
}

// ZKDeleteRequest deletes one znode, or else a whole subtree at any version.
type ZKDeleteRequest struct {
	ZKTarget
	Version   *int32 `json:"version,omitempty"`
	Recursive bool   `json:"recursive,omitempty"`
}

// ZKWatchRequest waits a little for changes. Feed and Next come from the last answer.
type ZKWatchRequest struct {
	ZKTarget
	Recursive bool   `json:"recursive,omitempty"`
	Once      bool   `json:"once,omitempty"` // no call will follow the first events
	Feed      string `json:"feed,omitempty"`
	Next      int    `json:"next,omitempty"`
}

// ZKChanges has the next events. If Feed is not the one asked for, some may have been missed.
type ZKChanges struct {
	Feed   string    `json:"feed"`
	Events []ZKEvent `json:"events"`
	Next   int       `json:"next"`
}

// ZKEvent says that a znode was "created", "deleted" or "changed", or that its "children" were.
type ZKEvent struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Zxid int64  `json:"zxid,omitempty"`
}

// Znode is a znode with its data, which is null if a client stored null.
type Znode struct {
	Path string    `json:"path"`
	Data []byte    `json:"data"`
	Stat ZnodeStat `json:"stat"`
}

// ZKWritten is a znode as a write left it.
type ZKWritten struct {
	Path string    `json:"path"`
	Stat ZnodeStat `json:"stat"`
}

// ZnodeStat is ZooKeeper's Stat.
type ZnodeStat struct {
	Czxid          int64     `json:"czxid"`
	Mzxid          int64     `json:"mzxid"`
	Pzxid          int64     `json:"pzxid"`
	Ctime          time.Time `json:"ctime"`
	Mtime          time.Time `json:"mtime"`
	Version        int32     `json:"version"`
	Cversion       int32     `json:"cversion"`
	Aversion       int32     `json:"aversion"`
	EphemeralOwner uint64    `json:"ephemeral_owner"`
	DataLength     int32     `json:"data_length"`
	NumChildren    int32     `json:"num_children"`
}

// DescribeZnode returns a stat as the API gives it.
func DescribeZnode(s znode.Stat) ZnodeStat {
	return ZnodeStat{
		Czxid: int64(s.Czxid), Mzxid: int64(s.Mzxid), Pzxid: int64(s.Pzxid),
		Ctime: time.UnixMilli(s.Ctime).UTC(), Mtime: time.UnixMilli(s.Mtime).UTC(),
		Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion,
		EphemeralOwner: uint64(s.EphemeralOwner), DataLength: s.DataLength, NumChildren: s.NumChildren,
	}
}
