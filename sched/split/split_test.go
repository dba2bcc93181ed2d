package split

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

// check compares each block's share with the lines that begin in it.
func check(t *testing.T, data string, block int) {
	t.Helper()
	want, at := make([]string, len(data)/block+1), 0
	for line := range strings.Lines(data) {
		want[at/block] += line
		at += len(line)
	}
	for i := range want {
		var got strings.Builder
		if err := Copy(&got, strings.NewReader(data), int64(len(data)), int64(i*block), int64(block)); err != nil {
			t.Fatal(err)
		}
		if got.String() != want[i] {
			t.Fatalf("block %d of %.80q in blocks of %d: got %.80q, want %.80q", i, data, block, got.String(), want[i])
		}
	}
}

func TestCases(t *testing.T) {
	for name, data := range map[string]string{
		"empty":                    "",
		"no final newline":         "ab\ncd\nef",
		"CRLF across a border":     "abc\r\nde\r\n\r\n",
		"a lone CR":                "ab\rcd\ref\n",
		"lines end on borders":     "abc\ndef\nghi\n",
		"line longer than a block": "a\nbbbbbbbbbbbbbbb\nc\n",
		"only newlines":            "\n\n\n\n\n\n\n\n\n",
	} {
		t.Run(name, func(t *testing.T) { check(t, data, 4) })
	}
	check(t, "a\n"+strings.Repeat("b", 300_000)+"\nc", 100_000) // longer than the read buffer
}

func TestRandomFiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		data, alphabet := make([]byte, rng.IntN(40)), "\n\r"+strings.Repeat("x", rng.IntN(12))
		for i := range data {
			data[i] = alphabet[rng.IntN(len(alphabet))]
		}
		check(t, string(data), 1+rng.IntN(12))
	}
}

type cutShort struct {
	io.Reader
	io.Seeker
}

// Wherever the file fails or ends early, Copy gives the right lines or an error.
func TestFailureIsNeverTheEnd(t *testing.T) {
	const data, want = "one\ntwo\nthree\nfour", "two\nthree\n"
	for _, failure := range []error{io.EOF, errors.New("no replica")} {
		for cut := range len(data) {
			file := strings.NewReader(data[:cut])
			var got bytes.Buffer
			err := Copy(&got, cutShort{io.MultiReader(file, iotest.ErrReader(failure)), file}, int64(len(data)), 2, 8)
			if whole := cut >= len("one\n"+want); whole != (err == nil) || whole && got.String() != want || errors.Is(err, io.EOF) {
				t.Errorf("%v after %d bytes: got %q, %v", failure, cut, &got, err)
			}
		}
	}
}
