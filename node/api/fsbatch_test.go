package api

import (
	"bytes"
	"net/url"
	"testing"
	"time"
)

func FuzzDecodeBatch(f *testing.F) {
	for _, puts := range [][]SmallPut{{{FSPut{Path: "/a", Mode: new(FileMode(0o600))}, NewContents([]byte("x"))}}, make([]SmallPut, MaxBatchFiles+1)} {
		body, _ := EncodeBatch(puts)
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if puts, err := DecodeBatch[SmallPut](bytes.NewReader(body), int64(len(body))); err == nil && len(puts) > MaxBatchFiles {
			t.Fatalf("took %d files", len(puts))
		}
	})
}

func FuzzParsePut(f *testing.F) {
	f.Add(FSPut{Path: "/a b", Overwrite: true, Mode: new(FileMode(0o600)), Modified: time.Unix(1e9, 1)}.query().Encode())
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		to, err := ParsePut(query)
		if err != nil {
			return
		}
		if again, err := ParsePut(to.query()); err != nil || again.query().Encode() != to.query().Encode() {
			t.Fatalf("%+v came back as %+v: %v", to, again, err)
		}
	})
}
