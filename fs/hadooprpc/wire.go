package hadooprpc

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"bigc/fs/proto"
)

const version = 9

// The call ids that are not calls.
const (
	noCall      = -1
	contextCall = -3
	pingCall    = -4
	saslCall    = -33
)

// RpcStatusProto.
const (
	statusSuccess = 0
	statusError   = 1
	statusFatal   = 2
)

// RpcErrorCodeProto. From firstFatal on, the connection ends.
const (
	codeApplication    = 1
	codeNoSuchMethod   = 2
	codeNoSuchProtocol = 3
	firstFatal         = 10
	codeBadHeader      = 12
	codeBadRequest     = 13
	codeVersion        = 14
	codeUnauthorized   = 15
)

// exception is a failure as the client is told it.
type exception struct {
	code        uint64
	class, text string
}

func (e *exception) Error() string { return e.text }

func fatal(code uint64, format string, args ...any) error {
	return &exception{code, "org.apache.hadoop.ipc.RpcServerException", fmt.Sprintf(format, args...)}
}

func unauthorized(why error) *exception {
	return &exception{codeUnauthorized, "org.apache.hadoop.security.AccessControlException", why.Error()}
}

// exchange is one frame and its answer. It is reused, buffers and decoders too.
type exchange struct {
	Call
	header
	frame, rest  []byte
	reply        proto.Fields
	outer, inner proto.Into
}

type header struct {
	kind, id, retries uint64 // the last two in zigzag form
	method, protocol  []byte
}

func newExchange() *exchange {
	x := new(exchange)
	x.outer = proto.Into{1: &x.kind, 3: &x.id, 4: &x.Client, 5: &x.retries}
	x.inner = proto.Into{1: &x.method, 2: &x.protocol}
	return x
}

// readSize waits for the next frame.
func readSize(in *bufio.Reader, limit uint32) (int, error) {
	prefix, err := in.Peek(4)
	if err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > limit {
		return 0, fatal(codeBadRequest, "the request has %d bytes, and the limit is %d: split it up", size, limit)
	}
	_, err = in.Discard(4)
	return int(size), err
}

// read takes in a frame, and decodes its RpcRequestHeaderProto.
func (x *exchange) read(in *bufio.Reader, size int) error {
	// Memory follows the bytes that arrive, and not the length that was claimed.
	for x.frame = x.frame[:0]; len(x.frame) < size; {
		had := len(x.frame)
		step := min(size-had, max(had, in.Size()))
		x.frame = slices.Grow(x.frame, step)[:had+step]
		if _, err := io.ReadFull(in, x.frame[had:]); err != nil {
			return err
		}
	}
	unset := protowire.EncodeZigZag(-1)
	x.Call, x.header, x.rest = Call{}, header{id: unset, retries: unset}, x.frame
	if err := x.decode(x.outer); err != nil {
		return err
	}
	x.ID = int32(protowire.DecodeZigZag(x.id))
	return nil
}

// next returns the frame's next message.
func (x *exchange) next() ([]byte, error) {
	message, size := protowire.ConsumeBytes(x.rest)
	if size < 0 {
		return nil, fatal(codeBadRequest, "the request is cut short")
	}
	x.rest = x.rest[size:]
	return message, nil
}

func (x *exchange) decode(dst proto.Into) error {
	message, err := x.next()
	if err != nil {
		return err
	}
	if err := dst.Decode(message); err != nil {
		return fatal(codeBadHeader, "%v", err)
	}
	return nil
}

// open decodes the rest of a frame that should be a call.
func (x *exchange) open() (err error) {
	const protobufKind = 2
	if x.ID < 0 || x.kind != protobufKind {
		return fatal(codeBadHeader, "call %d of kind %d is not a protobuf call", x.ID, x.kind)
	}
	if err := x.decode(x.inner); err != nil {
		return err
	}
	x.Request, err = x.next()
	return err
}

// answer builds the frame of a success around body.
func (x *exchange) answer(body []byte, into []byte) []byte {
	return x.frameOf(into, func(f proto.Fields) proto.Fields {
		f = f.Delimited(func(f proto.Fields) proto.Fields { return x.replyHeader(f, statusSuccess) })
		return protowire.AppendBytes(f, body)
	})
}

// refuse builds the frame of a failure, which has no body.
func (x *exchange) refuse(e *exception, into []byte) []byte {
	status := uint64(statusError)
	if e.code >= firstFatal {
		status = statusFatal
	}
	return x.frameOf(into, func(f proto.Fields) proto.Fields {
		return f.Delimited(func(f proto.Fields) proto.Fields {
			return x.replyHeader(f, status).String(4, e.class).String(5, strings.ToValidUTF8(e.text, "?")).Varint(6, e.code)
		})
	})
}

func (x *exchange) replyHeader(f proto.Fields, status uint64) proto.Fields {
	return f.Varint(1, uint64(uint32(x.ID))).Varint(2, status).Varint(3, version).Bytes(7, x.Client).Varint(8, x.retries)
}

func (*exchange) frameOf(into []byte, fill func(proto.Fields) proto.Fields) []byte {
	at := len(into)
	into = fill(append(into, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(into[at:], uint32(len(into)-at-4))
	return into
}
