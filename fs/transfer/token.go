package transfer

import (
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"bigc/consensus/fault"
	"bigc/fs/proto"
)

// Token is a signed Grant. Stock clients hand it on without looking inside.
type Token struct{ Identifier, Password []byte }

// Append adds the fields of a TokenProto to f.
func (t Token) Append(f proto.Fields) proto.Fields {
	return f.Bytes(1, t.Identifier).Bytes(2, t.Password).String(3, tokenKind).String(4, "")
}

// Grant is the right to read or to write one generation of one block.
type Grant struct {
	Op           Op
	Block, Stamp uint64
	// Limit is how long a write may make the block.
	Limit int64
}

// Key signs tokens. Every member has the same.
type Key [32]byte

const (
	tokenKind = "HDFS_BLOCK_TOKEN"
	// tokenLife must outlast a long read, as some clients never ask for a new token.
	tokenLife = 10 * time.Hour
)

// Header returns the header of a request for g, with its token.
func (k Key) Header(g Grant, now time.Time) Header {
	id := proto.Fields{}.Varint(1, uint64(g.Op)).Varint(2, g.Block).Varint(3, g.Stamp).
		Varint(4, uint64(g.Limit)).Varint(5, uint64(now.Add(tokenLife).Unix()))
	return Header{Block: g.Block, Stamp: g.Stamp, Token: Token{Identifier: id, Password: k.Password(id)}}
}

// Check returns a token's grant, if it allows op on this generation of the block.
func (k Key) Check(t Token, op Op, block, stamp uint64, now time.Time) (Grant, error) {
	if !hmac.Equal(t.Password, k.Password(t.Identifier)) {
		return Grant{}, fault.Denied.Errorf("block %d: the request has no valid block token", block)
	}
	var g Grant
	var expires int64
	err := proto.Into{1: func(v uint64) { g.Op = Op(v) }, 2: &g.Block, 3: &g.Stamp, 4: &g.Limit, 5: &expires}.Decode(t.Identifier)
	if err != nil || g.Op != op || g.Block != block || g.Stamp != stamp {
		return Grant{}, fault.Denied.Errorf("block %d: the block token is for something else", block)
	}
	if now.Unix() > expires {
		return Grant{}, fault.Denied.Errorf("block %d: the block token has expired: open the file again, or check the nodes' clocks", block)
	}
	return g, nil
}

// Password returns the password of the token with this identifier.
func (k Key) Password(identifier []byte) []byte {
	h := hmac.New(sha256.New, k[:])
	h.Write([]byte(tokenKind)) // the key may sign other things too
	h.Write(identifier)
	return h.Sum(nil)
}
