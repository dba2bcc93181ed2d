package datanode

import (
	"context"
	"errors"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// readerPause is how long a reader may leave data untaken, as in HDFS.
const readerPause = 8 * time.Minute

// Visible asks how much of a replica may be read: what its pipeline has acknowledged,
// or all of it if it has none. The replica's stamp may be newer than the one named.
const Visible peer.Method[namespace.Replica, Extent] = "datanode.visible"

// Extent is the answer to Visible.
type Extent struct {
	Length int64 `cbor:"1,keyasint,omitempty"`
	// Doubtful says that a power cut may have taken flushed bytes, which other nodes still have.
	Doubtful bool `cbor:"2,keyasint,omitempty"`
}

func (d *DataNode) visible(_ context.Context, _ peer.ID, r namespace.Replica) (Extent, error) {
	reader, err := d.store.Read(r)
	if err != nil {
		return Extent{}, err
	}
	defer reader.Close()
	// After a restart, a first packet in a pack looks like a whole replica.
	return Extent{reader.Visible, reader.Stranded || reader.Finished && reader.Length <= MaxSmall}, nil
}

// admitRead opens a replica for the holder of a token.
func (d *DataNode) admitRead(h transfer.Header, offset, length int64) (*blockstore.Reader, error) {
	if _, err := d.Key.Check(h.Token, transfer.OpRead, h.Block, h.Stamp, time.Now()); err != nil {
		return nil, err
	}
	if offset < 0 || length < 0 || offset+length < 0 {
		return nil, fault.Invalid.Errorf("cannot read %d bytes at %d", length, offset)
	}
	return d.open(replicaOf(h.Block, h.Stamp), offset+length)
}

// open returns a replica that has at least so many bytes.
func (d *DataNode) open(r namespace.Replica, length int64) (*blockstore.Reader, error) {
	reader, err := d.store.Read(r)
	if err != nil {
		return nil, d.doubt(r, err)
	}
	if reader.Length >= length {
		return reader, nil
	}
	reader.Close()
	if reader.Finished && reader.Stamp == r.Stamp {
		return nil, d.doubt(r, fault.Corrupt.Errorf("the replica has %d bytes, not %d", reader.Length, length))
	}
	return nil, fault.Unavailable.Errorf("the replica has %d bytes, not %d: the block is being written, or was truncated", reader.Length, length)
}

func (d *DataNode) serveRead(conn *transfer.Conn) error {
	var req transfer.ReadRequest
	if err := conn.Receive(&req); err != nil {
		return refuse(conn, err)
	}
	replica, checksum, err := d.Read(req)
	if err != nil {
		return refuse(conn, err)
	}
	err = send(conn, replica, checksum, req)
	if replica.Close(); err != nil {
		return err
	}
	conn.ReadWithin(transfer.IdleTimeout)
	return conn.Receive(&transfer.ReadStatus{})
}

// send answers a short read with a single write.
func send(conn *transfer.Conn, replica transfer.Replica, c transfer.Checksum, req transfer.ReadRequest) error {
	resp, end := transfer.Response{Checksum: c, Start: c.Floor(req.Offset)}, req.Offset+req.Length
	if req.Bare {
		resp.Checksum.Type = transfer.NoChecksum
	}
	conn.Queue(&resp)
	p := transfer.NewPacket()
	defer p.Release()
	for p.Offset = resp.Start; p.Offset < end; p.Offset, p.Seq = p.End(), p.Seq+1 {
		conn.WriteWithin(readerPause)
		if err := replica.Read(p, req.PacketEnd(p.Offset)); err != nil {
			return errors.Join(err, conn.Flush()) // the protocol has no way to report this but to hang up
		}
		if req.Bare {
			p.Sums = p.Sums[:0]
		}
		if err := conn.QueuePacket(p); err != nil {
			return err
		}
	}
	return conn.SendPacket(&transfer.Packet{Offset: p.Offset, Seq: p.Seq, Last: true})
}

// serveDigest reads the data too, so that no checksum is given for bytes that are damaged.
func (d *DataNode) serveDigest(conn *transfer.Conn) error {
	var req transfer.DigestRequest
	if err := conn.Receive(&req); err != nil {
		return refuse(conn, err)
	}
	reader, err := d.admitRead(req.Header, 0, req.Length)
	if err != nil {
		return refuse(conn, err)
	}
	defer reader.Close()
	c := reader.Checksum
	add, sum := c.Digester(req.Composite)
	err = reader.Scan(0, req.Length, func(p *transfer.Packet) error {
		c.Trim(p, req.Length)
		add(p)
		return nil
	})
	if err != nil {
		return refuse(conn, d.doubt(replicaOf(req.Block, req.Stamp), err))
	}
	return conn.Send(&transfer.Response{Digest: transfer.Digest{Checksum: c, Chunks: c.Ceil(reader.Length) / c.Chunk, Composite: req.Composite, Sum: sum()}})
}

// doubt tells the NameNode if err, which it returns, speaks against the replica.
func (d *DataNode) doubt(r namespace.Replica, err error) error {
	if errors.Is(err, fault.Corrupt) {
		d.Log.Warn("found a damaged replica", "block", r.Block, "error", err)
	}
	if errors.Is(err, fault.Corrupt) || errors.Is(err, fault.NotFound) {
		d.suspects.add(r.Block)
	}
	return err
}
