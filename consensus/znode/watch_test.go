package znode

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"bigc/consensus/fault"
)

func TestWatches(t *testing.T) {
	r := newRig(t)
	var told []string
	w := &Watcher{Notify: func(e Event) { told = append(told, fmt.Sprint(e.Type, e.Path)) }}
	expect := func(want string, ops ...Op) {
		t.Helper()
		r.do(ops...)
		if got := strings.Join(told, " "); got != want {
			t.Fatalf("told %q, want %q", got, want)
		}
		told = nil
	}
	watch := func(watches ...Watch) {
		for _, watch := range watches {
			if err := r.watches.Add(w, watch); err != nil {
				t.Fatal(err)
			}
		}
	}
	watch(Watch{"/a", DataWatch}, Watch{"/a", DataWatch}, Watch{"/", ChildWatch})
	r.want(fault.NotFound, create("/a", Persistent), remove("/b"))
	expect("1/a 4/", create("/a", Persistent))
	expect("", set("/a", "unwatched"))
	watch(Watch{"/a", DataWatch}, Watch{"/a", ChildWatch})
	expect("", Op{Verb: SetACL, Path: "/a", ACL: Open})
	expect("2/a", remove("/a"))
	watch(Watch{"/secret", DataWatch})
	expect("", create("/secret", Persistent, Grant{Write, "world", "anyone"}))
	if r.watches.Len() != 0 || w.weight != 0 {
		t.Fatalf("%d watches are left", r.watches.Len())
	}

	r.do(create("/same", 0), create("/changed", 0), create("/gone", 0))
	held := Held{
		Since: r.Zxid(), Data: []string{"/same", "/changed", "/gone", "/secret"},
		Absent: []string{"/new", "/later", "/secret"}, Children: []string{"/same", "/", "/gone"},
	}
	r.do(set("/changed", ""), set("/secret", ""), remove("/gone"), create("/new", 0))
	if err := r.watches.Restore(r.Tree, w, held); err != nil {
		t.Fatal(err)
	}
	expect("3/changed 2/gone 1/new 4/ 2/gone")
	expect("3/same 1/later", set("/same", ""), create("/later", 0))
	r.watches.Forget(w)
	expect("", create("/same/child", 0))

	watch(Watch{"/p", PersistentWatch}, Watch{"/p", DataWatch}, Watch{"/r", RecursiveWatch}, Watch{"/r/a", RecursiveWatch})
	expect("1/p 4/p 3/p", create("/p", 0), create("/p/a", 0), set("/p/a", ""), set("/p", ""))
	expect("1/r 1/r/a 1/r/a/b 2/r/a/b", create("/r", 0), create("/r/a", 0), create("/r/a/b", 0), remove("/r/a/b"), create("/rr", 0))
	expect("", create("/r/secret", Persistent, Grant{Write, "world", "anyone"}))
	r.watches.Remove(w, Watch{"/r", RecursiveWatch})
	expect("3/r/a", set("/r", ""), set("/r/a", ""))
	if r.watches.Forget(w); r.watches.Len()+r.watches.Paths()+len(r.watches.recursive)+w.weight != 0 {
		t.Fatalf("left %+v", r.watches)
	}
}

func TestWatchesOfOneWatcherAreBounded(t *testing.T) {
	var ws Watches
	w, long := new(Watcher), strings.Repeat("a", 1<<20)
	for i := range 300 {
		if err := ws.Add(w, Watch{Path: long[i:]}); errors.Is(err, fault.TooLarge) {
			return
		}
	}
	t.Fatal("300 MiB of paths were accepted")
}
