package transfer

import (
	"context"
	"errors"
	"io"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

// Download is the client's end of a read from one replica.
type Download struct {
	Checksum Checksum

	conn      *link
	packet    *Packet
	next, end int64
}

// Read starts a read.
func (l *Links) Read(ctx context.Context, from peer.ID, req ReadRequest) (*Download, error) {
	conn, resp, err := l.request(ctx, from, Patience(1), OpRead, &req)
	if err != nil {
		return nil, err
	}
	err = resp.Checksum.Validate()
	if err == nil && (resp.Start > req.Offset || resp.Start <= req.Offset-resp.Checksum.Chunk) {
		err = fault.Invalid.Errorf("a read at %d was answered from %d", req.Offset, resp.Start)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Download{Checksum: resp.Checksum, conn: conn, packet: NewPacket(), next: resp.Start, end: req.Offset + req.Length}, nil
}

// Next returns the next packet, verified, or io.EOF after the last. Packets hold
// whole chunks, so they may reach outside the range asked for. Each is valid
// until the next call.
func (d *Download) Next() (*Packet, error) {
	if d.next >= d.end {
		return nil, io.EOF
	}
	p := d.packet
	d.conn.ReadWithin(Patience(1))
	err := d.conn.ReceivePacket(p)
	if errors.Is(err, io.EOF) || err == nil && (p.Offset != d.next || len(p.Data) == 0) {
		err = fault.Unreachable.Errorf("the replica broke off at byte %d", d.next)
	}
	if err == nil {
		err = d.Checksum.Verify(p)
	}
	if err != nil {
		return nil, err
	}
	d.next = p.End()
	return p, nil
}

// Close ends the read.
func (d *Download) Close() {
	defer d.packet.Release()
	if d.next >= d.end && d.conn.ReceivePacket(d.packet) == nil && d.packet.Last && d.conn.Send(&ReadStatus{ChecksumOK}) == nil {
		d.conn.keep()
		return
	}
	d.conn.Close()
}
