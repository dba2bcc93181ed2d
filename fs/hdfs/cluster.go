package hdfs

import (
	"time"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/proto"
)

var clusterCalls = methods{
	"getServerDefaults":         call.getServerDefaults,
	"getFsStats":                call.getFsStats,
	"getFsReplicatedBlockStats": call.getFsReplicatedBlockStats,
	"getFsECBlockGroupStats":    call.getFsECBlockGroupStats,
	"getDatanodeReport":         call.getDatanodeReport,
	"setSafeMode":               call.setSafeMode,
	"getHAServiceState":         call.getServiceStatus,
	"getSlowDatanodeReport":     call.nothing, // no node is ever marked as slow
	"msync":                     call.nothing, // every read is linearizable already
}

// availabilityCalls are HAServiceProtocol. Any node that reaches the NameNode is active.
var availabilityCalls = methods{
	"getServiceStatus": call.getServiceStatus,
	"monitorHealth":    call.monitorHealth,
}

func (c call) getServerDefaults() (proto.Fields, error) {
	const chunk, packet, buffer, crc32c = 512, 64 << 10, 4096, 2
	return c.reply.Message(1, func(f proto.Fields) proto.Fields {
		return f.Int(1, namespace.DefaultBlockSize).Int(2, chunk).Int(3, packet).Int(4, namespace.DefaultReplication).
			Int(5, buffer).Int(7, int64(namespace.TrashInterval/time.Minute)).Int(8, crc32c).
			String(9, "") // there is no key provider, whatever the client's settings say
	}), nil
}

func (c call) getFsStats() (proto.Fields, error) {
	blocks, err := c.Files.Census(c.ctx)
	if err != nil {
		return nil, err
	}
	space, _ := c.Files.Usage(c.ctx)
	return c.reply.Int(1, space.Capacity).Int(2, space.Used).Int(3, space.Free).
		Int(4, int64(blocks.Short)).Int(5, int64(blocks.Corrupt)).Int(6, int64(blocks.Missing)), nil
}

// uncounted stands for a figure that the protocol demands and bigc does not keep.
const uncounted = -1

func (c call) getFsReplicatedBlockStats() (proto.Fields, error) {
	blocks, err := c.Files.Census(c.ctx)
	return c.reply.Int(1, int64(blocks.Short)).Int(2, int64(blocks.Corrupt)).Int(3, int64(blocks.Missing)).
		Int(4, uncounted).Int(5, uncounted).Int(6, uncounted), err
}

// getFsECBlockGroupStats counts erasure-coded blocks, of which there are none.
func (c call) getFsECBlockGroupStats() (proto.Fields, error) {
	return c.reply.Int(1, 0).Int(2, 0).Int(3, 0).Int(4, 0).Int(5, 0), nil
}

func (c call) getDatanodeReport() (proto.Fields, error) {
	const all, live, dead, draining = 1, 2, 3, 4
	var want uint64
	if err := c.decode(proto.Into{1: &want}); err != nil {
		return nil, err
	}
	_, nodes := c.Files.Usage(c.ctx)
	for _, n := range nodes {
		if want != all && (want != live || !n.Node.Alive) && (want != dead || n.Node.Alive) && (want != draining || !n.Node.Draining) {
			continue
		}
		c.reply = c.reply.Message(1, func(f proto.Fields) proto.Fields {
			f = appendNode(f, n.Node, n.Node.ID.String()).Int(2, n.Capacity).Int(3, n.Used).Int(4, n.Free).Int(5, n.Used).
				Bool(10, n.Node.Draining).Int(17, int64(n.Replicas)) // as an AdminState, 1 is decommissioning
			if n.Answered {
				f = f.Int(6, time.Now().UnixMilli())
			}
			return f
		})
	}
	return c.reply, nil
}

// setSafeMode answers whether safe mode is on, which it never is.
func (c call) setSafeMode() (proto.Fields, error) {
	const enter = 2
	var action uint64
	if err := c.decode(proto.Into{1: &action}); err != nil {
		return nil, err
	}
	if action == enter {
		return nil, fault.Unsupported.Errorf("bigc has no safe mode, and `bigc backup` needs none")
	}
	return c.verdict(false, c.reachNameNode())
}

func (c call) reachNameNode() error {
	_, err := c.fs.Stat(c.ctx, "/")
	return err
}

func (c call) getServiceStatus() (proto.Fields, error) {
	const active = 1
	return c.reply.Varint(1, active), c.reachNameNode()
}

func (c call) monitorHealth() (proto.Fields, error) { return c.reply, c.reachNameNode() }
