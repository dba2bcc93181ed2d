package zookeeper

import (
	"bytes"
	"sync/atomic"
	"testing"

	"bigc/consensus/coordinator"
	"bigc/consensus/state"
	"bigc/consensus/znode"
)

func FuzzGreeting(f *testing.F) {
	f.Add(greeting(coordinator.SessionRequest{Password: make([]byte, 16)}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		frame, _ := readFrame(bytes.NewReader(stream), maxGreeting)
		if req, _ := (&reader{rest: frame}).greeting(); len(req.Password) > maxGreeting {
			t.Fatalf("a password of %d bytes", len(req.Password))
		}
	})
}

// Whatever decodes must apply without harm, and get one whole frame for a reply.
func FuzzRequests(f *testing.F) {
	f.Add(new(wire).encode(create("/a", 2), createContainer("/b"), createTTL("/b/c", 1), remove("/b/c"), read(opGetData, "/b", 1)))
	f.Add(new(wire).encode(multi(opMulti, create("/a", 1), setData("/a", []byte("x"))), multi(opMultiRead, read(opGetChildren, "/", 0))))
	f.Add(new(wire).encode(addWatch("/", recursive), call{opSetWatches2, make([]byte, 28)}, call{opSASL, make([]byte, 4)}, call{opAuth, make([]byte, 12)}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		tree, in := znode.New(), bytes.NewReader(stream)
		tenure, err := tree.Apply(state.Moment{}, znode.OpenSession(nil, znode.MaxTimeout))
		must(t, err)
		for {
			frame, err := readFrame(in, maxFrame)
			if err != nil {
				return
			}
			var b body
			c, r := &conn{out: newOutbox(newShare(new(atomic.Int64)), func() {}), session: &coordinator.Session{}}, reader{rest: frame}
			req := r.request(&b)
			switch req.watch = false; {
			case r.bad:
				continue
			case req.write:
				result, err := tree.Apply(state.Moment{}, znode.AppendWrite(nil, tenure.(znode.Tenure), c.session.Who(), b.ops))
				must(t, err)
				c.replyWrite(tree, &req, result.(*znode.Result))
			case req.op == opMultiRead:
				c.replyMultiRead(tree, &req, b.reads)
			default:
				c.replyRead(tree, &req)
			}
			var sent bytes.Buffer
			c.out.close()
			c.out.send(&sent)
			if reply, err := readFrame(&sent, 2*maxReply); err != nil || sent.Len() > 0 || !bytes.Equal(reply[:4], frame[:4]) {
				t.Fatalf("op %d got %q, %v, and %d bytes more", req.op, reply, err, sent.Len())
			}
		}
	})
}
