package znode

import (
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"weak"
)

// acl is an interned list of grants. Most znodes share a few ACLs, and each pays one
// word. It never changes. A check looks up the caller's ids instead of walking the list,
// because one multi or one event can ask for tens of thousands of checks.
type acl struct {
	grants []Grant

	world           Perms
	digests, logins map[string]Perms
	networks        map[netip.Prefix]Perms
	prefixBits      []int // each length among the networks, once
}

// acls has a weak.Pointer to each acl in use, by its encoding.
var acls sync.Map

var openACL = intern(Open)

func intern(grants []Grant) *acl {
	key := string(appendACL(nil, grants))
	if known, ok := acls.Load(key); ok {
		if list := known.(weak.Pointer[acl]).Value(); list != nil {
			return list
		}
	}
	list := index(grants)
	ref := weak.Make(list)
	acls.Store(key, ref)
	runtime.AddCleanup(list, func(ref weak.Pointer[acl]) { acls.CompareAndDelete(key, ref) }, ref)
	return list
}

func index(grants []Grant) *acl {
	list := &acl{grants: slices.Clone(grants)}
	for _, g := range grants {
		switch g.Scheme {
		case "world":
			list.world |= g.Perms
		case "digest":
			made(&list.digests)[g.ID] |= g.Perms
		case "sasl":
			made(&list.logins)[g.ID] |= g.Perms
		case "ip":
			p := network(g.ID).Masked()
			if made(&list.networks)[p] |= g.Perms; !slices.Contains(list.prefixBits, p.Bits()) {
				list.prefixBits = append(list.prefixBits, p.Bits())
			}
		}
	}
	return list
}

// may reports whether list gives who any of perms.
func (who *Identity) may(perms Perms, list *acl) bool {
	if list.world&perms != 0 || who.Rank >= Operator || who.Login != "" && list.logins[who.Login]&perms != 0 {
		return true
	}
	for _, digest := range who.Digests {
		if list.digests[digest]&perms != 0 {
			return true
		}
	}
	for _, bits := range list.prefixBits {
		if p, _ := who.Addr.Prefix(bits); p.IsValid() && list.networks[p]&perms != 0 {
			return true
		}
	}
	return false
}
