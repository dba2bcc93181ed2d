package transfer

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"bigc/consensus/fault"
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
	smallPacket   = 16 << 10
)

// SendPacket writes one packet.
func (c *Conn) SendPacket(p *Packet) error {
	head := proto.Fields(slices.Grow(c.head[:0], packetPrefix)[:packetPrefix]).
		Fixed64(1, p.Offset).Fixed64(2, p.Seq).Bool(3, p.Last).Fixed32(4, len(p.Data))
	if p.Sync {
		head = head.Bool(5, true)
	}
	binary.BigEndian.PutUint32(head, uint32(payloadLength+len(p.Sums)+len(p.Data)))
	binary.BigEndian.PutUint16(head[payloadLength:], uint16(len(head)-packetPrefix))
	c.head = append(head, p.Sums...)
	small := len(p.Data) <= smallPacket // cheaper to copy than to write twice
	if small {
		c.head = append(c.head, p.Data...)
	}
	_, err := c.socket.Write(c.head)
	if err == nil && !small {
		_, err = c.socket.Write(p.Data)
	}
	return err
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
