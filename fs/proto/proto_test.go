package proto

import (
	"bytes"
	"testing"
)

func TestMessageInPlaceEqualsMessageEncodedApart(t *testing.T) {
	for _, size := range []int{0, 1, 124, 125, 126, 127, 128, 16379, 16380, 16381, 16384, 3 << 20} {
		text := bytes.Repeat([]byte("abc"), size)[:size]
		want := Fields{}.Int(1, -1).Bytes(2, Fields{}.Bytes(1, text)).Bool(3, true)
		got := Fields{}.Int(1, -1).Message(2, func(f Fields) Fields { return f.Bytes(1, text) }).Bool(3, true)
		if !bytes.Equal(got, want) {
			t.Errorf("%d bytes: the encodings differ", size)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(Fields{}.Int(1, -5).String(2, "name").Bytes(3, Fields{}.Fixed64(1, 7).Fixed32(2, 8))))
	f.Fuzz(func(t *testing.T, data []byte) {
		var number, again int64
		var text, textAgain string
		if (Into{1: &number, 2: &text, 3: Into{1: new(int64), 2: new(bool)}.Decode}).Decode(data) != nil {
			return
		}
		err := Into{1: &again, 2: &textAgain}.Decode(Fields{}.Int(1, number).String(2, text))
		if err != nil || again != number || textAgain != text {
			t.Fatalf("%d, %q came back as %d, %q: %v", number, text, again, textAgain, err)
		}
	})
}
