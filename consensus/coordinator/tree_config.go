package coordinator

import (
	"bytes"
	"fmt"

	"bigc/consensus/gossip"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/znode"
)

// ServerID is a node's number in ZooKeeper's terms, where it must fit a signed long.
func ServerID(id peer.ID) uint64 { return uint64(id) &^ (1 << 63) }

// publish lists the roster in /zookeeper/config, as part of the command that changed
// it. The lines have no client address: Curator would take those for its connection
// string, and only the client knows by which address it can reach a node.
func (t *Tree) publish(at state.Moment, roster *Roster) {
	var config []byte
	for _, n := range roster.Nodes() {
		role := "observer"
		if n.Voter {
			role = "participant"
		}
		config = fmt.Appendf(config, "server.%d=%s:%d:%s\n", ServerID(n.ID), n.Addr(peer.Port), n.Addr(gossip.Port).Port(), role)
	}
	config = append(config, "version="...)
	cluster := &znode.Identity{Rank: znode.Cluster}
	if was, _ := t.znodes.Read(cluster, znode.ConfigPath); bytes.HasPrefix(was.Data(), config) {
		return
	}
	set := znode.Op{Verb: znode.SetData, Path: znode.ConfigPath, Data: fmt.Appendf(config, "%x", roster.Version), Version: znode.AnyVersion}
	_, _ = t.Apply(at, znode.AppendWrite(nil, znode.Tenure{}, cluster, []znode.Op{set})) // nothing refuses the cluster
}
