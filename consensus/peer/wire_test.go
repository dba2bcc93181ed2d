package peer

import (
	"bufio"
	"bytes"
	"testing"
)

func FuzzReadMessage(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0c" + "12345678" + "\x01!" + "hi"))
	f.Add([]byte("\x00\x00\x00\x09" + "12345678" + "\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := readMessage(bufio.NewReader(bytes.NewReader(data)))
		if err != nil {
			return
		}
		var again bytes.Buffer
		w := bufio.NewWriter(&again)
		if m.write(w); w.Flush() != nil || !bytes.HasPrefix(data, again.Bytes()) {
			t.Errorf("%+v was written as %q", m, again.Bytes())
		}
		if _, err := m.result(); (err != nil) != (m.method == failure) {
			t.Errorf("%+v has the error %v", m, err)
		}
	})
}
