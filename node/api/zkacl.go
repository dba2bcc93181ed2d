package api

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
)

// ZKGrant is one entry of an ACL. Its text is zkCli's, scheme:id:perms. An id that is
// not UTF-8, which JSON would mangle, is quoted as in Go, and so is one that starts with a quote.
type ZKGrant znode.Grant

// ZKGrants is an ACL.
type ZKGrants []ZKGrant

const permLetters = "cdrwa"

var permBits = [len(permLetters)]znode.Perms{znode.CreateChild, znode.DeleteChild, znode.Read, znode.Write, znode.Admin}

func (g ZKGrant) String() string {
	if !utf8.ValidString(g.ID) || strings.HasPrefix(g.ID, `"`) {
		g.ID = strconv.Quote(g.ID)
	}
	text := []byte(g.Scheme + ":" + g.ID + ":")
	for i, bit := range permBits {
		if g.Perms&bit != 0 {
			text = append(text, permLetters[i])
		}
	}
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (g ZKGrant) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Its error does not repeat the text,
// where someone may have put a password.
func (g *ZKGrant) UnmarshalText(text []byte) error {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(string(text)), ":")
	cut := strings.LastIndexByte(rest, ':')
	if cut < 0 || strings.Trim(rest[cut+1:], permLetters) != "" {
		return fault.Invalid.Errorf("write each entry of an ACL as scheme:id:perms, with perms from the letters %s, as in world:anyone:r", permLetters)
	}
	*g = ZKGrant{Scheme: scheme, ID: rest[:cut]}
	if id, err := strconv.Unquote(g.ID); err == nil && g.ID[0] == '"' {
		g.ID = id
	}
	for _, letter := range rest[cut+1:] {
		g.Perms |= permBits[strings.IndexRune(permLetters, letter)]
	}
	return nil
}

// DescribeACL returns an ACL as the API gives it.
func DescribeACL(acl []znode.Grant) ZKGrants {
	grants := make(ZKGrants, len(acl))
	for i, g := range acl {
		grants[i] = ZKGrant(g)
	}
	return grants
}

// Grants is the reverse of DescribeACL.
func (acl ZKGrants) Grants() []znode.Grant {
	grants := make([]znode.Grant, len(acl))
	for i, g := range acl {
		grants[i] = znode.Grant(g)
	}
	return grants
}
