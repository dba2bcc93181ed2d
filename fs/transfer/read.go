package transfer

import (
	"cmp"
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
	ctx       context.Context
	local     Replica // instead of conn
	packet    *Packet
	request   ReadRequest
	next, end int64
}

// Replica is one that this process has open.
type Replica interface {
	// Read fills p with verified chunks from p.Offset on, towards end.
	Read(p *Packet, end int64) error
	Close()
}

// Read starts a read.
func (l *Links) Read(ctx context.Context, from peer.ID, req ReadRequest) (*Download, error) {
	if l.local != nil && from == l.self {
		replica, c, err := l.local.Read(req)
		if err != nil {
			return nil, err
		}
		return &Download{Checksum: c, ctx: ctx, local: replica, packet: NewPacket(), request: req, next: c.Floor(req.Offset), end: req.Offset + req.Length}, nil
	}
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
	p, read := d.packet, d.receive
	if d.local != nil {
		read = d.readLocally
	}
	if err := read(p); err != nil {
		return nil, err
	}
	d.next = p.End()
	return p, nil
}

func (d *Download) readLocally(p *Packet) error {
	p.Offset = d.next
	return cmp.Or(d.ctx.Err(), d.local.Read(p, d.request.PacketEnd(d.next)))
}

func (d *Download) receive(p *Packet) error {
	d.conn.ReadWithin(Patience(1))
	err := d.conn.ReceivePacket(p)
	if errors.Is(err, io.EOF) || err == nil && (p.Offset != d.next || len(p.Data) == 0) {
		return fault.Unreachable.Errorf("the replica broke off at byte %d", d.next)
	}
	if err != nil {
		return err
	}
	return d.Checksum.Verify(p)
}

// PacketEnd says how far the packet at offset should reach. In a long read packets start
// small, since many a reader asks for the rest of a block and takes only a little.
func (r ReadRequest) PacketEnd(offset int64) int64 {
	end := r.Offset + r.Length
	if r.Length <= PacketSize {
		return end
	}
	return min(end, offset+max(8<<10, offset-r.Offset), offset-offset%PacketSize+PacketSize)
}

// Close ends the read.
func (d *Download) Close() {
	defer d.packet.Release()
	if d.local != nil {
		d.local.Close()
		return
	}
	if d.next >= d.end && d.conn.ReceivePacket(d.packet) == nil && d.packet.Last && d.conn.Send(&ReadStatus{ChecksumOK}) == nil {
		d.conn.keep()
		return
	}
	d.conn.Close()
}
