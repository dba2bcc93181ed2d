package transfer

import (
	"context"
	"crypto/md5"
	"hash/crc32"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/proto"
)

// DigestRequest is an OpBlockChecksumProto. It needs a token for reading.
type DigestRequest struct {
	Header
	// Length is how many of the block's bytes to cover.
	Length int64
	// Composite asks for the CRC of those bytes, instead of the MD5 of their chunks' CRCs.
	Composite bool
}

func (r *DigestRequest) encode(f proto.Fields) proto.Fields {
	return r.encodeBase(f, r.Length).Bytes(2, digestOptions(r.Composite))
}

func (r *DigestRequest) decode(data []byte) error {
	var kind, stripe uint64
	err := proto.Into{1: r.base(&r.Length).Decode, 2: proto.Into{1: &kind, 2: &stripe}.Decode}.Decode(data)
	if r.Composite = kind == compositeCRC; err == nil && (kind > compositeCRC || stripe != 0) {
		return fault.Unsupported.Errorf("block checksum type %d with stripes of %d bytes is not supported", kind, stripe)
	}
	return err
}

// Digest is an OpBlockChecksumResponseProto.
type Digest struct {
	Checksum Checksum
	// Chunks is how many chunks the whole replica has.
	Chunks    int64
	Composite bool
	// Sum is an MD5, or a big-endian CRC.
	Sum []byte
}

func (d *Digest) encode(f proto.Fields) proto.Fields {
	return f.Int(1, d.Checksum.Chunk).Int(2, d.Chunks).Bytes(3, d.Sum).Varint(4, uint64(d.Checksum.Type)).Bytes(5, digestOptions(d.Composite))
}

func (d *Digest) decode(data []byte) error {
	options := proto.Into{1: func(kind uint64) { d.Composite = kind == compositeCRC }}
	return proto.Into{1: &d.Checksum.Chunk, 2: &d.Chunks, 3: &d.Sum, 4: (*uint64)(&d.Checksum.Type), 5: options.Decode}.Decode(data)
}

// The values of BlockChecksumTypeProto.
const (
	md5OfCRCs    = 1
	compositeCRC = 2
)

func digestOptions(composite bool) proto.Fields {
	if composite {
		return proto.Fields{}.Varint(1, compositeCRC)
	}
	return proto.Fields{}.Varint(1, md5OfCRCs)
}

// wholeBlock is the patience for a request that has a node read a block through.
const wholeBlock = 2 * time.Minute

// Digest asks a node for a block's checksum.
func (l *Links) Digest(ctx context.Context, from peer.ID, req DigestRequest) (Digest, error) {
	conn, resp, err := l.request(ctx, from, wholeBlock, OpDigest, &req)
	if err != nil {
		return Digest{}, err
	}
	conn.keep()
	return resp.Digest, resp.Digest.Checksum.Validate()
}

// Digester returns a function that takes a block's packets in order, and one that
// gives the Sum of a Digest.
func (c Checksum) Digester(composite bool) (add func(*Packet), sum func() []byte) {
	if composite {
		h := crc32.New(c.Type.table())
		return func(p *Packet) { h.Write(p.Data) }, func() []byte { return h.Sum(nil) }
	}
	h := md5.New()
	return func(p *Packet) { h.Write(p.Sums) }, func() []byte { return h.Sum(nil) }
}

// Join returns the CRC of two runs of bytes, from their CRCs and the second's length.
func (t ChecksumType) Join(first, second uint32, length int64) uint32 {
	return t.multiply(first, t.shift(length)) ^ second
}

// shift returns x^(8n), which moves a CRC past n bytes. Polynomials are written as
// CRCs are, with x^0 in the top bit.
func (t ChecksumType) shift(n int64) uint32 {
	result := uint32(1 << 31)
	for square := uint32(1 << 23); n > 0; n, square = n>>1, t.multiply(square, square) {
		if n&1 != 0 {
			result = t.multiply(result, square)
		}
	}
	return result
}

func (t ChecksumType) multiply(a, b uint32) (product uint32) {
	polynomial := t.table()[128]
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ polynomial&-(b&1)
	}
	return product
}
