package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"

	"bigc/node/api"
	"bigc/node/front"
)

func TestNodeServesItsInstallerAndBinaryUnderThePinnedKey(t *testing.T) {
	t.Parallel()
	n := Start(t, 1).Any()
	origin := api.Origin{Addr: netip.AddrPortFrom(netip.MustParseAddr(n.Addr), api.Port)}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	get := func(file string) []byte {
		resp, err := client.Get(fmt.Sprintf("https://%s/%s", origin.Addr, file))
		Check(t, err)
		defer resp.Body.Close()
		key := sha256.Sum256(resp.TLS.PeerCertificates[0].RawSubjectPublicKeyInfo)
		origin.KeyHash = key[:]
		body, err := io.ReadAll(resp.Body)
		Check(t, err)
		return body
	}

	if script := get("install.sh"); !bytes.Contains(script, fmt.Appendf(nil, "\norigin='%s' origin_key='%s'\n", origin.Addr, origin.Pin())) {
		t.Errorf("the script does not name its node:\n%.500s", script)
	}
	if r := n.Try("token", "create", "--join"); !strings.Contains(r.Stderr, origin.JoinLine(strings.TrimSpace(r.Stdout))+"\n") {
		t.Errorf("token create gave %+v", r)
	}

	name := "bigc-linux-" + runtime.GOARCH
	archive := get(name + ".tar.gz")
	if got, want := string(get("SHA256SUMS")), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name); got != want {
		t.Errorf("the checksums are %q, want %q", got, want)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	Check(t, err)
	files := tar.NewReader(unzipped)
	header, err := files.Next()
	Check(t, err)
	served, err := io.ReadAll(files)
	Check(t, err)
	if built, _ := os.ReadFile(Binary(t)); header.Name != name+"/bigc" || !bytes.Equal(served, built) {
		t.Errorf("the archive holds %s of %d bytes, and not the binary", header.Name, len(served))
	}
}

func TestStalledDownloadsWaitTheirTurn(t *testing.T) {
	t.Parallel()
	n := Start(t, 1).Any()
	begun := make(chan net.Conn, 3*front.MaxDownloads)
	for range cap(begun) {
		conn, err := net.Dial("tcp", n.Addr+":7470")
		Check(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "GET /bigc-linux-%s.tar.gz HTTP/1.0\r\nHost: localhost\r\n\r\n", runtime.GOARCH)
		go func() {
			_, _ = conn.Read(make([]byte, 1))
			begun <- conn
		}()
	}
	for range 3 {
		Eventually(t, "the next downloads begin", func() bool { return len(begun) >= front.MaxDownloads })
		if n.Run("status"); len(begun) > front.MaxDownloads {
			t.Fatalf("%d downloads are under way at once", len(begun))
		}
		for range front.MaxDownloads {
			(<-begun).Close()
		}
	}
}
