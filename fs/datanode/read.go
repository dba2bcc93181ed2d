package datanode

import (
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
const Visible peer.Method[namespace.Replica, int64] = "datanode.visible"

// Visible is the call of that name, on this node.
func (d *DataNode) Visible(r namespace.Replica) (int64, error) {
	reader, err := d.store.Read(r)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	return reader.Visible, nil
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
	reader, err := d.admitRead(req.Header, req.Offset, req.Length)
	if err != nil {
		return refuse(conn, err)
	}
	// The protocol has no way to report a failure in mid-read but to hang up.
	err = send(conn, reader, req)
	if reader.Close(); err != nil {
		return d.doubt(replicaOf(req.Block, req.Stamp), err)
	}
	conn.ReadWithin(transfer.IdleTimeout)
	return conn.Receive(&transfer.ReadStatus{})
}

func send(conn *transfer.Conn, r *blockstore.Reader, req transfer.ReadRequest) error {
	resp := transfer.Response{Checksum: r.Checksum, Start: r.Checksum.Floor(req.Offset)}
	if req.Bare {
		resp.Checksum.Type = transfer.NoChecksum
	}
	conn.WriteWithin(readerPause)
	if err := conn.Send(&resp); err != nil {
		return err
	}
	last := transfer.Packet{Offset: resp.Start, Last: true}
	err := r.Scan(resp.Start, req.Offset+req.Length, func(p *transfer.Packet) error {
		if req.Bare {
			p.Sums = p.Sums[:0]
		}
		last.Offset, last.Seq = p.End(), p.Seq+1
		conn.WriteWithin(readerPause)
		return conn.SendPacket(p)
	})
	if err != nil {
		return err
	}
	return conn.SendPacket(&last)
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
