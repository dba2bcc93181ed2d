package hdfs

import (
	"time"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/proto"
	"bigc/fs/transfer"
)

var dataNodeCalls = methods{"getReplicaVisibleLength": call.getReplicaVisibleLength}

func (c call) getReplicaVisibleLength() (proto.Fields, error) {
	var b namespace.Block
	if err := c.decode(proto.Into{1: extendedBlock(&b)}); err != nil {
		return nil, err
	}
	// The client has proved that it knows this password, or else there is no identifier.
	token := transfer.Token{Identifier: c.Token, Password: c.Key.Password(c.Token)}
	if _, err := c.Key.Check(token, transfer.OpRead, uint64(b.ID), uint64(b.Stamp), time.Now()); err != nil {
		return nil, err
	}
	length, err := c.Files.VisibleByID(c.ctx, b.ID) // the client believes the first answer, and this replica may be short
	return c.reply.Int(1, length), as(err, fault.NotFound, "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException")
}
