package client

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"math/bits"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/namenode"
	"bigc/fs/transfer"
)

// Checksum is a file's checksum, as HDFS names and writes it.
type Checksum struct {
	Algorithm string
	Bytes     []byte
}

// digestsAtOnce bounds the blocks of one file that are being summed.
const digestsAtOnce = 8

// Checksum sums a closed file from the checksums of its blocks. HDFS's default depends
// on the block size. The composite one is the CRC of the contents, and does not.
func (f *FS) Checksum(ctx context.Context, path string, composite bool) (Checksum, error) {
	c, path := f.client, f.Abs(path)
	info, err := namenode.Open.Do(ctx, c.group, f.caller, path)
	if err != nil {
		return Checksum{}, err
	}
	if info.Open {
		return Checksum{}, fault.LeaseHeld.Errorf("%s is being written, and has no checksum until it is closed", path)
	}
	digests := make([]transfer.Digest, len(info.Blocks))
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(digestsAtOnce)
	for i, b := range info.Blocks {
		all.Go(func() (err error) {
			digests[i], err = hedged[transfer.Digest]{pace: &c.paces.digest, try: func(ctx context.Context, node peer.ID) (transfer.Digest, error) {
				return c.links.Digest(ctx, node, transfer.DigestRequest{Header: c.readHeader(b), Length: b.Length, Composite: composite})
			}}.ask(ctx, c, c.sources(b))
			if err != nil {
				return fault.Unavailable.Errorf("%s: no node could sum block %d (%v): see `bigc status` and `bigc fs fsck`", path, i, err)
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		return Checksum{}, err
	}
	for _, d := range digests {
		if d.Checksum != digests[0].Checksum {
			return Checksum{}, fault.Unsupported.Errorf("%s has blocks with different kinds of checksum: copy it to give it one", path)
		}
	}
	if composite {
		return joinCRCs(info, digests), nil
	}
	return joinMD5s(digests), nil
}

var crcNames = map[transfer.ChecksumType]string{transfer.CRC32: "CRC32", transfer.CRC32C: "CRC32C"}

func joinCRCs(info Info, digests []transfer.Digest) Checksum {
	kind, crc := transfer.DefaultChecksum.Type, uint32(0)
	for i, d := range digests {
		kind = d.Checksum.Type
		crc = kind.Join(crc, binary.BigEndian.Uint32(d.Sum), info.Blocks[i].Length)
	}
	return Checksum{"COMPOSITE-" + crcNames[kind], binary.BigEndian.AppendUint32(nil, crc)}
}

func joinMD5s(digests []transfer.Digest) Checksum {
	// HDFS sums the whole of a buffer that starts at 32 bytes and grows by doubling.
	buffer := make([]byte, 1<<bits.Len(uint(max(2, len(digests))*md5.Size-1)))
	checksum, chunks := transfer.Checksum{Type: transfer.CRC32}, int64(0)
	for i, d := range digests {
		copy(buffer[i*md5.Size:], d.Sum)
		checksum = d.Checksum
	}
	if len(digests) > 1 {
		chunks = digests[0].Chunks
	}
	sum := md5.Sum(buffer)
	sizes := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(checksum.Chunk)), uint64(chunks))
	return Checksum{fmt.Sprintf("MD5-of-%dMD5-of-%d%s", chunks, checksum.Chunk, crcNames[checksum.Type]), append(sizes, sum[:]...)}
}
