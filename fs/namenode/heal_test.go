package namenode

import (
	"testing"

	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/namespace"
)

func TestOnlyAListedReplicaCanBeReported(t *testing.T) {
	c, ns := grouptest.New(t, 1), namespace.New()
	g := c.Group("namenode", func(int) state.Machine { return ns })[0]
	n, h := New(Config{Group: g, Namespace: ns, Transport: c.Nodes[0].Transport}), &healer{}
	n.healer.Store(h)
	create := command{Caller: trust.System, Create: &namespace.Create{Path: "/f", Pipeline: []peer.ID{1}}}
	file, err := group.Write[[]byte, namespace.Info](Submit).Do(t.Context(), g, trust.System, state.Encode(create))
	if err != nil {
		t.Fatal(err)
	}
	id := file.Blocks[0].ID
	for node := range peer.ID(100) {
		n.suspect(id, node)
		n.suspect(id+1, node)
	}
	if jobs := h.queue.jobs; len(jobs) != 1 || len(jobs[id].suspects) != 1 {
		t.Fatalf("the jobs are %v", jobs)
	}
}
