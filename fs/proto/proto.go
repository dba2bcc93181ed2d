// Package proto writes and reads protobuf messages by field number, for the wire
// adapters. They need a few fields of many messages, so there is no generated code.
package proto

import (
	"google.golang.org/protobuf/encoding/protowire"

	"bigc/consensus/fault"
)

// Fields builds a message. Every method sends its field even when it is zero,
// as proto2 demands of a required one.
type Fields []byte

// Varint adds an unsigned number or an enum.
func (f Fields) Varint(n protowire.Number, v uint64) Fields {
	return protowire.AppendVarint(protowire.AppendTag(f, n, protowire.VarintType), v)
}

// Int adds an int32 or an int64.
func (f Fields) Int(n protowire.Number, v int64) Fields { return f.Varint(n, uint64(v)) }

// Bool adds a bool.
func (f Fields) Bool(n protowire.Number, v bool) Fields { return f.Varint(n, protowire.EncodeBool(v)) }

// Bytes adds bytes, or a message that is already encoded.
func (f Fields) Bytes(n protowire.Number, v []byte) Fields {
	return protowire.AppendBytes(protowire.AppendTag(f, n, protowire.BytesType), v)
}

// String adds a string.
func (f Fields) String(n protowire.Number, v string) Fields {
	return protowire.AppendString(protowire.AppendTag(f, n, protowire.BytesType), v)
}

// Fixed64 adds an sfixed64.
func (f Fields) Fixed64(n protowire.Number, v int64) Fields {
	return protowire.AppendFixed64(protowire.AppendTag(f, n, protowire.Fixed64Type), uint64(v))
}

// Fixed32 adds an sfixed32.
func (f Fields) Fixed32(n protowire.Number, v int) Fields {
	return protowire.AppendFixed32(protowire.AppendTag(f, n, protowire.Fixed32Type), uint32(v))
}

// Message adds the message that fill appends, in place.
func (f Fields) Message(n protowire.Number, fill func(Fields) Fields) Fields {
	return Fields(protowire.AppendTag(f, n, protowire.BytesType)).Delimited(fill)
}

// Delimited adds what fill appends, behind its length.
func (f Fields) Delimited(fill func(Fields) Fields) Fields {
	at := len(f)
	f = fill(append(f, 0))
	size := len(f) - at - 1
	if more := protowire.SizeVarint(uint64(size)) - 1; more > 0 {
		f = append(f, make([]byte, more)...)
		copy(f[at+1+more:], f[at+1:])
	}
	protowire.AppendVarint(f[:at], uint64(size))
	return f
}

// Into says where the fields of a message go, by number. A destination is a
// pointer to a scalar, a func(uint64) for a repeated number, or a
// func([]byte) error for a nested message. Other fields are skipped.
// Bytes are not copied.
type Into []any

// Decode stores the fields of data.
func (dst Into) Decode(data []byte) error {
	for len(data) > 0 {
		number, kind, tag := protowire.ConsumeTag(data)
		if tag < 0 {
			return malformed(tag)
		}
		var value uint64
		var text []byte
		var size int
		switch data = data[tag:]; kind {
		case protowire.VarintType:
			value, size = protowire.ConsumeVarint(data)
		case protowire.BytesType:
			text, size = protowire.ConsumeBytes(data)
		case protowire.Fixed64Type:
			value, size = protowire.ConsumeFixed64(data)
		case protowire.Fixed32Type:
			var short uint32
			short, size = protowire.ConsumeFixed32(data)
			value = uint64(short)
		default: // groups, which none of these protocols has
			return fault.Invalid.Errorf("malformed message: field %d has wire type %d", number, kind)
		}
		if size < 0 {
			return malformed(size)
		}
		if int(number) < len(dst) && dst[number] != nil {
			if err := store(dst[number], value, text); err != nil {
				return err
			}
		}
		data = data[size:]
	}
	return nil
}

func malformed(code int) error {
	return fault.Invalid.Errorf("malformed message: %v", protowire.ParseError(code))
}

func store(dst any, number uint64, text []byte) error {
	switch dst := dst.(type) {
	case *uint64:
		*dst = number
	case *int64:
		*dst = int64(number)
	case *bool:
		*dst = number != 0
	case func(uint64):
		dst(number)
	case *string:
		*dst = string(text)
	case *[]byte:
		*dst = text
	case func([]byte) error:
		return dst(text)
	default:
		panic("proto: no way to decode into this type")
	}
	return nil
}
