package e2e

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"bigc/node/api"
)

func withToken(t *testing.T, n *Node, token string, args ...string) Result {
	t.Helper()
	cmd := n.Command(args...)
	cmd.Env = append(cmd.Env, "BIGC_TOKEN="+token)
	return Capture(t, cmd)
}

func wantHTTP(t *testing.T, n *Node, path string, header map[string]string, status int, part string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.Addr+":7470"+path, nil)
	Check(t, err)
	for name, value := range header {
		req.Header.Set(name, value)
	}
	req.Host = header["Host"]
	resp, err := new(http.Transport).RoundTrip(req)
	Check(t, err)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != status || !strings.Contains(string(body), part) {
		t.Errorf("GET %s with %v gave %s and %.300q, want %d and %q", path, header, resp.Status, body, status, part)
	}
}

// nobody returns a way to run commands as a second local user.
func nobody(t *testing.T) func(n *Node, args ...string) Result {
	account, err := user.Lookup("nobody")
	if os.Geteuid() != 0 || err != nil {
		t.Skip("needs root, and the account nobody")
	}
	uid, err := strconv.Atoi(account.Uid)
	Check(t, err)
	return func(n *Node, args ...string) Result {
		cmd := n.Command(args...)
		cmd.Dir, cmd.SysProcAttr.Credential = "/", &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
		return Capture(t, cmd)
	}
}

func TestASecondLocalUserIsOnlyItself(t *testing.T) {
	t.Parallel()
	asNobody := nobody(t)
	n := Start(t, 1, "--proxy=nobody=alice,nobody=root").Any()
	putText(t, n, "/tmp/private", "secret\n")
	n.Run("fs", "chmod", "600", "/tmp/private")
	for _, args := range [][]string{
		{"token", "create", "--join"},
		{"token", "create", "--user=nobody"},
		{"token", "ls"},
		{"token", "revoke", "0"},
		{"node", "remove", n.Addr},
		{"backup", filepath.Join(os.TempDir(), "bigc-test-never-written")},
		{"fs", "purge"},
		{"--as=bob", "fs", "ls", "/"},
	} {
		WantRefusal(t, asNobody(n, args...), "nobody may not")
	}
	WantRefusal(t, asNobody(n, "fs", "cat", "/tmp/private"), "nobody")
	WantRefusal(t, asNobody(n, "--as=root", "run", "--", "id"), "superuser")

	asNobody(n, "--as=alice", "fs", "mkdir", "/tmp/hers")
	if out := n.Run("fs", "ls", "/tmp"); !strings.Contains(out, "alice") {
		t.Errorf("a listed service account could not act for alice:\n%s", out)
	}

	Check(t, filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); err == nil && info != nil && info.Mode().Perm()&0o066 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return nil
	}))
}

func TestTokensNameTheirUserUntilRevoked(t *testing.T) {
	t.Parallel()
	c := Start(t, 1)
	n := c.Any()
	token := strings.TrimSpace(n.Run("token", "create", "--user=alice"))
	if r := withToken(t, n, token+"\r\n", "fs", "mkdir", "/tmp/hers"); r.Status != 0 || !strings.Contains(n.Run("fs", "ls", "/tmp"), "alice") {
		t.Errorf("got %+v", r)
	}
	WantRefusal(t, withToken(t, n, token, "token", "create", "--join"), "alice may not")
	wantHTTP(t, n, "/metrics", map[string]string{"Authorization": "Bearer " + token}, 401, "only over TLS")

	listed := n.Run("token", "ls", "--json")
	n.Run("token", "revoke", JSON[[]api.Token](t, listed)[0].ID)
	Eventually(t, "the token is refused", func() bool { return strings.Contains(withToken(t, n, token, "zk", "ls", "/").Stderr, "revoked") })

	join := func(token string) Result {
		cmd := Command(t, "serve", "--dir", TempDir(t), "--bind", n.Addr+"1", "--join", n.Addr)
		cmd.Env = append(cmd.Env, "BIGC_TOKEN="+token)
		return Capture(t, cmd)
	}
	expired := strings.TrimSpace(n.Run("token", "create", "--join", "--ttl=1ns"))
	foreign := strings.TrimSpace(Start(t, 1).Any().Run("token", "create", "--join"))
	WantRefusal(t, join(expired), "expired", "bigc token create")
	WantRefusal(t, join(foreign), "another cluster")
	WantRefusal(t, join(token), "user's token", "--join")
	WantRefusal(t, join(expired[:40]), "cut short")
	WantRefusal(t, join(""), "needs a token")
	WantRefusal(t, withToken(t, n, expired, "status"), "join token")

	for _, secret := range []string{token, expired} {
		if tail := secret[len(secret)-20:]; strings.Contains(n.Log()+listed, tail) {
			t.Error("a token was logged or listed")
		}
	}
}

func TestWebPagesCannotUseTheirViewersIdentity(t *testing.T) {
	t.Parallel()
	n := Start(t, 1).Any()
	wantHTTP(t, n, "/metrics", map[string]string{"Sec-Fetch-Site": "none"}, 200, "bigc_nodes 1")
	wantHTTP(t, n, "/metrics", map[string]string{"Origin": "http://example.com"}, 403, "web pages")
	wantHTTP(t, n, api.BackupPath, map[string]string{"Sec-Fetch-Site": "cross-site"}, 403, "web pages")
	// All that <img src> sends to a private address, from a page that withholds its own.
	image := map[string]string{"User-Agent": "Mozilla/5.0 (X11; Linux x86_64)"}
	wantHTTP(t, n, api.BackupPath, image, 403, "web page")
	wantHTTP(t, n, "/healthz", image, 200, "ok")
	wantHTTP(t, n, api.BackupPath, map[string]string{"Host": "rebound.example.com:7470"}, 403, "IP address")
}
