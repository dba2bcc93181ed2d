package state

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"bigc/consensus/fault"
)

// Commands, records and calls between nodes are CBOR. Stored structs number
// their fields (`cbor:"1,keyasint,omitempty"`), so that fields can be added and
// renamed without a migration.
var (
	encoder = must(cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC, Sort: cbor.SortCoreDeterministic}.EncMode())
	// File names and arguments are bytes, not always UTF-8.
	decoder = must(cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 24, MaxMapPairs: 1 << 24,
	}.DecMode())
)

// Encode serialises v. It panics on a type that has no encoding, which is a bug.
func Encode(v any) []byte { return must(encoder.Marshal(v)) }

// Decode is the reverse of Encode. v shares no memory with data afterwards.
func Decode(data []byte, v any) error {
	if err := decoder.Unmarshal(data, v); err != nil {
		return fmt.Errorf("decode %T: %w: %w", v, fault.Corrupt, err)
	}
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
