package cli

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"bigc/consensus/znode"
	"bigc/node/api"
)

const sampleExport = `{"path":"/a/b","data":"eA==","acl":["world:anyone:cdrwa"],"sequence":1,"stat":{"czxid":2,"data_length":1}}
{"path":"/a/b/c","acl":["ip:::1:r"],"ttl_ms":5,"stat":{"czxid":3}}
{"end":{"znodes":2,"zxid":9}}
`

// Whatever passes the rehearsal is a tree: each znode once, after its parent.
func FuzzReadExport(f *testing.F) {
	f.Add(sampleExport)
	f.Add(strings.Replace(sampleExport, "/a/b/c", "/a/b", 1))
	f.Fuzz(func(t *testing.T, text string) {
		tree, err := readExport(strings.NewReader(text))
		if err == nil && len(tree.znodes) > 0 {
			tree.countLatecomers()
			err = tree.rehearse()
		}
		if err != nil {
			if text == sampleExport {
				t.Fatal(err)
			}
			return
		}
		seen := map[string]bool{}
		for i, z := range tree.znodes {
			if seen[z.Path] || i > 0 && !seen[znode.Parent(z.Path)] {
				t.Fatalf("%q is out of place", z.Path)
			}
			seen[z.Path] = true
		}
	})
}

func FuzzGrantText(f *testing.F) {
	f.Add("digest:ann:c2VjcmV0:rwa")
	f.Add("digest:ren\xe9:c2VjcmV0:r")
	f.Add(`sasl:"\"ann\"":r`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, again api.ZKGrant
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		if !utf8.ValidString(first.Scheme) { // no tree takes it
			return
		}
		line, _ := json.Marshal(first)
		if err := json.Unmarshal(line, &again); err != nil || again != first {
			t.Fatalf("%+v came back as %+v, %v", first, again, err)
		}
	})
}

// The tap passes on a prefix of what it is sent, whatever that is.
func FuzzZxidTap(f *testing.F) {
	f.Add(strings.Repeat("\x00\x00\x00\x10"+strings.Repeat("\x01", 16), 2))
	f.Fuzz(func(t *testing.T, sent string) {
		got, _ := io.ReadAll(&zxidTap{in: bufio.NewReader(strings.NewReader(sent)), highest: new(atomic.Int64)})
		if !strings.HasPrefix(sent, string(got)) {
			t.Fatalf("%q became %q", sent, got)
		}
	})
}

// An export is read a page at a time, so a busy queue has children that its own line does not count.
func TestImportedCounterIsAheadOfChildrenMadeDuringTheExport(t *testing.T) {
	const export = `{"path":"/q","acl":["world:anyone:r"],"sequence":3,"stat":{"czxid":1,"pzxid":5,"cversion":5,"num_children":1}}
{"path":"/q/at-1800000000","acl":["world:anyone:r"],"stat":{"czxid":6}}
{"path":"/q/n-0000000002","acl":["world:anyone:r"],"stat":{"czxid":5}}
{"path":"/q/n-0000000007","acl":["world:anyone:r"],"stat":{"czxid":12}}
{"path":"/q/o","acl":["world:anyone:r"],"stat":{"czxid":13}}
{"end":{"znodes":5,"zxid":13}}`
	tree, err := (&ZKImport{File: "-"}).read(&Env{Stdin: strings.NewReader(export)})
	if err != nil {
		t.Fatal(err)
	}
	if past := tree.batches()[0].Ops()[0].Past; past.Sequence != 9 || past.Stat.Pzxid != 13 {
		t.Fatalf("the queue arrives as %+v", past)
	}
}
