package transfer

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

// DigestRequest is an OpBlockChecksumProto. It needs a token for reading.
type DigestRequest struct {
	Header
	// Length is how many of the block's bytes to cover.
	Length int64
	// Composite asks for the CRC of those bytes, instead of the MD5 of their chunks' CRCs.
	Composite bool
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

// Digest asks a node for a block's checksum.
func (l *Links) Digest(context.Context, peer.ID, DigestRequest) (Digest, error) {
	return Digest{}, fault.Unsupported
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

// CopyRequest is an OpTransferBlockProto, by which a writer has a node of its
// pipeline copy the replica to nodes that are to join. It needs a token for writing.
type CopyRequest struct {
	Header
	Targets []Target
}

// Copy returns once the targets have all that the source has of the block.
func (l *Links) Copy(context.Context, peer.ID, CopyRequest) error { return fault.Unsupported }
