package api

import (
	"bytes"
	"context"
	"hash/crc32"
	"io"
	"net/http"

	"github.com/fxamacker/cbor/v2"

	"bigc/consensus/fault"
)

// The calls that move many small files at once. Each file succeeds or fails on its own.
const (
	// FSStore makes missing parents, and answers with an error or nil for each file.
	FSStore Batch[SmallPut, *fault.Error] = "/v1/fs/store"
	// FSLoad answers for the first of the paths, as many as fit.
	FSLoad Batch[string, SmallFile] = "/v1/fs/load"
)

// The limits of a batch. A file over MaxSmall is better off in a stream of its own.
const (
	MaxBatchFiles = 1000
	MaxBatchBytes = 4 << 20
	MaxSmall      = 128 << 10
)

// Contents are a whole file, and its CRC32C.
type Contents struct {
	Data []byte `cbor:"10,keyasint,omitempty"`
	CRC  uint32 `cbor:"11,keyasint,omitempty"`
}

// NewContents sums data.
func NewContents(data []byte) Contents { return Contents{data, crc32.Checksum(data, castagnoli())} }

// Verify checks the contents of the file at path.
func (c Contents) Verify(path string) error {
	if NewContents(c.Data).CRC != c.CRC {
		return fault.Corrupt.Errorf("%s: the data was damaged on its way: try again", path)
	}
	return nil
}

// SmallPut is a file to store.
type SmallPut struct {
	FSPut
	Contents
}

// SmallFile is a file that was asked for.
type SmallFile struct {
	Contents
	// Skipped says that it must be read through FSData.
	Skipped bool         `cbor:"1,keyasint,omitempty"`
	Err     *fault.Error `cbor:"2,keyasint,omitempty"`
}

// Batch is the path of a call that has a CBOR array each way, as JSON would bloat bytes.
type Batch[Req, Resp any] string

// maxBatchBody has room for the longest paths besides the data.
const maxBatchBody = MaxBatchBytes + MaxBatchFiles*(9<<10)

var (
	batchEncoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	// A name that is not UTF-8 fails alone, and not its whole batch.
	batchDecoder, _ = cbor.DecOptions{MaxArrayElements: MaxBatchFiles, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

// EncodeBatch returns the body of a batch.
func EncodeBatch[T any](items []T) ([]byte, error) { return batchEncoder.Marshal(items) }

// DecodeBatch reads a body of the given length.
func DecodeBatch[T any](body io.Reader, length int64) (items []T, _ error) {
	if length < 0 || length > maxBatchBody {
		return nil, fault.TooLarge.Errorf("a batch must state its length, which may be %d bytes at most", maxBatchBody)
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, err
	}
	if err := batchDecoder.Unmarshal(data, &items); err != nil {
		return nil, fault.Invalid.Errorf("read the batch: %v", err)
	}
	return items, nil
}

// Call makes the call once, as Endpoint.Call does.
func (b Batch[Req, Resp]) Call(ctx context.Context, c *Client, items []Req) ([]Resp, error) {
	body, err := EncodeBatch(items)
	if err != nil {
		return nil, err
	}
	answer, err := c.Stream(ctx, http.MethodPost, string(b), nil, bytes.NewReader(body), nil)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	results, err := DecodeBatch[Resp](answer.Body, answer.ContentLength)
	if err != nil {
		return nil, c.cutOff(ctx, err)
	}
	if len(results) > len(items) || len(results) == 0 && len(items) > 0 {
		return nil, fault.Unsupported.Errorf("%s did not answer as a bigc node does: check the address", c.Addr())
	}
	return results, nil
}
