package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/api"
	"bigc/node/e2e"
)

// zkUser runs `bigc zk` with settings of its own.
type zkUser struct {
	t   *testing.T
	n   *e2e.Node
	env []string
}

func (u zkUser) command(args ...string) *exec.Cmd {
	cmd := u.n.Command(append([]string{"zk"}, args...)...)
	cmd.Env = append(cmd.Env, u.env...)
	return cmd
}

func (u zkUser) try(stdin string, args ...string) e2e.Result {
	cmd := u.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return e2e.Capture(u.t, cmd)
}

func (u zkUser) run(args ...string) string {
	u.t.Helper()
	r := u.try("", args...)
	if r.Status != 0 {
		u.t.Fatalf("zk %q: %+v", args, r)
	}
	return r.Stdout
}

func (u zkUser) want(out string, args ...string) {
	u.t.Helper()
	if got := u.run(args...); got != out {
		u.t.Errorf("zk %q printed %q, want %q", args, got, out)
	}
}

func zkToken(n *e2e.Node, user string) string {
	return "BIGC_TOKEN=" + strings.TrimSpace(n.Run("token", "create", "--user", user))
}

func TestZKCommandsWithATokenAndDigests(t *testing.T) {
	t.Parallel()
	n := e2e.Start(t, 1).Add("--gateway")
	token := zkToken(n, "ann")
	ann, stranger := zkUser{t, n, []string{token, "BIGC_ZK_AUTH=ann:se:cret\r\n"}}, zkUser{t, n, []string{token}}
	watch := zkLaunch(t, ann.command("watch", "-R", "/app"))
	watch.awaitLog("watching /app")

	ann.run("create", "-p", "--acl", "auth::cdrwa", "/app/private", "s")
	ann.run("create", "-c", "/app/private/box")
	ann.run("create", "--ttl", "1h", "-s", "/app/t-")
	ann.run("set", "/app", "x")
	watch.expect("created /app", "created /app/private", "created /app/private/box", "created /app/t-0000000001", "changed /app")
	ann.want("/app\n/app/private\n/app/private/box\n/app/t-0000000001\n", "ls", "-R", "/app")
	if r := stranger.try("", "ls", "-R", "/app"); r.Status == 0 || r.Stdout != "/app\n/app/private\n/app/t-0000000001\n" {
		t.Errorf("without the digest, ls -R gave %+v", r)
	}
	if stat := ann.run("stat", "/app/t-0000000001"); !strings.Contains(stat, "TTL of 1h0m0s") {
		t.Errorf("stat printed %q", stat)
	}
	if box := e2e.JSON[api.ZKRecord](t, ann.run("stat", "--json", "/app/private/box")); !box.Container {
		t.Errorf("stat gave %+v", box)
	}

	digest := "digest:" + zk.DigestACL(0, "ann", "se:cret")[0].ID
	ann.want(digest+":cdrwa\n", "getacl", "/app/private")
	for _, command := range []string{"get", "stat", "getacl", "watch", "export", "holder"} {
		e2e.WantRefusal(t, stranger.try("", command, "/app/private"), "BIGC_ZK_AUTH")
	}
	ann.run("setacl", "--if-version", "0", "/app/private", digest+":ra, ip:127.0.0.0/8:r", "ip:::1:w")
	stranger.want("digest:ann:x:ra\nip:127.0.0.0/8:r\nip:::1:w\n", "getacl", "/app/private")
	e2e.WantRefusal(t, stranger.try("", "export", "/app"), "only to its administrators")
	ann.want("ran\n", "lock", "/app/lock", "--", "echo", "ran")

	for hint, args := range map[string][]string{
		"not a password":         {"setacl", "/app", "digest:ann:secret:r"},
		"scheme:id:perms":        {"setacl", "/app", "world:anyone:rx"},
		"world, auth, digest":    {"setacl", "/app", "x509:ann:r"},
		"read it again":          {"setacl", "--if-version", "5", "/app", "world:anyone:r"},
		"leave one of the flags": {"create", "-c", "-s", "/app/c"},
		"a TTL of at least 1ms":  {"create", "--ttl", "0s", "/app/c"},
		"may not import":         {"import", "-"},
	} {
		e2e.WantRefusal(t, ann.try("", args...), hint)
	}
}

func TestZKUsers(t *testing.T) {
	t.Parallel()
	root := zkUser{t: t, n: e2e.Start(t, 1).Any()}
	if r := root.try("secret\r\n", "user", "add", "kafka"); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	root.want("kafka\n", "user", "ls")
	e2e.WantRefusal(t, root.try("\n", "user", "add", "solr"), "empty")
	e2e.WantRefusal(t, root.try("one\ntwo\n", "user", "add", "solr"), "one line")
	e2e.WantRefusal(t, root.try("secret", "user", "add", "--as", "nobody", "solr"), "may not")
	root.run("user", "rm", "kafka")
	root.want("[]\n", "user", "ls", "--json")
}

