package zookeeper

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

func TestWordsShowOthersOnlyToASuperuser(t *testing.T) {
	c := startCluster(t, 1)
	root, ann := c.session(0), dial(t, lodging, c.addrs[0]).greet(coordinator.SessionRequest{Timeout: znode.MaxTimeout})
	root.do(create("/secret", znode.Ephemeral), nil)
	root.do(addWatch("/secret", persistent), nil)
	root.do(addWatch("/\x1b[2J", persistent), nil)
	ann.do(read(opExists, "/", 0), nil)
	for word, want := range map[string]string{
		"dump": fmt.Sprintf("Sessions with Ephemerals (1):\n%#x:\n\t/secret\n", root.id),
		"wchc": fmt.Sprintf("%#x\n\t\"/\\x1b[2J\"\n\t/secret\n", root.id),
		"wchp": fmt.Sprintf("/secret\n\t%#x\n", root.id),
		"cons": fmt.Sprintf("sid=%#x,", root.id),
		"stat": "\n /" + root.LocalAddr().String() + "[1](queued=0,",
	} {
		if got := c.word(home, 0, word); !strings.Contains(got, want) {
			t.Errorf("%s shows a superuser %q, want %q", word, got, want)
		}
		if got := c.word(lodging, 0, word); got == "" || strings.Contains(got, "secret") || strings.Contains(got, home) {
			t.Errorf("%s shows ann %q", word, got)
		}
	}
	for word, want := range map[string]string{
		"cons": " /" + ann.LocalAddr().String(),
		"stat": "\nConnections: 2\n",
		"wchs": "1 connections watching 2 paths\nTotal watches:2\n",
		"conf": "\nmaxSessionTimeout=40000\n",
		"mntr": "\nzk_packets_sent\t4\n",
	} {
		if got := c.word(lodging, 0, word); !strings.Contains(got, want) {
			t.Errorf("%s shows ann %q, want %q", word, got, want)
		}
	}
}

func TestStockClientParsesCons(t *testing.T) {
	c := startCluster(t, 1)
	client := c.stock(0)
	_, err := client.Create("/a", nil, 0, open)
	must(t, err)
	servers, ok := zk.FLWCons(c.addrs, time.Minute)
	if !ok || len(servers[0].Clients) != 1 {
		t.Fatalf("cons: %+v", servers[0])
	}
	if got := servers[0].Clients[0]; got.SessionID != client.SessionID() || got.LastOperation != "CREA" || got.Timeout != 40000 {
		t.Fatalf("cons: %+v", got)
	}
}

func TestSASLUsersAreKnownAtEveryNode(t *testing.T) {
	c, ctx := startCluster(t, 4), t.Context()
	ann := trust.Caller{User: "ann"}
	wantErr(t, c.trees[3].SetLogin(ctx, ann, "bob", "secret"), fault.Denied)
	wantErr(t, c.trees[3].SetLogin(ctx, trust.System, "b\nob", "secret"), fault.Invalid)
	must(t, c.trees[3].SetLogin(ctx, trust.System, "bob", "secret"))
	_, err := c.trees[3].Logins(ctx, ann)
	wantErr(t, err, fault.Denied)

	bob := c.session(3)
	bob.logIn("bob", "secret")
	mine := []znode.Grant{{Perms: znode.All, Scheme: "auth"}}
	bob.do(call{opCreate, appendInt(appendACL(appendBuffer(appendString(nil, "/a"), nil), mine), 0)}, nil)
	bob.do(read(opGetData, "/a", 0), nil)
	// An identity belongs to the connection, and not to the session.
	c.resume(1, bob).do(read(opGetData, "/a", 0), fault.Denied)

	refused := func(password string) {
		w := c.session(2)
		answer, _ := w.saslAnswer("bob", password)
		w.do(answer, fault.Unauthenticated)
		w.wantEnd()
	}
	refused("guess")
	must(t, c.trees[1].RemoveLogin(ctx, trust.System, "bob"))
	refused("secret")
	wantErr(t, c.trees[1].RemoveLogin(ctx, trust.System, "bob"), fault.NotFound)
}
