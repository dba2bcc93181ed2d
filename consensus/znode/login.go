package znode

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"bigc/consensus/fault"
)

// The logins are the users that SASL knows. They are not znodes, so that no ACL,
// watch or export can give their secrets away. One record holds them all.
const (
	maxLogins    = 10_000
	maxLoginName = 256
)

func (t *Tree) applyLogin(d *decoder) error {
	user, secret := d.text(), d.data()
	_, known := t.logins[user]
	switch {
	case d.bad:
		return errMalformed
	case user == "" || len(user) > maxLoginName || !utf8.ValidString(user) || strings.ContainsFunc(user, unicode.IsControl) || !principal.MatchString(user):
		return fault.Invalid.Errorf("bad SASL user name: give 1 to %d bytes of text, as NAME or NAME[/HOST]@REALM", maxLoginName)
	case secret == nil && !known:
		return fault.NotFound.Errorf("there is no SASL user %q; see who there is with bigc zk user ls", user)
	case secret == nil:
		delete(t.logins, user)
	case !known && len(t.logins) >= maxLogins:
		return fault.TooLarge.Errorf("there are %d SASL users already: remove one first", maxLogins)
	default:
		t.logins[user] = bytes.Clone(secret)
	}
	t.dirty.Mark(tableLogins, 0)
	return nil
}

// Secret returns what SetLogin stored for user, or nil.
func (t *Tree) Secret(user string) []byte { return t.logins[user] }

// Logins returns the names of the SASL users, in order.
func (t *Tree) Logins() []string { return slices.Sorted(maps.Keys(t.logins)) }
