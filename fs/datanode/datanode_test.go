package datanode

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// rig is one DataNode, which the test drives over its own transport.
type rig struct {
	*testing.T
	config Config
	links  *transfer.Links
}

const self peer.ID = 1

func start(t *testing.T) *rig {
	node := grouptest.New(t, 1).Nodes[0]
	r := &rig{T: t, config: Config{Dir: node.Dir, Transport: node.Transport, Key: transfer.Key{9}, Log: slog.New(slog.DiscardHandler)}}
	r.config.Space = func(string) (uint64, uint64, error) { return 1 << 30, 1 << 30, nil }
	r.restart()
	return r
}

func (r *rig) restart() {
	_, err := Open(r.config)
	r.must(err)
	r.links = transfer.NewLinks(r.config.Transport.Dial)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(kind fault.Kind, err error) {
	r.Helper()
	if !errors.Is(err, kind) {
		r.Fatalf("got %v, want %q", err, kind)
	}
}

func (r *rig) request(block, stamp uint64) transfer.WriteRequest {
	return transfer.WriteRequest{
		Header:  r.config.Key.Header(transfer.Grant{Op: transfer.OpWrite, Block: block, Stamp: stamp, Limit: 1024}, time.Now()),
		Targets: []transfer.Target{transfer.TargetOf(r.config.Transport.Self())}, Stage: transfer.StageCreate, Checksum: transfer.DefaultChecksum,
	}
}

func packet(offset int64, data string) *transfer.Packet {
	p := &transfer.Packet{Offset: offset, Data: []byte(data), Last: data == ""}
	transfer.DefaultChecksum.Sum(p)
	return p
}

// write leaves the pipeline open, as a writer that has frozen would.
func (r *rig) write(req transfer.WriteRequest, packets ...*transfer.Packet) error {
	pipeline, err := r.links.Write(r.Context(), req)
	for _, p := range packets {
		if err == nil {
			err = errors.Join(pipeline.Send(p), pipeline.Await(p.Seq))
		}
	}
	return err
}

func (r *rig) read(block, stamp uint64, length int64) (string, error) {
	header := r.config.Key.Header(transfer.Grant{Op: transfer.OpRead, Block: block, Stamp: stamp}, time.Now())
	d, err := r.links.Read(r.Context(), self, transfer.ReadRequest{Header: header, Length: length})
	if err != nil {
		return "", err
	}
	defer d.Close()
	p, err := d.Next()
	if err != nil {
		return "", err
	}
	return string(p.Data), nil
}

func (r *rig) expect(block, stamp uint64, want string) {
	r.Helper()
	if got, err := r.read(block, stamp, int64(len(want))); got != want {
		r.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestBadWritesAreRefused(t *testing.T) {
	r := start(t)
	unsigned, appending, unchecked := r.request(1, 1), r.request(1, 1), r.request(1, 1)
	unsigned.Token, appending.Stage, unchecked.Checksum.Type = transfer.Token{}, 7, transfer.NoChecksum
	r.want(fault.Denied, r.write(unsigned))
	r.want(fault.Unsupported, r.write(appending))
	r.want(fault.Unsupported, r.write(unchecked))

	damaged := packet(0, "data")
	damaged.Data[0]++
	r.want(fault.Corrupt, r.write(r.request(2, 1), damaged))
	r.want(fault.Invalid, r.write(r.request(3, 1), packet(512, "after a gap")))
	r.want(fault.Invalid, r.write(r.request(4, 1), packet(0, string(make([]byte, 1025)))))
	r.want(fault.Invalid, r.write(r.request(5, 1), packet(0, "data"), packet(5, "")))

	r.must(r.write(r.request(6, 1), packet(0, "data"), packet(4, "")))
	r.want(fault.Exists, r.write(r.request(6, 1)))
	_, err := r.links.Read(t.Context(), self, transfer.ReadRequest{Header: r.request(6, 1).Header, Length: 4})
	r.want(fault.Denied, err)
	r.expect(6, 1, "data")
}

func TestResume(t *testing.T) {
	r := start(t)
	resume := func(block uint64) transfer.WriteRequest {
		req := r.request(block, 2)
		req.Stage, req.Stamp, req.NewStamp, req.Acked, req.Sent = transfer.StageResume, 1, 2, 2, 4
		return req
	}
	r.must(r.write(r.request(1, 1), packet(0, "da")))
	r.must(r.write(resume(1), packet(0, "data"), packet(4, "")))
	r.expect(1, 2, "data")

	r.must(r.write(r.request(2, 1), packet(0, "data"), packet(4, "")))
	r.must(r.write(resume(2), packet(4, "")))
	r.expect(2, 2, "data")

	r.must(r.write(r.request(3, 1), packet(0, "d"), packet(0, "da")))
	r.restart()
	r.want(fault.Unavailable, r.write(resume(3))) // its bytes were never synced
}

func TestDeletesAreFencedAndStamped(t *testing.T) {
	r := start(t)
	r.must(r.write(r.request(1, 5), packet(0, "data"), packet(4, "")))
	order := func(term, serial, stamp uint64) error {
		o := DeleteOrder{group.Fence{Term: term}, serial, []namespace.Replica{replicaOf(1, stamp)}}
		_, err := Delete.Call(t.Context(), r.config.Transport, self, o)
		return err
	}
	r.must(order(2, 7, 4))
	r.want(fault.Fenced, order(2, 6, 5))
	r.restart()
	r.want(fault.Fenced, order(1, 8, 5))
	_, err := Copy.Call(t.Context(), r.config.Transport, self, BlockOrder{Fence: group.Fence{Term: 1}})
	r.want(fault.Fenced, err)
	r.expect(1, 5, "data")

	r.must(order(2, 8, 5))
	if got, err := r.read(1, 5, 4); err == nil {
		t.Fatalf("read %q after the delete", got)
	}
}
