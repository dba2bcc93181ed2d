package znode

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"bigc/consensus/fault"
)

// Perms is a set of permissions, with ZooKeeper's bits.
type Perms int32

// The permissions. CreateChild and DeleteChild are checked on the parent.
const (
	Read Perms = 1 << iota
	Write
	CreateChild
	DeleteChild
	Admin
	All = Read | Write | CreateChild | DeleteChild | Admin
)

// Grant is one entry of an ACL.
type Grant struct {
	Perms      Perms
	Scheme, ID string
}

// Open is the ACL that lets anyone do anything.
var Open = []Grant{{All, "world", "anyone"}}

// Limits on ACLs and identities, far above real use.
const (
	maxACLSize = 64 << 10 // bytes of ids, plus grantOverhead for each
	// maxWriteACLs bounds all ACLs of one multi, as each few bytes of "auth" can grow to maxACLSize.
	maxWriteACLs   = 16 << 20
	grantOverhead  = 32
	maxDigests     = 64
	maxCredentials = 1024
)

// Rank is a standing that ACLs do not express. Its numbers are stored.
type Rank uint8

// The ranks.
const (
	Client   Rank = iota // bound by ACLs
	Operator             // passes every ACL
	Cluster              // may also write the reserved paths
)

// Identity is what an ACL is checked against.
type Identity struct {
	Rank    Rank
	Addr    netip.Addr
	Digests []string
	// Login, unless empty, is the user that SASL has proved.
	Login string
}

// Authenticate adds what credentials prove under scheme.
func (who *Identity) Authenticate(scheme string, credentials []byte) error {
	if scheme == "ip" {
		return nil // the address is known already, and a client cannot claim another
	}
	if scheme != "digest" || len(credentials) > maxCredentials {
		return fault.Unauthenticated
	}
	user, _, _ := strings.Cut(string(credentials), ":")
	sum := sha1.Sum(credentials)
	digest := user + ":" + base64.StdEncoding.EncodeToString(sum[:])
	if slices.Contains(who.Digests, digest) {
		return nil
	}
	if len(who.Digests) == maxDigests {
		return fault.Unauthenticated
	}
	who.Digests = append(who.Digests, digest)
	return nil
}

// principal is a plain name, or a Kerberos one: name[/host]@realm.
var principal = regexp.MustCompile(`^([^@]*|[^/@]*(/[^/@]*)?@[^/@]*)$`)

// network reads an address or a CIDR range. Anything else is the invalid prefix.
func network(id string) netip.Prefix {
	if strings.Contains(id, "/") {
		p, _ := netip.ParsePrefix(id)
		return p
	}
	addr, _ := netip.ParseAddr(id)
	return netip.PrefixFrom(addr, addr.BitLen())
}

// resolve checks an ACL that who asks for, drops repeats, and turns the scheme
// "auth" into who's login and digests. Its size comes out of budget.
func (who *Identity) resolve(asked []Grant, budget *int) (_ *acl, ok bool) {
	if slices.Equal(asked, Open) {
		return openACL, true
	}
	var grants []Grant
	seen, size := map[Grant]bool{}, 0
	add := func(g Grant) { grants, size = append(grants, g), size+len(g.ID)+grantOverhead }
	for _, g := range asked {
		switch {
		case seen[g]:
		case g.Scheme == "auth" && (len(who.Digests) > 0 || who.Login != ""):
			if who.Login != "" {
				add(Grant{g.Perms, "sasl", who.Login})
			}
			for _, digest := range who.Digests {
				add(Grant{g.Perms, "digest", digest})
			}
		case g.Scheme == "world" && g.ID == "anyone",
			g.Scheme == "digest" && strings.Count(strings.TrimRight(g.ID, ":"), ":") == 1,
			g.Scheme == "sasl" && principal.MatchString(g.ID),
			g.Scheme == "ip" && network(g.ID).IsValid():
			add(g)
		default:
			return nil, false
		}
		if seen[g] = true; size > min(maxACLSize, *budget) {
			return nil, false
		}
	}
	*budget -= size
	return intern(grants), len(grants) > 0
}
