package api

import "bigc/consensus/znode"

// ZKRecord is a znode with all that an import keeps of it.
type ZKRecord struct {
	Path      string    `json:"path"`
	Data      []byte    `json:"data,omitzero"` // left out if null
	ACL       ZKGrants  `json:"acl,omitzero"`
	Container bool      `json:"container,omitzero"`
	TTLMillis int64     `json:"ttl_ms,omitzero"`
	Sequence  int64     `json:"sequence,omitzero"` // of the next sequential child, where the stat does not imply it
	Stat      ZnodeStat `json:"stat,omitzero"`
}

// NextSequence returns the number of the znode's next sequential child.
func (r ZKRecord) NextSequence() int64 {
	return max(r.Sequence, znode.Stat{Cversion: r.Stat.Cversion, NumChildren: r.Stat.NumChildren}.Sequence())
}

// ZKImportRequest adds znodes, parents first, from the subtree at Path of a tree that had reached Zxid.
type ZKImportRequest struct {
	ZKTarget
	Zxid   int64      `json:"zxid"`
	Znodes []ZKRecord `json:"znodes"`
}

// Ops returns the write that the request stands for.
func (req ZKImportRequest) Ops() []znode.Op {
	ops := make([]znode.Op, len(req.Znodes))
	for i, r := range req.Znodes {
		s := r.Stat
		ops[i] = znode.Op{Verb: znode.Import, Path: r.Path, Data: r.Data, ACL: r.ACL.Grants(), TTL: r.TTLMillis, Past: &znode.Past{
			Sequence: r.NextSequence(), Counted: r.Path != req.Path, Seen: znode.Zxid(req.Zxid),
			Stat: znode.Stat{
				Czxid: znode.Zxid(s.Czxid), Mzxid: znode.Zxid(s.Mzxid), Pzxid: znode.Zxid(s.Pzxid),
				Ctime: s.Ctime.UnixMilli(), Mtime: s.Mtime.UnixMilli(), Version: s.Version, Aversion: s.Aversion,
			},
		}}
		if r.Container {
			ops[i].Mode = znode.Container
		} else if r.TTLMillis != 0 {
			ops[i].Mode = znode.TTL
		}
	}
	return ops
}

// DescribeRecord is the reverse of Ops, for one znode.
func DescribeRecord(path string, op *znode.Op) ZKRecord {
	return ZKRecord{
		Path: path, Data: op.Data, ACL: DescribeACL(op.ACL), Container: op.Mode == znode.Container, TTLMillis: op.TTL,
		Sequence: op.Past.Sequence, Stat: DescribeZnode(op.Past.Stat),
	}
}
