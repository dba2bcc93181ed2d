package cli

import "testing"

func TestSizesAreBinaryHoweverTheyAreSpelt(t *testing.T) {
	for text, want := range map[string]Size{
		"4096": 4096, "512k": 512 << 10, "1M": 1 << 20, "1MB": 1 << 20, "1 MiB": 1 << 20, "1.5G": 3 << 29, "7B": 7,
		"": -1, "M": -1, "-1M": -1, "1,5G": -1, "1X": -1, "99999999P": -1,
	} {
		got := Size(-1)
		if err := got.UnmarshalText([]byte(text)); got != want || (err == nil) != (want >= 0) {
			t.Errorf("%q is %d (%v), want %d", text, got, err, want)
		}
	}
}

func TestTextCannotDriveTheTerminal(t *testing.T) {
	if got, want := Text("文件 \"a\"\x1b[2J\r\n\t\xff\u202e"), `文件 "a"\x1b[2J\r\n\t\xff\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
