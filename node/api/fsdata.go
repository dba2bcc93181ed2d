package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"bigc/consensus/fault"
)

// FSData is the path of a file's contents: GET reads, PUT stores and POST appends. The
// body is followed by a trailer, so that a cut or damaged stream cannot pass for a file.
const FSData = "/v1/fs/data"

// The trailers of FSData.
const (
	// ChecksumTrailer has the CRC32C of the whole body, as eight hex digits.
	ChecksumTrailer = "Bigc-Crc32c"
	// ErrorTrailer takes its place when a read fails midway. It has the error's JSON,
	// escaped as in a query. A client that did not send "TE: trailers" is cut off instead.
	ErrorTrailer = "Bigc-Error"
)

// The headers of a read: the whole file's size, and an id that changes when it is replaced.
const (
	SizeHeader = "Bigc-Size"
	FileHeader = "Bigc-File"
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// Checksum sums a file's contents on their way.
type Checksum struct{ hash.Hash32 }

// NewChecksum returns the checksum of nothing.
func NewChecksum() Checksum { return Checksum{crc32.New(castagnoli())} }

func (c Checksum) String() string { return fmt.Sprintf("%08x", c.Sum32()) }

// Verify compares the sum with the sender's.
func (c Checksum) Verify(trailer http.Header) error {
	sent := trailer.Get(ChecksumTrailer)
	if sent == "" {
		return fault.Invalid.Errorf("the data ended without a %s trailer: send its CRC32C in one, as `bigc fs put` does", ChecksumTrailer)
	}
	if sent != c.String() {
		return fault.Corrupt.Errorf("the data was damaged on its way (its CRC32C is %s, and the %s trailer says %.8q): try again", c, ChecksumTrailer, sent)
	}
	return nil
}

// FSPut says where an upload goes and how it is stored. Zero values are the defaults.
type FSPut struct {
	Path        string    `cbor:"1,keyasint"`
	Overwrite   bool      `cbor:"2,keyasint,omitempty"`
	BlockSize   int64     `cbor:"3,keyasint,omitempty"`
	Replication int       `cbor:"4,keyasint,omitempty"`
	Mode        *FileMode `cbor:"5,keyasint,omitempty"`
	Modified    time.Time `cbor:"6,keyasint,omitzero"`
}

func (to FSPut) query() url.Values {
	query := url.Values{
		"path": {to.Path}, "overwrite": {strconv.FormatBool(to.Overwrite)},
		"block_size": {strconv.FormatInt(to.BlockSize, 10)}, "replication": {strconv.Itoa(to.Replication)},
	}
	if to.Mode != nil {
		query.Set("mode", strconv.FormatUint(uint64(*to.Mode), 8))
	}
	if !to.Modified.IsZero() {
		query.Set("modified", to.Modified.Format(time.RFC3339Nano))
	}
	return query
}

// ParsePut reads the query of a PUT.
func ParsePut(query url.Values) (FSPut, error) {
	to := FSPut{Path: query.Get("path"), Overwrite: query.Get("overwrite") == "true"}
	var badSize, badCount, badMode, badTime error
	to.BlockSize, badSize = strconv.ParseInt(cmp.Or(query.Get("block_size"), "0"), 10, 64)
	to.Replication, badCount = strconv.Atoi(cmp.Or(query.Get("replication"), "0"))
	if query.Has("mode") {
		to.Mode = new(FileMode)
		badMode = to.Mode.UnmarshalText([]byte(query.Get("mode")))
	}
	if query.Has("modified") {
		to.Modified, badTime = time.Parse(time.RFC3339Nano, query.Get("modified"))
	}
	if err := errors.Join(badSize, badCount, badMode, badTime); err != nil {
		return to, fault.Invalid.Errorf("read the request: %v", err)
	}
	return to, nil
}

// Put stores all of data as a file, or nothing. It makes missing parents.
func (c *Client) Put(ctx context.Context, to FSPut, data io.Reader) error {
	return c.upload(ctx, http.MethodPut, to.query(), data)
}

// Append adds data to a file, which it makes if there is none. Readers see the data as
// it arrives, and what has arrived undamaged stays if the rest does not.
func (c *Client) Append(ctx context.Context, path string, data io.Reader) error {
	return c.upload(ctx, http.MethodPost, url.Values{"path": {path}}, inPieces(data))
}

func (c *Client) upload(ctx context.Context, method string, query url.Values, data io.Reader) error {
	body := &upload{data: data, sum: NewChecksum(), trailer: http.Header{ChecksumTrailer: nil}}
	done := make(chan error, 1)
	// net/http does not return while the body's Read is blocked, as on a terminal.
	go func() {
		resp, err := c.Stream(ctx, method, FSData, query, body, body.trailer)
		if err == nil {
			err = resp.Body.Close()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

type upload struct {
	data    io.Reader
	sum     Checksum
	trailer http.Header
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.data.Read(p)
	u.sum.Write(p[:n])
	if err == io.EOF {
		u.trailer.Set(ChecksumTrailer, u.sum.String())
	} else if err != nil {
		return n, fault.Flatten(err) // which Stream does not take for a lost connection
	}
	return n, err
}

// WriteTo keeps net/http from sending the body in chunks of 32 KiB, at three system
// calls each.
func (u *upload) WriteTo(w io.Writer) (int64, error) { return Copy(w, u) }

// Copy is io.Copy in pieces that are large enough for file contents.
func Copy(w io.Writer, r io.Reader) (int64, error) {
	buf := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, buf[:])
}

type copyBuffer [256 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// Download is part of a file on its way. Only io.EOF says that all of it has come, undamaged.
type Download struct {
	// Size is the whole file's, and File changes when that is replaced.
	Size int64
	File string

	io.Closer
	resp *http.Response
	sum  Checksum
	lost func(cause error) error
}

// Rest is the length of a read that goes on to the end of the file.
const Rest = -1

// Open reads up to length bytes from offset.
func (c *Client) Open(ctx context.Context, path string, offset, length int64) (*Download, error) {
	query := url.Values{"path": {path}, "offset": {strconv.FormatInt(offset, 10)}, "length": {strconv.FormatInt(length, 10)}}
	resp, err := c.Stream(ctx, http.MethodGet, FSData, query, nil, nil) //nolint:bodyclose // the Download does
	if err != nil {
		return nil, err
	}
	d := &Download{File: resp.Header.Get(FileHeader), Closer: resp.Body, resp: resp, sum: NewChecksum()}
	d.Size, _ = strconv.ParseInt(resp.Header.Get(SizeHeader), 10, 64)
	d.lost = func(cause error) error {
		return cmp.Or(ctx.Err(), fault.Unreachable.Errorf("%s: lost the connection to %s in mid-file (%v): try again", path, c.Addr(), cause))
	}
	return d, nil
}

func (d *Download) Read(p []byte) (int, error) {
	n, err := d.resp.Body.Read(p)
	d.sum.Write(p[:n])
	if err == nil {
		return n, nil
	}
	if !errors.Is(err, io.EOF) {
		return n, d.lost(err)
	}
	text, _ := url.QueryUnescape(d.resp.Trailer.Get(ErrorTrailer))
	if failure := (&fault.Error{}); json.Unmarshal([]byte(text), failure) == nil {
		return n, failure
	}
	return n, cmp.Or(d.sum.Verify(d.resp.Trailer), io.EOF)
}
