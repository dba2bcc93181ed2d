package transfer

import (
	"google.golang.org/protobuf/encoding/protowire"

	"bigc/consensus/fault"
)

// fields builds a protobuf message. The protocol is proto2, where a required
// field must be sent even when it is zero.
type fields []byte

func (f fields) varint(n protowire.Number, v uint64) fields {
	return protowire.AppendVarint(protowire.AppendTag(f, n, protowire.VarintType), v)
}

func (f fields) bool(n protowire.Number, v bool) fields { return f.varint(n, protowire.EncodeBool(v)) }

func (f fields) bytes(n protowire.Number, v []byte) fields {
	return protowire.AppendBytes(protowire.AppendTag(f, n, protowire.BytesType), v)
}

func (f fields) string(n protowire.Number, v string) fields { return f.bytes(n, []byte(v)) }

func (f fields) fixed64(n protowire.Number, v int64) fields {
	return protowire.AppendFixed64(protowire.AppendTag(f, n, protowire.Fixed64Type), uint64(v))
}

func (f fields) fixed32(n protowire.Number, v int) fields {
	return protowire.AppendFixed32(protowire.AppendTag(f, n, protowire.Fixed32Type), uint32(v))
}

// into says where the fields of a message go, by number. A destination is a
// pointer to a scalar, a func(uint64) for a repeated number, or a
// func([]byte) error for a nested message. Other fields are skipped.
type into []any

func (dst into) decode(data []byte) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return fault.Invalid.Errorf("malformed message: %v", protowire.ParseError(size))
		}
		_, _, tag := protowire.ConsumeTag(data)
		if int(number) < len(dst) && dst[number] != nil {
			if err := store(dst[number], kind, data[tag:size]); err != nil {
				return err
			}
		}
		data = data[size:]
	}
	return nil
}

// store is given a value that ConsumeField has found to be well formed.
func store(dst any, kind protowire.Type, value []byte) error {
	var number uint64
	var text []byte
	switch kind {
	case protowire.VarintType:
		number, _ = protowire.ConsumeVarint(value)
	case protowire.Fixed64Type:
		number, _ = protowire.ConsumeFixed64(value)
	case protowire.Fixed32Type:
		n, _ := protowire.ConsumeFixed32(value)
		number = uint64(n)
	case protowire.BytesType:
		text, _ = protowire.ConsumeBytes(value)
	}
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
		panic("transfer: no way to decode into this type")
	}
	return nil
}
