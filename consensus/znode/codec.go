package znode

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

// Commands and znode records are on the hot path, so they are varints and
// counted bytes, written by hand. They are stored: a field is never moved or
// dropped. A new one goes at the end of a record, or into a new kind of command.

func appendInt[T ~int32 | ~int64](b []byte, v T) []byte { return binary.AppendVarint(b, int64(v)) }

func appendUint[T ~uint64 | ~int](b []byte, v T) []byte { return binary.AppendUvarint(b, uint64(v)) }

func appendText(b []byte, s string) []byte { return append(appendUint(b, len(s)), s...) }

// appendData keeps null apart from empty, as clients do.
func appendData(b, data []byte) []byte {
	if data == nil {
		return append(b, 0)
	}
	return append(appendUint(b, len(data)+1), data...)
}

// appendACL writes the usual ACL, Open, as a single zero.
func appendACL(b []byte, grants []Grant) []byte {
	if slices.Equal(grants, Open) {
		return append(b, 0)
	}
	b = appendUint(b, len(grants)+1)
	for _, g := range grants {
		b = appendText(appendText(appendInt(b, g.Perms), g.Scheme), g.ID)
	}
	return b
}

func appendIdentity(b []byte, who *Identity) []byte {
	b = append(b, byte(who.Rank), byte(who.Addr.BitLen()/8))
	b, _ = who.Addr.WithZone("").AppendBinary(b) // never fails
	b = appendUint(appendText(b, who.Login), len(who.Digests))
	for _, digest := range who.Digests {
		b = appendText(b, digest)
	}
	return b
}

// decoder reads what the functions above write. After a failure it returns
// zeros, so that a caller checks bad only once.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) fail() { d.rest, d.bad = nil, true }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) byte() byte {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) int() int64 {
	zigzag := d.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (d *decoder) text() string { return string(d.take(d.uint())) }

// data returns a view of the input.
func (d *decoder) data() []byte {
	if n := d.uint(); n > 0 {
		return d.take(n - 1)
	}
	return nil
}

func (d *decoder) acl() []Grant {
	n := d.uint()
	if n == 0 {
		return Open
	}
	var grants []Grant
	for ; n > 1 && !d.bad; n-- {
		grants = append(grants, Grant{Perms(d.int()), d.text(), d.text()})
	}
	return grants
}

func (d *decoder) identity() Identity {
	who := Identity{Rank: Rank(d.byte())}
	who.Addr, _ = netip.AddrFromSlice(d.take(uint64(d.byte())))
	who.Login = d.text()
	for n := d.uint(); n > 0 && !d.bad; n-- {
		who.Digests = append(who.Digests, d.text())
	}
	return who
}
