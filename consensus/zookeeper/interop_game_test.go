//go:build interop

package zookeeper

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/coordinator"
	"bigc/consensus/znode"
)

// game is three clients of one server, which make random requests and describe what
// comes of them in words that do not depend on the server. The first is anonymous,
// the second has a digest, and the third logs in by SASL.
type game struct {
	t       *testing.T
	addr    string
	rng     *rand.Rand
	top     string
	players [3]*wire
	// Zxids are numbered as they first appear, since Apache also spends them on failures.
	numbers map[int64]int
	zxids   []int64
}

func newGame(t *testing.T, addr string, seed uint64) *game {
	g := &game{t: t, addr: addr, rng: rand.New(rand.NewPCG(seed, 0)), top: fmt.Sprint("/seed", seed), zxids: []int64{0}}
	g.numbers = map[int64]int{0: 0, -1: -1}
	for i := range g.players {
		g.join(i, new(wire))
	}
	g.players[0].do(create(g.top, znode.Persistent), nil)
	g.overheard(true)
	return g
}

// join connects player i with the session that old had, or else with a new one.
func (g *game) join(i int, old *wire) {
	w := dial(g.t, home, g.addr).greet(coordinator.SessionRequest{ID: old.id, Password: old.password, Timeout: znode.MaxTimeout})
	switch g.players[i] = w; i {
	case 1:
		w.do(authCall("digest"), nil)
	case 2:
		w.logIn("bob", "secret")
	}
}

func (g *game) end() {
	for _, w := range g.players {
		g.call(w, call{op: opCloseSession})
	}
}

func (g *game) play() (call, string) {
	i := g.rng.IntN(len(g.players))
	w, request := g.players[i], g.request(i)
	outcome := g.call(w, request)
	switch {
	case request.op == opCloseSession:
		w.wantEnd()
		late := dial(g.t, home, g.addr).greet(coordinator.SessionRequest{ID: w.id, Password: w.password})
		outcome += fmt.Sprint(" resumed as ", late.id, late.timeout)
		g.join(i, new(wire))
	case strings.HasPrefix(outcome, "-115 "):
		w.wantEnd()
		g.join(i, w)
	case strings.HasPrefix(outcome, "-6 "): // only Apache hangs up
		g.join(i, w)
	}
	if changesTree(request.op) {
		outcome += g.overheard(request.op != opCloseSession) // Apache removes ephemerals in no order
	}
	return request, outcome
}

func changesTree(op opcode) bool {
	return slices.Contains([]opcode{opCreate, opCreate2, opCreateContainer, opCreateTTL, opDelete, opSetData, opSetACL, opMulti, opCloseSession}, op)
}

// overheard describes the events that have yet to be read.
func (g *game) overheard(inOrder bool) (s string) {
	for _, w := range g.players {
		w.write(w.encode(syncCall))
	}
	for i, w := range g.players {
		_, events := g.await(w)
		if !inOrder {
			slices.Sort(events)
		}
		s += fmt.Sprintf("; %d hears %q", i, events)
	}
	return s
}

// await reads the reply to the last request, and the events before it.
func (g *game) await(w *wire) (r reply, events []string) {
	const pingXid = -2 // Apache answers a ping with it, whatever was sent
	for r = w.reply(); r.xid == -1; r = w.reply() {
		events = append(events, fmt.Sprint(g.zxid(int64(r.zxid)), r.code, g.describe(r.reader, "iis")))
	}
	if r.xid != w.xid && r.xid != pingXid {
		g.t.Fatalf("request %d got the reply to %d", w.xid, r.xid)
	}
	return r, events
}

func (g *game) call(w *wire, c call) string {
	w.write(w.encode(c))
	r, events := g.await(w)
	var body []any
	if r.code == codeOK {
		body = g.describe(r.reader, replyShapes[c.op])
	}
	if c.op == opCloseSession { // a client has dropped its watches by then
		events = nil
	}
	return fmt.Sprintf("%d %v, with %q left over (%t), after %q", r.code, body, r.rest, r.bad, events)
}

// replyShapes has a letter for each field of a reply, as describe reads them.
var replyShapes = map[opcode]string{
	opCreate: "s", opCreate2: "sS", opCreateContainer: "sS", opCreateTTL: "sS", opDelete: "", opSetData: "S", opSetACL: "S",
	opExists: "S", opGetData: "bS", opGetACL: "AS", opGetChildren: "l", opGetChildren2: "lS", opMulti: "M", opMultiRead: "M",
	opGetEphemerals: "l", opGetAllChildrenNumber: "i", opSync: "s", opPing: "", opAuth: "", opWhoAmI: "W", opCloseSession: "",
	opAddWatch: "i", opCheckWatches: "", opRemoveWatches: "", opSetWatches: "", opSetWatches2: "",
}

func (g *game) describe(r *reader, shape string) (fields []any) {
	add := func(values ...any) { fields = append(fields, values...) }
	for _, field := range shape {
		switch field {
		case 'i':
			add(r.int())
		case 's':
			add(r.string())
		case 'b':
			add(fmt.Sprintf("%#v", r.buffer()))
		case 'l':
			add(slices.Sorted(slices.Values(r.strings())))
		case 'A':
			add(r.acl())
		case 'S':
			czxid, mzxid, ctime, mtime := r.long(), r.long(), r.long(), r.long()
			add(g.zxid(czxid), g.zxid(mzxid), ctime <= mtime, r.int(), r.int(), r.int(), g.session(r.long()), r.int(), r.int(), g.zxid(r.long()))
		case 'W':
			var ids []string
			for range r.int() {
				ids = append(ids, r.string()+":"+r.string())
			}
			add(slices.Sorted(slices.Values(ids)))
		case 'M':
			for done := false; !done && !r.bad; {
				op, last, code := opcode(r.int()), r.bool(), r.int()
				if done = last; op == opError && !done {
					add(r.int())
				}
				add(op, code, g.describe(r, replyShapes[op]))
			}
		}
	}
	return fields
}

func (g *game) zxid(zxid int64) int {
	if _, known := g.numbers[zxid]; !known {
		g.numbers[zxid], g.zxids = len(g.zxids), append(g.zxids, zxid)
	}
	return g.numbers[zxid]
}

// session returns which player has the session, or -1.
func (g *game) session(id int64) any {
	if id == 0 {
		return "none"
	}
	return slices.IndexFunc(g.players[:], func(w *wire) bool { return w.id == znode.SessionID(id) })
}
