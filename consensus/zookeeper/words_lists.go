package zookeeper

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"bigc/consensus/znode"
)

// A list of paths is cut short at these, as writes wait while it is made.
const (
	maxListed    = 100_000
	maxListBytes = 16 << 20
)

// opNames are ZooKeeper's abbreviations.
var opNames = map[opcode]string{
	opCreate: "CREA", opCreate2: "CREA", opCreateContainer: "CREA", opCreateTTL: "CREA", opDelete: "DELE",
	opExists: "EXIS", opGetData: "GETD", opSetData: "SETD", opGetACL: "GETA", opSetACL: "SETA",
	opGetChildren: "GETC", opGetChildren2: "GETC", opSync: "SYNC", opPing: "PING", opMulti: "MULT", opMultiRead: "MLTR",
	opCheckWatches: "CHKW", opRemoveWatches: "REMW", opSetWatches: "SETW", opSetWatches2: "STW2", opAddWatch: "ADDW",
	opGetEphemerals: "GETE", opGetAllChildrenNumber: "GETACN", opWhoAmI: "HOMI",
}

// clients lists the reader's own connections, or all of them for a superuser.
func (r *report) clients(inFull bool) {
	for _, c := range r.conns {
		if !r.reader.Caller.Super && c.from.source() != r.reader.source() {
			continue
		}
		t := c.trafficSoFar()
		r.printf(" /%s[1](queued=%d,recved=%d,sent=%d", c.from.Addr, t.queued, t.received(), t.sent)
		if inFull {
			r.printf(",sid=%#x,lop=%s,est=%d,to=%d", c.session.Tenure.Session, cmp.Or(opNames[t.lastOp], "NA"), c.began.UnixMilli(), c.session.Timeout.Milliseconds())
			r.printf(",lcxid=%#x,lzxid=%#x,lresp=%d", t.lastXid, t.lastZxid, max(started.Add(t.lastAt).UnixMilli(), c.began.UnixMilli()))
			r.printf(",llat=%d,minlat=%d,avglat=%d,maxlat=%d", t.lastTook.Milliseconds(), t.least.Milliseconds(), t.mean().Milliseconds(), t.most.Milliseconds())
		}
		r.printf(")\n")
	}
	r.printf("\n")
}

// full reports whether a list of so many paths must end, and if so says that it did.
func (r *report) full(listed int) bool {
	if listed < maxListed && r.Len() < maxListBytes {
		return false
	}
	r.printf("(cut short)\n")
	return true
}

// printable quotes a path that could drive a terminal. A watch may be set on any text.
func printable(path string) string {
	if znode.CheckPath(path) != nil {
		return strconv.Quote(path)
	}
	return path
}

// eachWatch calls see with each connection's watched paths, in order.
func (r *report) eachWatch(see func(id znode.SessionID, paths []string)) {
	listed, size := 0, 0
	for _, c := range r.conns {
		paths := c.session.WatchedPaths(maxListed - listed)
		for i, path := range paths {
			if size += len(path); size > maxListBytes {
				paths, listed = paths[:i], maxListed
				break
			}
			paths[i] = printable(path)
		}
		if slices.Sort(paths); len(paths) > 0 {
			see(c.session.Tenure.Session, slices.Compact(paths))
		}
		if listed += len(paths); r.full(listed) {
			return
		}
	}
}

func (r *report) watchesBySession() {
	r.eachWatch(func(id znode.SessionID, paths []string) {
		r.printf("%#x\n", id)
		for _, path := range paths {
			r.printf("\t%s\n", path)
		}
	})
	r.printf("\n")
}

func (r *report) watchesByPath() {
	watchers := map[string][]znode.SessionID{}
	r.eachWatch(func(id znode.SessionID, paths []string) {
		for _, path := range paths {
			watchers[path] = append(watchers[path], id)
		}
	})
	for _, path := range slices.Sorted(maps.Keys(watchers)) {
		r.printf("%s\n", path)
		for _, id := range watchers[path] {
			r.printf("\t%#x\n", id)
		}
	}
	r.printf("\n")
}

// sessions lists those of the whole cluster, and then their ephemeral znodes.
func (r *report) sessions() {
	r.server.tree.View(func(t *znode.Tree) {
		all := t.Sessions()
		r.printf("SessionTracker dump:\nGlobal Sessions(%d):\n", len(all))
		var owners []znode.SessionID
		for _, id := range all {
			r.printf("\t%#x\n", id)
			for range t.Ephemerals(id) {
				owners = append(owners, id)
				break
			}
		}
		r.printf("ephemeral nodes dump:\nSessions with Ephemerals (%d):\n", len(owners))
		listed := 0
		for _, id := range owners {
			r.printf("%#x:\n", id)
			for path := range t.Ephemerals(id) {
				if r.full(listed) {
					return
				}
				r.printf("\t%s\n", path)
				listed++
			}
		}
	})
}
