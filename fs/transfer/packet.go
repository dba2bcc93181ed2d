package transfer

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/proto"
)

const (
	// PacketSize is how much data bigc puts in a packet.
	PacketSize = 256 << 10
	// Heartbeat is the sequence number of an empty packet that keeps a pipeline open.
	Heartbeat = -1

	maxPacket       = 16 << 20 // as in HDFS
	maxPacketHeader = 1 << 10
	maxOffset       = 1 << 40
)

// Packet is a run of a block's data with its checksums.
type Packet struct {
	Offset int64
	Seq    int64
	// Last marks the empty packet that ends a block or a read.
	Last bool
	// Sync asks that the block be on disk before the packet is acknowledged.
	Sync bool
	Sums []byte
	Data []byte
}

var packets = sync.Pool{New: func() any { return &Packet{Data: make([]byte, 0, PacketSize)} }}

// NewPacket returns an empty packet with room for PacketSize bytes.
func NewPacket() *Packet { return packets.Get().(*Packet) }

// Release gives p's memory back. p must not be used again.
func (p *Packet) Release() {
	*p = Packet{Sums: p.Sums[:0], Data: p.Data[:0]}
	packets.Put(p)
}

// End returns the offset that follows p's data.
func (p *Packet) End() int64 { return p.Offset + int64(len(p.Data)) }

// Resize makes room for so many bytes of checksums and of data.
func (p *Packet) Resize(sums, data int64) {
	p.Sums = slices.Grow(p.Sums[:0], int(sums))[:sums]
	p.Data = slices.Grow(p.Data[:0], int(data))[:data]
}

// A packet starts with two lengths. The first counts itself, the checksums and
// the data, but neither the second nor the header whose length that is.
const (
	payloadLength = 4
	packetPrefix  = payloadLength + 2
	// smallPacket bounds what is queued.
	smallPacket = 12 << 10
)

// SendPacket writes one packet, after all that is queued.
func (c *Conn) SendPacket(p *Packet) error {
	if err := c.QueuePacket(p); err != nil || len(c.out) == 0 {
		return err
	}
	return c.Flush()
}

// QueuePacket is SendPacket, but a small packet may wait for what is sent next.
func (c *Conn) QueuePacket(p *Packet) error {
	start := len(c.out)
	out := append(c.out, make([]byte, packetPrefix)...).Fixed64(1, p.Offset).Fixed64(2, p.Seq).Bool(3, p.Last).Fixed32(4, len(p.Data))
	if p.Sync {
		out = out.Bool(5, true)
	}
	binary.BigEndian.PutUint32(out[start:], uint32(payloadLength+len(p.Sums)+len(p.Data)))
	binary.BigEndian.PutUint16(out[start+payloadLength:], uint16(len(out)-start-packetPrefix))
	if out = append(out, p.Sums...); len(out)+len(p.Data) <= smallPacket {
		c.out = append(out, p.Data...)
		return nil
	}
	c.out = out[:0]
	return peer.Write(c.socket, out, p.Data)
}

// ReceivePacket reads one packet into p. It does not verify the checksums.
func (c *Conn) ReceivePacket(p *Packet) error {
	prefix, err := c.take(packetPrefix)
	if err != nil {
		return err
	}
	payload := int64(binary.BigEndian.Uint32(prefix)) - payloadLength
	headerSize := int(binary.BigEndian.Uint16(prefix[payloadLength:]))
	if payload > maxPacket || headerSize > maxPacketHeader {
		return fault.TooLarge.Errorf("a packet of %d bytes with a header of %d is over the limit", payload, headerSize)
	}
	header, err := c.take(headerSize)
	if err != nil {
		return err
	}
	var size int64
	*p = Packet{Sums: p.Sums, Data: p.Data}
	if err := (proto.Into{1: &p.Offset, 2: &p.Seq, 3: &p.Last, 4: &size, 5: &p.Sync}).Decode(header); err != nil {
		return err
	}
	if size < 0 || size > payload || p.Offset < 0 || p.Offset > maxOffset {
		return fault.Invalid.Errorf("a packet of %d bytes claims %d bytes of data at offset %d", payload, size, p.Offset)
	}
	p.Resize(payload-size, size)
	if _, err := io.ReadFull(c.in, p.Sums); err != nil {
		return err
	}
	_, err = io.ReadFull(c.in, p.Data)
	return err
}

// take returns the next n bytes, which are valid until the next read.
func (c *Conn) take(n int) ([]byte, error) {
	data, err := c.in.Peek(n)
	if err == nil {
		_, err = c.in.Discard(n)
	}
	return data, err
}
