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

// The file system's calls. A relative path starts at the caller's home.
const (
	FSStat   Endpoint[FSPath, FileInfo]        = "/v1/fs/stat"
	FSList   Endpoint[FSListRequest, FilePage] = "/v1/fs/list"
	FSMkdir  Endpoint[FSMkdirRequest, None]    = "/v1/fs/mkdir"
	FSRename Endpoint[FSRenameRequest, None]   = "/v1/fs/rename"
	FSDelete Endpoint[FSDeleteRequest, None]   = "/v1/fs/delete"
	FSChmod  Endpoint[FSChmodRequest, None]    = "/v1/fs/chmod"
	FSChown  Endpoint[FSChownRequest, None]    = "/v1/fs/chown"
)

// FSPath names a file or directory.
type FSPath struct {
	Path string `json:"path"`
}

// FSListRequest asks for the page of a directory that follows a name.
type FSListRequest struct {
	Path   string `json:"path"`
	After  string `json:"after,omitempty"`
	Blocks bool   `json:"blocks,omitempty"`
}

// FSMkdirRequest makes a directory and its parents.
type FSMkdirRequest struct {
	Path    string `json:"path"`
	ExistOK bool   `json:"exist_ok,omitempty"`
}

// FSRenameRequest moves a file or directory.
type FSRenameRequest struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Overwrite bool   `json:"overwrite,omitempty"`
}

// FSDeleteRequest removes a file or directory.
type FSDeleteRequest struct {
	Path      string `json:"path"`
	Recursive bool   `json:"recursive,omitempty"`
}

// FSChmodRequest sets permission bits.
type FSChmodRequest struct {
	Path string   `json:"path"`
	Mode FileMode `json:"mode"`
}

// FSChownRequest sets the owner, the group or both.
type FSChownRequest struct {
	Path  string `json:"path"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
}

// FilePage is part of a directory, in order of name. A file lists itself.
type FilePage struct {
	Entries []FileInfo `json:"entries"`
	More    bool       `json:"more"`
}

// FileInfo describes a file or a directory.
type FileInfo struct {
	Path        string    `json:"path"`
	Dir         bool      `json:"dir"`
	Size        int64     `json:"size"`
	BlockSize   int64     `json:"block_size,omitempty"`
	Replication int       `json:"replication,omitempty"`
	Owner       string    `json:"owner"`
	Group       string    `json:"group"`
	Mode        FileMode  `json:"mode"`
	Modified    time.Time `json:"modified"`
	// Open is set while the file is being written.
	Open   bool        `json:"open,omitempty"`
	Blocks []FileBlock `json:"blocks,omitzero"`
}

// FileBlock is a block and the state of its replicas.
type FileBlock struct {
	ID     uint64 `json:"id,string"`
	Length int64  `json:"length"`
	// Replicas can be read now. Offline ones are on nodes that are down.
	Replicas []Replica `json:"replicas"`
	Offline  []Replica `json:"offline,omitempty"`
	Corrupt  []Replica `json:"corrupt,omitempty"`
	// Wanted is the file's replication, or the number of DataNodes if that is less.
	Wanted int `json:"wanted"`
	// Misplaced says that the replicas are all in one rack, of several.
	Misplaced bool `json:"misplaced,omitempty"`
	// Open marks a block that is being written. Length is then the least that it has.
	Open bool `json:"open,omitempty"`
}

// Replica is where a copy of a block lies.
type Replica struct {
	Addr string `json:"addr"`
	Rack string `json:"rack"`
}

// FileMode is permission bits, written in octal.
type FileMode uint16

// MarshalText implements encoding.TextMarshaler.
func (m FileMode) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%04o", uint16(m)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *FileMode) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 8, 10)
	if err != nil {
		return fmt.Errorf("%.20q is not a mode: give it in octal, from 000 to 1777", text)
	}
	*m = FileMode(n)
	return nil
}

// FSData is the path of a file's contents, for GET and PUT. Either way the body is
// followed by a trailer, so that a cut or damaged stream cannot pass for a file.
const FSData = "/v1/fs/data"

// The trailers of FSData.
const (
	// ChecksumTrailer has the CRC32C of the whole body, as eight hex digits.
	ChecksumTrailer = "Bigc-Crc32c"
	// ErrorTrailer takes its place when a read fails midway. It has the error's JSON,
	// escaped as in a query. A client that did not send "TE: trailers" is cut off instead.
	ErrorTrailer = "Bigc-Error"
)

// Checksum sums a file's contents on their way.
type Checksum struct{ hash.Hash32 }

// NewChecksum returns the checksum of nothing.
func NewChecksum() Checksum { return Checksum{crc32.New(crc32.MakeTable(crc32.Castagnoli))} }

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
	Path string
	// Name, if set, is the file's name within Path when that is a directory.
	Name        string
	Overwrite   bool
	BlockSize   int64
	Replication int
}

// Put stores all of data as a file, or nothing. It makes missing parents.
func (c *Client) Put(ctx context.Context, to FSPut, data io.Reader) error {
	query := url.Values{
		"path": {to.Path}, "name": {to.Name}, "overwrite": {strconv.FormatBool(to.Overwrite)},
		"block_size": {strconv.FormatInt(to.BlockSize, 10)}, "replication": {strconv.Itoa(to.Replication)},
	}
	body := &upload{data: data, sum: NewChecksum(), trailer: http.Header{ChecksumTrailer: nil}}
	done := make(chan error, 1)
	// net/http does not return while the body's Read is blocked, as on a terminal.
	go func() {
		resp, err := c.Stream(ctx, http.MethodPut, FSData, query, body, body.trailer)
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
func (u *upload) WriteTo(w io.Writer) (int64, error) {
	buf := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{u}, buf[:])
}

type copyBuffer [256 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// Get copies a file to w. Only a nil error says that w has all of it, undamaged.
func (c *Client) Get(ctx context.Context, path string, w io.Writer) error {
	resp, err := c.Stream(ctx, http.MethodGet, FSData, url.Values{"path": {path}}, nil, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	sum := NewChecksum()
	buf := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buf)
	for err == nil {
		var n int
		n, err = resp.Body.Read(buf[:])
		sum.Write(buf[:n])
		if _, err := w.Write(buf[:n]); err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return cmp.Or(ctx.Err(), fault.Unreachable.Errorf("%s: lost the connection to %s in mid-file (%v): try again", path, c.Addr(), err))
	}
	text, _ := url.QueryUnescape(resp.Trailer.Get(ErrorTrailer))
	if failure := (&fault.Error{}); json.Unmarshal([]byte(text), failure) == nil {
		return failure
	}
	return sum.Verify(resp.Trailer)
}
