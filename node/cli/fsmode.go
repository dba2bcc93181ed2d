package cli

import (
	"fmt"
	"regexp"
	"strings"

	"bigc/node/api"
)

const sticky api.FileMode = 0o1000

// modeChange is a mode in octal, or clauses such as go-w,a+rX.
type modeChange struct {
	octal   api.FileMode
	clauses []string
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *modeChange) UnmarshalText(text []byte) error {
	if m.octal.UnmarshalText(text) == nil {
		return nil
	}
	if !regexp.MustCompile(`^[ugoa]*[-+=][rwxXt]*(,[ugoa]*[-+=][rwxXt]*)*$`).Match(text) {
		return fmt.Errorf("%.20q is not a mode: give it in octal, from 000 to 1777, or as in go-w or u=rw,a+rX", text)
	}
	m.clauses = strings.Split(string(text), ",")
	return nil
}

func (m modeChange) apply(info api.FileInfo) api.FileMode {
	if m.clauses == nil {
		return m.octal
	}
	mode := info.Mode
	for _, clause := range m.clauses {
		at := strings.IndexAny(clause, "-+=")
		who := modeBits(clause[:at], map[rune]api.FileMode{'u': 0o700, 'g': 0o070, 'o': sticky | 0o007, 'a': sticky | 0o777})
		what := map[rune]api.FileMode{'r': 0o444, 'w': 0o222, 'x': 0o111, 't': sticky}
		if info.Dir || mode&0o111 != 0 {
			what['X'] = 0o111
		}
		bits := modeBits(clause[at+1:], what)
		if who == 0 { // as under a umask of 022, +w is not for everyone
			if who = sticky | 0o777; clause[at] != '-' {
				bits &^= 0o022
			}
		}
		switch clause[at] {
		case '+':
			mode |= who & bits
		case '-':
			mode &^= who & bits
		default:
			mode = mode&^who | who&bits
		}
	}
	return mode
}

func modeBits(letters string, meaning map[rune]api.FileMode) (bits api.FileMode) {
	for _, letter := range letters {
		bits |= meaning[letter]
	}
	return bits
}
