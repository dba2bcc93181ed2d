package cli

import (
	"testing"

	"bigc/node/api"
)

func TestModeChanges(t *testing.T) {
	for _, c := range []struct {
		change   string
		dir      bool
		from, to api.FileMode
	}{
		{"640", false, 0o777, 0o640}, {"go-w", false, 0o777, 0o755}, {"u=rw,go=", false, 0o755, 0o600}, {"+x", false, 0o644, 0o755},
		{"+w", false, 0o444, 0o644}, {"a+rX", false, 0o600, 0o644}, {"a+rX", true, 0o600, 0o755}, {"+t", true, 0o777, 0o1777},
	} {
		var m modeChange
		err := m.UnmarshalText([]byte(c.change))
		if got := m.apply(api.FileInfo{Dir: c.dir, Mode: c.from}); err != nil || got != c.to {
			t.Errorf("%s made %o of %o, want %o: %v", c.change, got, c.from, c.to, err)
		}
	}
}

func FuzzModeChange(f *testing.F) {
	for _, seed := range []string{"1777", "2755", "u+x,", "a=rwxt", "u+x\n", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var m modeChange
		if m.UnmarshalText([]byte(text)) == nil && m.apply(api.FileInfo{Mode: 0o644}) > 0o1777 {
			t.Fatalf("%q sets bits that no file has", text)
		}
	})
}
