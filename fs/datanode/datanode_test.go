package datanode

import (
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

func TestBadWritesAreRefused(t *testing.T) {
	c := startCluster(t, 1)
	for kind, ways := range map[fault.Kind][]func(*transfer.WriteRequest){
		fault.Denied: {
			func(r *transfer.WriteRequest) { r.Token = transfer.Token{} },
			func(r *transfer.WriteRequest) { r.Header = header(transfer.OpRead, 1, 1) },
			func(r *transfer.WriteRequest) { r.NewStamp = 2 },
		},
		fault.Unsupported: {
			func(r *transfer.WriteRequest) { r.Stage = 7 },
			func(r *transfer.WriteRequest) { r.Checksum.Type = transfer.NoChecksum },
		},
	} {
		for _, spoil := range ways {
			req := transfer.WriteRequest{Header: header(transfer.OpWrite, 1, 1), Targets: c.targets(1), Stage: transfer.StageCreate, Checksum: transfer.DefaultChecksum}
			spoil(&req)
			_, err := c.links.Write(t.Context(), req)
			c.want(kind, err)
		}
	}

	w := c.create(2, 1)
	c.must(w.pipeline.Send(&transfer.Packet{Sums: []byte("sums"), Data: []byte("data")}))
	c.want(fault.Corrupt, w.pipeline.Await(0))
	for block, skip := range map[uint64]struct{ to, size int64 }{3: {512, 1}, 4: {5, 0}} { // a gap, and an end that is not
		w = c.create(block, 1).send(4)
		w.length = skip.to
		c.want(fault.Invalid, w.try(skip.size))
	}
	limited := transfer.Key{}.Header(transfer.Grant{Op: transfer.OpWrite, Block: 5, Stamp: 1, Limit: 1024}, time.Now())
	pipeline, err := c.links.Write(t.Context(), transfer.WriteRequest{Header: limited, Targets: c.targets(1), Stage: transfer.StageCreate, Checksum: transfer.DefaultChecksum})
	c.must(err)
	c.want(fault.Invalid, (&writer{c, pipeline, 0}).send(1024).try(1))

	c.create(6, 1).send(4).finish()
	_, err = c.connect(transfer.StageCreate, 6, 1, 1, 0, 1)
	c.want(fault.Exists, err)
	_, err = c.links.Read(t.Context(), 1, transfer.ReadRequest{Header: header(transfer.OpWrite, 6, 1), Length: 4})
	c.want(fault.Denied, err)
	c.expect(6, 1, 4, 1)
}

func TestOtherOperationsAreRefused(t *testing.T) {
	c := startCluster(t, 1)
	for _, op := range []byte{82, 83, 84, 87, 88, 89, 90} {
		socket, err := c.nodes[1].Dial(t.Context())
		c.must(err)
		_, err = socket.Write([]byte{0, 28, op, 0})
		c.must(err)
		var resp transfer.Response
		if c.must(transfer.NewConn(t.Context(), socket).Receive(&resp)); resp.Status != transfer.Unsupported {
			t.Errorf("operation %d got %+v", op, resp)
		}
	}
}

func TestResume(t *testing.T) {
	c := startCluster(t, 1)
	c.create(1, 1).send(2) // and freezes
	c.create(2, 1).send(2).finish()
	for block := uint64(1); block <= 2; block++ {
		w, err := c.connect(transfer.StageResume, block, 1, 2, 2, 1)
		c.must(err)
		w.length = 0
		w.send(4).finish()
		c.expect(block, 2, 4, 1)
	}
	c.create(3, 1).send(1, 1)
	c.restart(1)
	_, err := c.connect(transfer.StageResume, 3, 1, 2, 2, 1)
	c.want(fault.Unavailable, err) // its bytes were never synced
}

func TestALocalReadReportsDamage(t *testing.T) {
	c := startCluster(t, 1)
	c.create(1, 1).send(600_000).finish()
	c.links.UseLocal(1, c.nodes[1])
	c.expect(1, 1, 600_000, 1)
	c.rot(1, 500_000)
	got, err := c.read(1, 1, 1, 600_000)
	if c.want(fault.Corrupt, err); len(got) > 500_000 || len(c.nodes[1].suspects.take()) != 1 {
		t.Fatalf("%d bytes were served, or the damage was not reported", len(got))
	}
}

func TestDeletesAreFencedAndStamped(t *testing.T) {
	c := startCluster(t, 1)
	w, err := c.connect(transfer.StageCreate, 1, 5, 5, 0, 1)
	c.must(err)
	w.send(4).finish()
	order := func(term, serial, stamp uint64) error {
		_, err := Delete.Call(t.Context(), c.transport(), 1, DeleteOrder{group.Fence{Term: term}, serial, []namespace.Replica{replicaOf(1, stamp)}})
		return err
	}
	c.must(order(2, 7, 4))
	c.want(fault.Fenced, order(2, 6, 5))
	c.restart(1)
	c.want(fault.Fenced, order(1, 8, 5))
	_, err = Copy.Call(t.Context(), c.transport(), 1, BlockOrder{Fence: group.Fence{Term: 1}})
	c.want(fault.Fenced, err)
	c.expect(1, 5, 4, 1)

	c.must(order(2, 8, 5))
	c.restart(1)
	_, err = Visible.Call(t.Context(), c.transport(), 1, replicaOf(1, 5))
	c.want(fault.NotFound, err)
}
