package e2e

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/trust"
	"bigc/fs/webhdfs"
)

// webDoor makes WebHDFS requests at one address.
type webDoor struct {
	t      *testing.T
	scheme string
	addr   string
	client *http.Client
	header http.Header
}

func webDoorAt(t *testing.T, addr string) webDoor {
	return webDoor{t, "http", addr, http.DefaultClient, http.Header{}}
}

func webAddr(n *Node) string { return net.JoinHostPort(n.Addr, fmt.Sprint(webhdfs.Port)) }

func (d webDoor) send(method, path, query string, body []byte) (*http.Response, error) {
	target := url.URL{Scheme: d.scheme, Host: d.addr, Path: "/webhdfs/v1" + path, RawQuery: query}
	req, err := http.NewRequest(method, target.String(), bytes.NewReader(body))
	Check(d.t, err)
	req.Header, req.Host = d.header, d.header.Get("Host")
	return d.client.Do(req)
}

func (d webDoor) call(method, path, query string, body []byte) (status int, answer string) {
	d.t.Helper()
	resp, err := d.send(method, path, query, body)
	Check(d.t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	Check(d.t, err)
	return resp.StatusCode, string(data)
}

func (d webDoor) expect(status int, part, method, path, query string, body []byte) {
	d.t.Helper()
	if got, answer := d.call(method, path, query, body); got != status || !strings.Contains(answer, part) {
		d.t.Fatalf("%s %s?%s: got %d %.300q, want %d with %q", method, path, query, got, answer, status, part)
	}
}

func TestWebHDFS(t *testing.T) {
	t.Parallel()
	n := Start(t, 1).Any()

	t.Run("a block that is lost", func(t *testing.T) {
		d := webDoorAt(t, webAddr(n))
		d.expect(201, "", "PUT", "/lost", "op=CREATE&blocksize=1048576", fileNoise(2<<20))
		last := fsck(t, n).Files[0].Blocks[1].ID
		replicas := replicaFiles(n)
		Check(t, os.Remove(replicas[slices.IndexFunc(replicas, func(f string) bool { return strings.Contains(f, fmt.Sprint("/", last, "_")) })]))
		resp, err := d.send("GET", "/lost", "op=OPEN", nil)
		Check(t, err)
		defer resp.Body.Close()
		if got, err := io.ReadAll(resp.Body); err == nil {
			t.Fatalf("%d bytes passed for the whole file", len(got))
		}
		d.expect(403, "java.io.IOException", "GET", "/lost", "op=OPEN&offset=1048576", nil)

		n.Run("fs", "touch", "/sound")
		dir := t.TempDir()
		WantRefusal(t, n.Try("fs", "get", "/lost", "/sound", dir), "/lost", "block 1")
		fileTree{"sound": ""}.expect(t, dir)
	})

	t.Run("names", func(t *testing.T) {
		d := webDoorAt(t, webAddr(n))
		for _, name := range awkwardNames {
			d.expect(201, "", "PUT", "/new/"+name, "op=CREATE", []byte(name))
			d.expect(200, "", "POST", "/new/"+name, "op=APPEND", []byte("!"))
			d.expect(200, "true", "PUT", "/new/"+name, "op=RENAME&destination="+url.QueryEscape("/"+name), nil)
			d.expect(200, name+"!", "GET", "/"+name, "op=OPEN", nil)
			fileShell{t, n}.expect(name+"!", "cat", "/"+name)
		}
	})

	t.Run("a listing of several pages", func(t *testing.T) {
		tree := fileTree{}
		for i := range 2001 {
			tree[fmt.Sprint(i)] = ""
		}
		n.Run("fs", "put", "-r", tree.write(t), "/pages")
		_, answer := webDoorAt(t, webAddr(n)).call("GET", "/pages", "op=LISTSTATUS", nil)
		if got := JSON[map[string]map[string][]any](t, answer)["FileStatuses"]["FileStatus"]; len(got) != len(tree) {
			t.Fatalf("listed %d of %d", len(got), len(tree))
		}
	})

	t.Run("an upload that breaks off", func(t *testing.T) {
		conn, err := net.Dial("tcp", webAddr(n))
		Check(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "PUT /webhdfs/v1/cut?op=CREATE&data=true HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\npart")
		Check(t, conn.(*net.TCPConn).CloseWrite())
		if answer, _ := io.ReadAll(conn); !bytes.HasPrefix(answer, []byte("HTTP/1.1 403")) {
			t.Fatalf("got %q", answer)
		}
		webDoorAt(t, webAddr(n)).expect(404, "does not exist", "GET", "/cut", "op=GETFILESTATUS", nil)
	})

	t.Run("web pages", func(t *testing.T) {
		d := webDoorAt(t, webAddr(n))
		d.expect(201, "", "PUT", "/page.html", "op=CREATE", []byte("<html><script>alert(1)</script>"))
		resp, err := d.send("GET", "/page.html", "op=OPEN", nil)
		Check(t, err)
		resp.Body.Close()
		if resp.Header.Get("Content-Type") != "application/octet-stream" || resp.Header.Get("X-Content-Type-Options") != "nosniff" {
			t.Fatalf("a browser could render this: %v", resp.Header)
		}
		for name, value := range map[string]string{"Origin": "http://example.com", "Sec-Fetch-Site": "cross-site", "Host": "example.com", "User-Agent": "Mozilla/5.0"} {
			d.header = http.Header{name: {value}}
			d.expect(403, "AccessControlException", "GET", "/page.html", "op=OPEN", nil)
		}
	})

	t.Run("identities", func(t *testing.T) {
		d := webDoorAt(t, webAddr(n))
		d.expect(200, "/user/bob", "GET", "/", "op=GETHOMEDIRECTORY&user.name=bob", nil)
		d.expect(403, "may not act as", "GET", "/", "op=GETHOMEDIRECTORY&user.name=bob&doas=alice", nil)
		text := strings.TrimSpace(n.Run("token", "create", "--user", "alice"))
		token, err := trust.ParseToken(text)
		Check(t, err)
		d.header.Set("Authorization", "Bearer "+text)
		d.expect(403, "only over TLS", "GET", "/", "op=GETHOMEDIRECTORY", nil)
		d.scheme, d.client = "https", &http.Client{Transport: &http.Transport{DialTLSContext: (&tls.Dialer{Config: token.TLS()}).DialContext}}
		d.expect(201, "", "PUT", "/user/alice/mine", "op=CREATE&user.name=alice", []byte("x"))
		d.expect(403, "AccessControlException", "PUT", "/denied", "op=CREATE", nil)
		for _, claim := range []string{"user.name=root", "user.name=bob", "doas=bob", "user.name=alice&doas=root"} {
			d.expect(403, "AccessControlException", "GET", "/", "op=LISTSTATUS&"+claim, nil)
		}
	})

	t.Run("refusals", func(t *testing.T) {
		d := webDoorAt(t, webAddr(n))
		for op := range strings.FieldsSeq("CREATESNAPSHOT SETACL SETECPOLICY SETSTORAGEPOLICY CREATESYMLINK SETQUOTABYSTORAGETYPE RENEWDELEGATIONTOKEN") {
			d.expect(400, "UnsupportedOperationException", "PUT", "/tmp", "op="+op, nil)
		}
		d.expect(400, "IllegalArgumentException", "GET", "/tmp", "op=DELETE", nil)
		d.expect(400, "recursive", "DELETE", "/tmp", "op=DELETE&recursive=maybe", nil)
	})
}
