package datanode

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

const (
	// MaxSmall is the length up to which replicas share files, and may travel in batches.
	MaxSmall = blockstore.MaxSmall
	// MaxBatch bounds the data of one batch.
	MaxBatch = 4 << 20
)

// Small is a whole block of 1 to MaxSmall bytes.
type Small struct {
	Replica namespace.Replica
	Length  int64
	Data    []byte
	// Err is why Get could not fill in Data.
	Err error
}

// parcel is a small block on its way, or the reason why it is not.
type parcel struct {
	Replica  namespace.Replica `cbor:"1,keyasint"`
	Length   int64             `cbor:"2,keyasint,omitempty"`
	Checksum transfer.Checksum `cbor:"3,keyasint,omitzero"`
	Sums     []byte            `cbor:"4,keyasint,omitempty"`
	Data     []byte            `cbor:"5,keyasint,omitempty"`
	Err      *fault.Error      `cbor:"6,keyasint,omitempty"`
}

// Only nodes can make these calls, and they check their callers' rights, so there are no tokens.
const (
	put peer.Method[[]parcel, struct{}] = "datanode.put"
	get peer.Method[[]parcel, []parcel] = "datanode.get"
)

func (p parcel) verified() (*transfer.Packet, error) {
	if p.Err != nil {
		return nil, p.Err
	}
	if err := p.Checksum.Validate(); err != nil {
		return nil, err
	}
	packet := &transfer.Packet{Sums: p.Sums, Data: p.Data}
	return packet, p.Checksum.Verify(packet)
}

func checkBatch(parcels []parcel) error {
	var total int64
	for _, p := range parcels {
		if total += p.Length; p.Length <= 0 || p.Length > MaxSmall || total > MaxBatch {
			return fault.TooLarge.Errorf("a batch may have %d bytes, in blocks of 1 to %d", MaxBatch, MaxSmall)
		}
	}
	return nil
}

// Put stores new blocks on one node, with one round trip and one sync. It can be repeated.
func Put(ctx context.Context, t *peer.Transport, node peer.ID, blocks []Small) error {
	parcels := make([]parcel, len(blocks))
	for i, b := range blocks {
		c := transfer.DefaultChecksum
		parcels[i] = parcel{Replica: b.Replica, Length: int64(len(b.Data)), Checksum: c, Sums: c.Continue(0, 0, b.Data), Data: b.Data}
	}
	_, err := put.Call(ctx, t, node, parcels)
	return err
}

func (d *DataNode) put(ctx context.Context, _ peer.ID, parcels []parcel) (none struct{}, _ error) {
	if err := checkBatch(parcels); err != nil {
		return none, err
	}
	drafts := make([]*blockstore.Draft, len(parcels))
	for i, p := range parcels {
		packet, err := p.verified()
		if err != nil {
			return none, err
		}
		claim, err := d.store.Claim(ctx, p.Replica, func() {})
		if err != nil {
			return none, err
		}
		defer claim.Release()
		if drafts[i], err = claim.Replace(p.Checksum); err != nil {
			return none, err
		}
		defer drafts[i].Close()
		if err := drafts[i].Add(packet); err != nil {
			return none, err
		}
	}
	for i, draft := range drafts { // the first one's sync serves all
		if err := draft.Finish(parcels[i].Length); err != nil {
			return none, err
		}
	}
	return none, nil
}

// Get reads blocks from one node, and gives each either its verified Data or an Err.
func Get(ctx context.Context, t *peer.Transport, node peer.ID, blocks []Small) {
	wanted := make([]parcel, len(blocks))
	for i, b := range blocks {
		wanted[i] = parcel{Replica: b.Replica, Length: b.Length}
	}
	parcels, err := get.Call(ctx, t, node, wanted)
	if err == nil && len(parcels) != len(blocks) {
		err = fault.Internal.Errorf("%d blocks came instead of %d", len(parcels), len(blocks))
	}
	for i := range blocks {
		b := &blocks[i]
		if b.Data, b.Err = nil, err; err != nil {
			continue
		}
		if _, b.Err = parcels[i].verified(); b.Err == nil {
			b.Data = parcels[i].Data
		}
	}
}

func (d *DataNode) get(_ context.Context, _ peer.ID, parcels []parcel) ([]parcel, error) {
	if err := checkBatch(parcels); err != nil {
		return nil, err
	}
	for i := range parcels {
		parcels[i].Err = fault.Flatten(d.fill(&parcels[i]))
	}
	return parcels, nil
}

func (d *DataNode) fill(p *parcel) error {
	reader, err := d.open(p.Replica, p.Length)
	if err != nil {
		return err
	}
	defer reader.Close()
	var packet transfer.Packet
	if err := reader.Read(&packet, p.Length); err != nil {
		return d.doubt(p.Replica, err)
	}
	reader.Checksum.Trim(&packet, p.Length)
	p.Checksum, p.Sums, p.Data = reader.Checksum, packet.Sums, packet.Data
	return nil
}
