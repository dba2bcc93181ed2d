package hdfs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/fs/fstest"
	"bigc/fs/hadooprpc"
	"bigc/fs/namespace"
	"bigc/fs/proto"
	"bigc/fs/transfer"
)

// calls are all the methods, on a file system of one node that has alice's private /tmp/f.
type calls struct {
	testing.TB
	methods hadooprpc.Protocol
	cluster *fstest.Cluster
}

var alice, bob = hadooprpc.Session{Caller: trust.Caller{User: "alice"}}, hadooprpc.Session{Caller: trust.Caller{User: "bob"}}

func newCalls(t testing.TB) calls {
	cluster := fstest.New(t, 1, fstest.Options{})
	transport := cluster.Nodes[0].Transport
	c := calls{t, hadooprpc.Protocol{}, cluster}
	for _, protocol := range NewServer(nil, Config{
		Files: cluster.Clients[0], Book: transport.Book(), Self: transport.Self().ID, Key: fstest.Key,
	}).Protocols {
		maps.Copy(c.methods, protocol)
	}
	files := cluster.Clients[0].As(alice.Caller)
	w, err := files.Create(t.Context(), "/tmp/f", client.CreateOptions{})
	c.check(err)
	_, err = w.Write([]byte("text"))
	c.check(errors.Join(err, w.Close(), files.Chmod(t.Context(), "/tmp/f", 0o600)))
	return c
}

func (c calls) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c calls) call(who hadooprpc.Session, method string, request proto.Fields) (proto.Fields, error) {
	ctx, cancel := context.WithTimeout(c.Context(), 10*time.Second)
	defer cancel()
	return c.methods[method](ctx, &hadooprpc.Call{Session: &who, Request: request}, nil)
}

// located makes a call, and returns the LocatedBlockProto at the end of a path of fields.
func (c calls) located(who hadooprpc.Session, method string, request proto.Fields, path ...int) (b namespace.Block, token transfer.Token) {
	c.Helper()
	message, err := c.call(who, method, request)
	c.check(err)
	for _, field := range path {
		var inner []byte
		c.check(append(make(proto.Into, field), &inner).Decode(message))
		message = inner
	}
	c.check(proto.Into{1: extendedBlock(&b), 5: proto.Into{1: &token.Identifier, 2: &token.Password}.Decode}.Decode(message))
	if b.Length != 4 {
		c.Fatalf("%s gave the block %+v", method, b)
	}
	return b, token
}

func TestOnlyAReaderGetsBlockTokens(t *testing.T) {
	c := newCalls(t)
	file := func() proto.Fields { return proto.Fields{}.String(1, "/tmp/f") }
	for method, request := range map[string]proto.Fields{"getBlockLocations": file().Int(3, 4), "getLocatedFileInfo": file().Bool(2, true)} {
		if _, err := c.call(bob, method, request); !errors.Is(err, fault.Denied) {
			t.Errorf("bob's %s gave %v", method, err)
		}
	}
	if _, token := c.located(bob, "getListing", file().Bool(3, true), 1, 1, 12, 2); len(token.Password) > 0 {
		t.Error("a listing gave bob a token")
	}
	if _, token := c.located(bob, "getLocatedFileInfo", file(), 1, 12, 2); len(token.Password) > 0 {
		t.Error("a status gave bob a token")
	}

	b, token := c.located(alice, "getBlockLocations", file().Int(3, 4), 1, 2)
	if _, err := fstest.Key.Check(token, transfer.OpWrite, uint64(b.ID), uint64(b.Stamp), time.Now()); err == nil {
		t.Error("a reader's token allows writing")
	}
	holder := bob
	holder.Token = token.Identifier
	visible := func(who hadooprpc.Session, id namespace.BlockID) error {
		_, err := c.call(who, "getReplicaVisibleLength", proto.Fields{}.Bytes(1, proto.Fields{}.Varint(2, uint64(id)).Varint(3, uint64(b.Stamp))))
		return err
	}
	c.check(visible(holder, b.ID))
	if !errors.Is(visible(holder, b.ID+1), fault.Denied) || !errors.Is(visible(alice, b.ID), fault.Denied) {
		t.Error("a replica's length was told without its token")
	}
}

func TestPathsAreNotCleaned(t *testing.T) {
	c := newCalls(t)
	for _, path := range []string{"", "f", ".", "/tmp/x/../f", "/tmp//f", "/tmp/./f"} {
		if _, err := c.call(alice, "delete", proto.Fields{}.String(1, path).Bool(2, true)); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
	c.located(alice, "getListing", proto.Fields{}.String(1, "/tmp/").Bool(3, true), 1, 1, 12, 2)
}

func FuzzCalls(f *testing.F) {
	c := newCalls(f)
	names := slices.Sorted(maps.Keys(c.methods))
	block := proto.Fields{}.Varint(2, 1).Varint(3, 1).Int(4, -1)
	for i := range names {
		f.Add(uint8(i), []byte(nil))
		f.Add(uint8(i), []byte(proto.Fields{}.String(1, "/tmp/f").Int(2, -1).Int(3, 1<<62).Int(4, 3).Int(6, 1<<40).Int(7, -512)))
		f.Add(uint8(i), []byte(proto.Fields{}.Bytes(1, block).Bytes(2, block).Bytes(3, block).Bytes(4, nil).Int(5, 2)))
	}
	f.Fuzz(func(t *testing.T, method uint8, request []byte) {
		name := names[int(method)%len(names)]
		reply, err := calls{t, c.methods, c.cluster}.call(alice, name, request)
		if err == nil {
			err = proto.Into{}.Decode(reply)
		} else if fault.Of(err) != fault.Internal {
			err = nil
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	})
}

// Go's client shuns a standby for 5 s, and fails all its other calls meanwhile.
func TestAWantOfDataNodesIsNotTakenForAStandby(t *testing.T) {
	c := newCalls(t)
	c.cluster.Update(0, func(n *peer.Node) { n.Alive = false })
	_, err := c.call(alice, "append", proto.Fields{}.String(1, "/tmp/f").String(2, "w"))
	if err == nil || Exception(err) != "org.apache.hadoop.ipc.RetriableException" {
		t.Fatalf("got %v, as %s", err, Exception(err))
	}
}
