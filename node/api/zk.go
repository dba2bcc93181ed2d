package api

import "time"

// The calls on the znode tree.
var (
	ZKList   = Endpoint[ZKListRequest, ZKPage]("/v1/zk/ls")
	ZKGet    = Endpoint[ZKGetRequest, Znode]("/v1/zk/get")
	ZKSet    = Endpoint[ZKSetRequest, ZKWritten]("/v1/zk/set")
	ZKCreate = Endpoint[ZKCreateRequest, ZKWritten]("/v1/zk/create")
	ZKDelete = Endpoint[ZKDeleteRequest, None]("/v1/zk/rm")
)

// ZKListRequest asks for a znode's children, from the name From on.
type ZKListRequest struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
}

// ZKPage is some of a znode's children, in order. Next, if set, is the next page's From.
type ZKPage struct {
	Names []string `json:"names"`
	Next  string   `json:"next,omitempty"`
}

// ZKGetRequest asks for a znode.
type ZKGetRequest struct {
	Path string `json:"path"`
}

// ZKSetRequest replaces a znode's data: at any version, unless one is given.
type ZKSetRequest struct {
	Path    string `json:"path"`
	Data    []byte `json:"data"`
	Version *int32 `json:"version,omitempty"`
}

// ZKCreateRequest makes a persistent znode that is open to all.
type ZKCreateRequest struct {
	Path       string `json:"path"`
	Data       []byte `json:"data"`
	Sequential bool   `json:"sequential,omitempty"`
	Parents    bool   `json:"parents,omitempty"`
}

// ZKDeleteRequest deletes one znode, or else a whole subtree at any version.
type ZKDeleteRequest struct {
	Path      string `json:"path"`
	Version   *int32 `json:"version,omitempty"`
	Recursive bool   `json:"recursive,omitempty"`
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
