package coordinator

import (
	"net/netip"
	"testing"

	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/znode"
)

func TestConfigFollowsTheRoster(t *testing.T) {
	tree := NewTree()
	roster := &Roster{Version: 26, Members: []Member{
		{Node: peer.Node{ID: 1, IP: netip.MustParseAddr("10.0.0.1"), Voter: true}},
		{Node: peer.Node{ID: 1<<63 + 2, IP: netip.MustParseAddr("fd00::2"), PortOffset: 100}},
	}}
	tree.publish(state.Moment{}, roster)
	roster.Version++ // a change that is no news to ZooKeeper's clients
	tree.publish(state.Moment{}, roster)
	const want = "server.1=10.0.0.1:7471:7472:participant\nserver.2=[fd00::2]:7571:7572:observer\nversion=1a"
	if e, _ := tree.znodes.Read(&znode.Identity{}, znode.ConfigPath); string(e.Data()) != want || e.Stat().Version != 1 {
		t.Fatalf("version %d is %q", e.Stat().Version, e.Data())
	}
}
