package coordinator_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// treeWithoutReplica returns the tree as a node sees it that must ask the leader.
func treeWithoutReplica(t *testing.T) *coordinator.Tree { return startTrees(t, 4)[3] }

func startTrees(t *testing.T, n int) (trees []*coordinator.Tree) {
	c := grouptest.New(t, n)
	for i, g := range c.Group("coordinator", func(i int) state.Machine {
		trees = append(trees, coordinator.NewTree())
		return trees[i]
	}) {
		trees[i].Attach(g, c.Nodes[i].Transport)
	}
	return trees
}

func visit(t *testing.T, tree *coordinator.Tree, caller trust.Caller) coordinator.Visitor {
	v, err := tree.Visit(caller, netip.Addr{})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestTreeCallsPageThroughLargeSubtrees(t *testing.T) {
	ctx, ann := t.Context(), visit(t, treeWithoutReplica(t), trust.Caller{User: "ann"})
	made, err := ann.CreateAll(ctx, znode.Op{Verb: znode.Create, Path: "/a/b/c/", Mode: znode.Sequential, ACL: znode.Open})
	if err != nil || made[0].Path != "/a/b/c/0000000000" {
		t.Fatalf("created %+v, %v", made, err)
	}
	want := []string{"c"}
	var ops []znode.Op
	for i := range 3000 {
		want = append(want, fmt.Sprintf("n%04d%s", i, strings.Repeat("x", 300)))
		ops = append(ops, znode.Op{Verb: znode.Create, Path: "/a/b/" + want[i+1], ACL: znode.Open})
	}
	if _, err := ann.Write(ctx, ops...); err != nil {
		t.Fatal(err)
	}
	var got []string
	pages := 0
	for page := (coordinator.TreePage{}); pages == 0 || page.Next != ""; pages++ {
		if page, err = ann.List(ctx, "/a/b", page.Next); err != nil {
			t.Fatal(err)
		}
		got = append(got, page.Names...)
	}
	if pages < 2 || !slices.Equal(got, want) {
		t.Fatalf("listed %d names in %d pages", len(got), pages)
	}
	if err := ann.DeleteAll(ctx, "/a"); err != nil {
		t.Fatal(err)
	}
	if _, err := ann.Get(ctx, "/a"); !errors.Is(err, fault.NotFound) {
		t.Fatalf("after deleting: %v", err)
	}
}

func TestTreeCallsHonourACLs(t *testing.T) {
	tree, ctx := treeWithoutReplica(t), t.Context()
	ann, root := visit(t, tree, trust.Caller{User: "ann"}), visit(t, tree, trust.System)
	secret := znode.Op{Verb: znode.Create, Path: "/a/secret", ACL: []znode.Grant{{Perms: znode.All, Scheme: "digest", ID: "bob:x"}}}
	inside := znode.Op{Verb: znode.Create, Path: "/a/secret/inside", ACL: znode.Open}
	for _, op := range []znode.Op{secret, inside} {
		if _, err := root.CreateAll(ctx, op); err != nil {
			t.Fatal(err)
		}
	}
	_, get := ann.Get(ctx, secret.Path)
	_, list := ann.List(ctx, secret.Path, "")
	_, set := ann.Write(ctx, znode.Op{Verb: znode.SetData, Path: secret.Path})
	_, reserved := root.CreateAll(ctx, znode.Op{Verb: znode.Create, Path: "/bigc/a", ACL: znode.Open})
	for i, err := range []error{get, list, set, reserved, ann.DeleteAll(ctx, "/a"), root.DeleteAll(ctx, "/")} {
		if !errors.Is(err, fault.Denied) || strings.Contains(err.Error(), "inside") {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if err := root.DeleteAll(ctx, "/a"); err != nil {
		t.Fatal(err)
	}
}

func TestFeedsThatNoOneReadsDoNotPileUp(t *testing.T) {
	tree, ctx := startTrees(t, 1)[0], t.Context()
	ann, path := visit(t, tree, trust.Caller{User: "ann"}), "/"+strings.Repeat("x", 50<<10)
	write := func(verb znode.Verb) {
		if _, err := ann.Write(ctx, znode.Op{Verb: verb, Path: path, ACL: znode.Open, Version: znode.AnyVersion}); err != nil {
			t.Fatal(err)
		}
	}
	// follow reports how many events came, and whether from a new feed.
	follow := func(s *coordinator.Subscription) (events int, anew bool) {
		changes, err := ann.Changes(ctx, *s)
		if err != nil {
			t.Fatal(err)
		}
		anew, s.Feed, s.Next = s.Feed != changes.Feed, changes.Feed, changes.Next
		return len(changes.Events), anew
	}
	once := &coordinator.Subscription{Path: path, Once: true}
	follow(once)
	write(znode.Create)
	if events, _ := follow(once); events != 1 {
		t.Fatalf("got %d events", events)
	}
	if _, anew := follow(once); !anew {
		t.Error("a feed for one event outlived it")
	}

	// Each is left with 2 MB, far below the limit of one feed.
	idle, brisk := make([]coordinator.Subscription, 200), &coordinator.Subscription{Path: path}
	for i := range idle {
		idle[i].Path = path
		follow(&idle[i])
	}
	for range 40 {
		write(znode.SetData)
	}
	kept := 0
	for i := range idle {
		if _, anew := follow(&idle[i]); !anew {
			kept++
		}
	}
	follow(brisk)
	write(znode.SetData)
	if events, anew := follow(brisk); kept > len(idle)/2 || events != 1 || anew {
		t.Errorf("%d idle feeds were kept, and a reader that keeps up got %d events (after a gap: %t)", kept, events, anew)
	}
}
