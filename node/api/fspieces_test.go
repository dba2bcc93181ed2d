package api

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/fault"
)

func TestOnlyUndamagedPiecesPass(t *testing.T) {
	body, _ := io.ReadAll(inPieces(io.MultiReader(strings.NewReader("one"), strings.NewReader("two"), strings.NewReader("six"))))
	const size = pieceHead + 3
	check := func(body []byte, want string) {
		t.Helper()
		if got, err := io.ReadAll(Verified(bytes.NewReader(body))); string(got) != want || !errors.Is(err, fault.Corrupt) {
			t.Errorf("%q gave %q and %v, want %q", body, got, err, want)
		}
	}
	for bit := range 8 * len(body) {
		damaged := slices.Clone(body)
		damaged[bit/8] ^= 1 << (bit % 8)
		check(damaged, "onetwosix"[:bit/8/size*3])
	}
	check(slices.Concat(body[:size], body[2*size:]), "one")
	check(body[:size+pieceHead], "one")
}

func FuzzPieces(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01crc!x"), 40_000)
	f.Fuzz(func(t *testing.T, data []byte, times int) {
		if got, err := io.ReadAll(Verified(bytes.NewReader(data))); err == nil && len(data) > 0 && len(got) > len(data)-pieceHead {
			t.Fatalf("%q passed as %q", data, got)
		}
		data = bytes.Repeat(data, min(max(times, 1), 1<<20/(1+len(data))))
		if got, err := io.ReadAll(Verified(inPieces(bytes.NewReader(data)))); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%d bytes came back as %d: %v", len(data), len(got), err)
		}
	})
}
