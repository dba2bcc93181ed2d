package hdfs

import (
	"bigc/fs/client"
	"bigc/fs/proto"
)

// appendStatus adds the fields of an HdfsFileStatusProto. Only a listing gives a name.
func appendStatus(f proto.Fields, name string, info *client.Info) proto.Fields {
	const directory, file = 1, 2
	kind := uint64(file)
	if info.Dir {
		kind = directory
	}
	var accessed int64
	if !info.Accessed.IsZero() {
		accessed = info.Accessed.UnixMilli()
	}
	return f.Varint(1, kind).String(2, name).Int(3, info.Size).
		Message(4, func(f proto.Fields) proto.Fields { return f.Varint(1, uint64(info.Mode)) }).
		String(5, info.Owner).String(6, info.Group).Int(7, info.Modified.UnixMilli()).Int(8, accessed).
		Int(10, int64(info.Replication)).Int(11, info.BlockSize).Varint(13, uint64(info.ID)).Int(14, int64(info.Children))
}
