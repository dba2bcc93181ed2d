//go:build interop

package zookeeper

import (
	"crypto/sha1"
	"encoding/base64"

	"bigc/consensus/znode"
)

// request makes one up for a player. Many are invalid, and a few are cut short.
func (g *game) request(player int) call {
	var c call
	switch n := g.rng.IntN(100); {
	case n < 40:
		c = g.write(true)
	case n < 50:
		c = multi(opMulti, some(g, func() call { return g.write(false) })...)
	case n < 72:
		c = g.read()
	case n < 76:
		c = multi(opMultiRead, some(g, func() call { return read(pick(g.rng, opGetData, opGetChildren), g.path(), 1) })...)
	case n < 96:
		c = g.watch()
	default:
		return pick(g.rng, call{op: opCloseSession}, call{op: opWhoAmI}, call{op: opPing}, call{op: 999}, g.check(),
			call{opReconfig, appendLong(appendString(appendString(appendString(nil, ""), "1"), ""), int64(-1))},
			authCall("magic"), authCall("sasl"), authCall([]string{"ip", "digest", "ip"}[player]))
	}
	if g.rng.IntN(50) == 0 {
		c.body = c.body[:g.rng.IntN(len(c.body))]
	}
	return c
}

func some[T any](g *game, one func() T) (list []T) {
	for range g.rng.IntN(4) {
		list = append(list, one())
	}
	return list
}

const annsPassword = "ann:secret"

func authCall(scheme string) call {
	return call{opAuth, appendString(appendString(appendInt(nil, 0), scheme), annsPassword)}
}

func (g *game) path() string {
	path := g.top
	for range pick(g.rng, 1, 1, 1, 2, 2, 3) {
		path += pick(g.rng, "/a", "/b", "/é")
	}
	switch g.rng.IntN(20) {
	case 0:
		return pick(g.rng, "a", "a/b", path+"/", path+"//a", path+"/.", path+"/..", path+"/\x00", path+"/\x01", path+"/\uf8ff", path+"/\ufff0")
	case 1, 2:
		return path + containerName
	}
	return path
}

// containerName never has a child, so that no clock decides when it goes.
const containerName = "/container"

func (g *game) data() []byte { return pick(g.rng, nil, []byte{}, []byte("data")) }

func (g *game) version() int { return pick(g.rng, -1, -1, -1, -1, 0, 1, -2) }

func (g *game) acl() []znode.Grant {
	if g.rng.IntN(4) > 0 {
		return znode.Open
	}
	sum := sha1.Sum([]byte(annsPassword))
	world := [2]string{"world", "anyone"}
	return some(g, func() znode.Grant {
		id := pick(g.rng, world, world, world, [2]string{"auth"}, [2]string{"sasl", "bob"}, [2]string{"sasl", "eve/host@REALM"},
			[2]string{"digest", "ann:" + base64.StdEncoding.EncodeToString(sum[:])}, [2]string{"ip", pick(g.rng, "127.0.0.0/8", home, "10.0.0.1", "::1")},
			pick(g.rng, [][2]string{{"world", "me"}, {"ip", "x"}, {"ip", "1.2.3.4/33"}, {"digest", "ann"}, {"sasl", "a@b@c"}, {"magic", "x"}}...))
		return znode.Grant{Perms: znode.Perms(g.rng.Int32N(32)) | pick(g.rng, 0, znode.Admin, znode.Admin), Scheme: id[0], ID: id[1]}
	})
}

func (g *game) check() call {
	return call{opCheck, appendInt(appendString(nil, g.path()), g.version())}
}

// write makes up a request of its own, or an item of a multi.
func (g *game) write(alone bool) call {
	path := g.path()
	creation := func(mode int) []byte {
		return appendInt(appendACL(appendBuffer(appendString(nil, path), g.data()), g.acl()), mode)
	}
	switch n := g.rng.IntN(16); {
	case n < 5:
		return call{pick(g.rng, opCreate, opCreate2), creation(pick(g.rng, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3, pick(g.rng, 7, -1)))}
	case n < 6:
		path += containerName
		return call{opCreateContainer, creation(4)}
	case n < 7 && alone:
		return call{opCreateTTL, appendLong(creation(pick(g.rng, 5, 5, 6, 0)), pick[int64](g.rng, 1<<30, znode.MaxTTL, znode.MaxTTL+1))}
	case n < 7:
		return call{opCreateTTL, appendLong(creation(pick(g.rng, 5, 6)), pick[int64](g.rng, 1<<30, 1<<30, 0, -1))}
	case n < 11:
		return call{opDelete, appendInt(appendString(nil, path), g.version())}
	case n < 14:
		return call{opSetData, appendInt(appendBuffer(appendString(nil, path), g.data()), g.version())}
	case alone:
		return call{opSetACL, appendInt(appendACL(appendString(nil, path), g.acl()), g.version())}
	}
	return g.check()
}

func (g *game) read() call {
	path := pick(g.rng, g.top, g.path(), g.path(), g.path(), g.path())
	if g.rng.IntN(3) > 0 {
		return read(pick(g.rng, opExists, opGetData, opGetChildren, opGetChildren2), path, pick[byte](g.rng, 0, 1, 1))
	}
	op := pick(g.rng, opGetACL, opGetACL, opSync, opGetEphemerals, opGetAllChildrenNumber)
	if op == opGetEphemerals {
		path = pick(g.rng, path, "", " / ", "/seed")
	}
	return call{op, appendString(nil, path)}
}

func (g *game) watch() call {
	path := pick(g.rng, "/", g.top, g.top+"/a", g.path(), g.path())
	switch n := g.rng.IntN(10); {
	case n < 3:
		return addWatch(path, pick(g.rng, persistent, persistent, recursive, recursive, 2))
	case n < 9:
		return call{pick(g.rng, opCheckWatches, opRemoveWatches), appendInt(appendString(nil, path), g.rng.IntN(7))}
	}
	since := g.zxids[max(0, len(g.zxids)-1-g.rng.IntN(10))]
	body := appendStrings(appendLong(nil, since), some(g, g.path), some(g, g.path), some(g, g.path))
	return pick(g.rng, call{opSetWatches, body}, call{opSetWatches2, appendStrings(body, some(g, g.path), some(g, g.path))})
}

func appendStrings(b []byte, lists ...[]string) []byte {
	for _, list := range lists {
		b = appendInt(b, len(list))
		for _, s := range list {
			b = appendString(b, s)
		}
	}
	return b
}
