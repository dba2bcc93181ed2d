package datanode

import (
	"errors"
	"time"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// readerPause is how long a reader may leave data untaken, as in HDFS.
const readerPause = 8 * time.Minute

func (d *DataNode) serveRead(conn *transfer.Conn) error {
	var req transfer.ReadRequest
	if err := conn.Receive(&req); err != nil {
		return refuse(conn, err)
	}
	if _, err := d.key.Check(req.Token, transfer.OpRead, req.Block, req.Stamp, time.Now()); err != nil {
		return refuse(conn, err)
	}
	if req.Offset < 0 || req.Length < 0 || req.Offset+req.Length < 0 {
		return refuse(conn, fault.Invalid.Errorf("cannot read %d bytes at %d", req.Length, req.Offset))
	}
	r := replicaOf(req.Block, req.Stamp)
	f, err := d.store.open(r)
	if err == nil {
		defer f.close()
		if end := req.Offset + req.Length; end > f.length {
			err = fault.Corrupt.Errorf("the replica has %d bytes, not %d", f.length, end)
		}
	}
	if err != nil {
		return refuse(conn, d.doubt(r, err))
	}
	// The protocol has no way to report a failure in mid-read but to hang up.
	if err := send(conn, f, req); err != nil {
		return d.doubt(r, err)
	}
	conn.ReadWithin(transfer.IdleTimeout)
	return conn.Receive(&transfer.ReadStatus{})
}

func send(conn *transfer.Conn, f *file, req transfer.ReadRequest) error {
	resp := transfer.Response{Checksum: f.checksum, Start: req.Offset - req.Offset%f.checksum.Chunk}
	if req.Bare {
		resp.Checksum.Type = transfer.NoChecksum
	}
	conn.WriteWithin(readerPause)
	if err := conn.Send(&resp); err != nil {
		return err
	}
	last := transfer.Packet{Offset: resp.Start, Last: true}
	err := f.scan(resp.Start, req.Offset+req.Length, func(p *transfer.Packet) error {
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

// doubt tells the NameNode if err, which it returns, speaks against the replica.
func (d *DataNode) doubt(r namespace.Replica, err error) error {
	if errors.Is(err, fault.Corrupt) {
		d.log.Warn("refused to serve a damaged replica", "block", r.Block, "error", err)
	}
	if errors.Is(err, fault.Corrupt) || errors.Is(err, fault.NotFound) {
		d.suspects.add(r.Block)
	}
	return err
}