func TestZKWatchTellsOfAGap(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 3)
	home := c.Holder("coordinator")
	watch := zkLaunch(t, home.Command("zk", "watch", "/a"))
	watch.awaitLog("watching /a")
	home.Run("zk", "create", "-p", "/a/b")
	watch.expect("created /a", "children /a")
	home.Kill()
	watch.expect("gap /a")

	once := zkLaunch(t, c.Any().Command("zk", "watch", "--once", "--json", "/a/b"))
	once.awaitLog("watching")
	c.Any().Run("zk", "rm", "/a/b")
	if e := e2e.JSON[api.ZKEvent](t, once.next()); e.Path != "/a/b" || e.Type != "deleted" && e.Type != "gap" {
		t.Errorf("the event is %+v", e)
	}
	once.expectStatus(0)
}

// zkPopulate makes a tree with all that an import must keep, and returns its lasting znodes.
func zkPopulate(t *testing.T, conn *zk.Conn) (paths []string) {
	e2e.Check(t, conn.AddAuth("digest", []byte("ann:secret")))
	create := func(path string, data []byte, flags int32, acl []zk.ACL) string {
		path, err := conn.Create(path, data, flags, acl)
		e2e.Check(t, err)
		return path
	}
	paths = []string{
		create("/app", nil, 0, zkOpen), create("/app/empty", []byte{}, 0, zkOpen), create("/app/queue", []byte("\x00\xff"), 0, zkOpen),
		create("/app/é <&>", []byte(strings.Repeat("x", 1_048_000)), 0, append(zk.AuthACL(zk.PermAll), zk.WorldACL(zk.PermRead)...)),
	}
	var many []any
	for i := range 3000 {
		many = append(many, &zk.CreateRequest{Path: fmt.Sprint("/app/queue/n", i), Acl: zkOpen})
	}
	_, err := conn.Multi(many...)
	e2e.Check(t, err)
	e2e.Check(t, conn.Delete(create("/app/queue/job-", nil, zk.FlagSequence, zkOpen), 0))
	_, err = conn.Set("/app/empty", []byte{}, 0)
	e2e.Check(t, err)
	_, err = conn.SetACL("/app/empty", zk.DigestACL(zk.PermAll, "ann", "secret"), 0)
	e2e.Check(t, err)
	create("/alive", nil, zk.FlagEphemeral, zkOpen)
	return append(paths, "/app/queue/n0", "/app/queue/n2999")
}

func zkWantCopy(t *testing.T, from *zk.Conn, n *e2e.Node, paths []string) {
	t.Helper()
	to := zkConnect(t, 30*time.Second, n)
	e2e.Check(t, to.AddAuth("digest", []byte("ann:secret")))
	describe := func(conn *zk.Conn, path string) string {
		data, stat, err := conn.Get(path)
		e2e.Check(t, err)
		acl, _, err := conn.GetACL(path)
		e2e.Check(t, err)
		return fmt.Sprintf("%+v %v null=%t %q", *stat, acl, data == nil, data)
	}
	for _, path := range paths {
		if got, want := describe(to, path), describe(from, path); got != want {
			t.Errorf("%s is\n%.400s, and was\n%.400s", path, got, want)
		}
	}
	if alive, _, err := to.Exists("/alive"); alive || err != nil {
		t.Errorf("the ephemeral znode was copied, or %v", err)
	}
	if path, err := to.Create("/app/queue/job-", nil, zk.FlagSequence, zkOpen); path != "/app/queue/job-0000003001" {
		t.Errorf("the next job is %s, %v", path, err)
	}
}

func TestZKExportAndImport(t *testing.T) {
	t.Parallel()
	old, n := e2e.Start(t, 1).Any(), e2e.Start(t, 1).Any()
	conn := zkConnect(t, 30*time.Second, old)
	paths := zkPopulate(t, conn)
	old.Run("zk", "create", "--ttl", "1h", "/lease")
	// A client that read a masked ACL and wrote it back must not stop everyone's exports.
	_, err := conn.Create("/rewritten", nil, 0, []zk.ACL{{Perms: zk.PermAll, Scheme: "digest", ID: "bob:x"}})
	e2e.Check(t, err)
	export, root := old.Run("zk", "export"), zkUser{t: t, n: n}

	for hint, flawed := range map[string]string{
		"cut short":             export[:strings.LastIndex(export, `{"end"`)],
		"not as bigc zk export": export[:len(export)/2],
		"one export at a time":  export + export,
		"world, auth, digest":   strings.Replace(export, `"digest:`, `"x509:`, 1),
		"parent does not exist": strings.Replace(export, "/app/queue/n999", "/app/other/n999", 1),
	} {
		e2e.WantRefusal(t, root.try(flawed, "import", "-"), "nothing was imported", hint)
	}
	if r := root.try(export, "import", "--dry-run", "-"); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	root.want("zookeeper\n", "ls")

	if r := root.try("\ufeff"+strings.ReplaceAll(export, "\n", "\r\n\r\n"), "import", "-"); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	root.want(old.Run("zk", "stat", "/lease"), "stat", "/lease")
	root.want("digest:bob:x:cdrwa\n", "getacl", "/rewritten")
	zkWantCopy(t, conn, n, paths)
	e2e.WantRefusal(t, root.try(export, "import", "-"), "/app exists here already")

	root.run("rm", "-r", "/app")
	if r := root.try(export, "import", "--path", "/app/queue/n7", "-"); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	root.want("/app\n/app/queue\n/app/queue/n7\n", "ls", "-R", "/app")
}
