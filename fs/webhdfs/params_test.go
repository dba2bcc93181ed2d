package webhdfs

import (
	"bytes"
	"net/http/httptest"
	"testing"
)

func TestDotsAreNotNames(t *testing.T) {
	for path, valid := range map[string]bool{"/a/%2e%2e": false, "/a/../b": false, "/a/.": false, "/a/.../.b/..c/": true, "": true} {
		if _, err := Parse(httptest.NewRequestWithContext(t.Context(), "DELETE", prefix+path+"?op=DELETE", nil)); valid != (err == nil) {
			t.Errorf("%q gave %v", path, err)
		}
	}
}

func FuzzParams(f *testing.F) {
	for _, seed := range []string{"OP=open&offset=-1", "permission=1777&x=a;b", "permission=2000", "%zz", "xattr.value=0x0", "xattr.value=0sYQ==", `xattr.value="`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		p, err := parseParams(query)
		if err != nil {
			return
		}
		if offset, mode := p.number("offset", 0, 0), p.mode(); p.bad == nil && (offset < 0 || mode != nil && *mode > 0o1777) {
			t.Fatalf("accepted offset %d and mode %v", offset, mode)
		}
		value, err := decodeValue(p.text("xattr.value"))
		if err != nil {
			return
		}
		for _, encoding := range []string{"TEXT", "HEX", "BASE64"} {
			text, _ := encodeValue(value, map[string]bool{encoding: true}).(string)
			if back, err := decodeValue(text); err != nil || !bytes.Equal(back, value) {
				t.Fatalf("%q came back from %s as %q: %v", value, encoding, back, err)
			}
		}
	})
}
