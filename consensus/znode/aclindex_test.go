package znode

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

func TestIndexAgreesWithAWalk(t *testing.T) {
	ids := []Grant{
		{0, "world", "anyone"}, {0, "digest", "a:b"}, {0, "digest", "c:d"}, {0, "sasl", "a:b"}, {0, "sasl", ""}, {0, "sasl", "ann"},
		{0, "ip", "10.1.2.3"}, {0, "ip", "10.1.9.9/16"}, {0, "ip", "10.1.0.0/16"}, {0, "ip", "0.0.0.0/0"},
		{0, "ip", "::/0"}, {0, "ip", "::ffff:10.1.2.3"}, {0, "ip", "fe80::1%eth0"}, {0, "ip", "fe80::/64"},
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		who := Identity{Digests: []string{"a:b", "c:d"}[:r.IntN(3)], Login: []string{"", "ann", "c:d"}[r.IntN(3)]}
		who.Addr, _ = netip.ParseAddr([]string{"", "10.1.2.3", "10.1.0.1", "11.0.0.1", "fe80::1", "::1"}[r.IntN(6)])
		grants, asked := make([]Grant, r.IntN(5)), Perms(r.IntN(8))
		for i := range grants {
			grants[i] = ids[r.IntN(len(ids))]
			grants[i].Perms = Perms(r.IntN(8))
		}
		want := slices.ContainsFunc(grants, func(g Grant) bool {
			return g.Perms&asked != 0 && map[string]bool{
				"world": true, "digest": slices.Contains(who.Digests, g.ID),
				"sasl": who.Login != "" && who.Login == g.ID, "ip": network(g.ID).Contains(who.Addr),
			}[g.Scheme]
		})
		if list := intern(grants); who.may(asked, list) != want || intern(grants) != list {
			t.Fatalf("%+v asks %v for %d: want %t, from a list that is kept once", who, grants, asked, want)
		}
	}
}
