package transfer

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/proto"
)

// Status is the protocol's result code.
type Status uint64

// The statuses that bigc sends or acts on.
const (
	Success        Status = 0
	Failed         Status = 1
	FailedChecksum Status = 2
	FailedInvalid  Status = 3
	FailedExists   Status = 4
	FailedToken    Status = 5
	ChecksumOK     Status = 6
	Unsupported    Status = 7
)

var kinds = map[Status]fault.Kind{
	FailedChecksum: fault.Corrupt, FailedInvalid: fault.Invalid, FailedExists: fault.Exists,
	FailedToken: fault.Denied, Unsupported: fault.Unsupported,
}

// StatusOf returns the protocol's code for the result of an operation.
func StatusOf(err error) Status {
	if err == nil {
		return Success
	}
	for status, kind := range kinds {
		if kind == fault.Of(err) {
			return status
		}
	}
	return Failed
}

func (s Status) err(message string) error {
	if s == Success {
		return nil
	}
	kind := cmp.Or(kinds[s], fault.Unavailable)
	if strings.HasPrefix(message, string(fault.NoSpace)) { // the protocol has no code for it
		kind = fault.NoSpace
	}
	return kind.Errorf("%s", cmp.Or(message, string(kind)))
}

// Header names the block of a request, and proves the right to it.
type Header struct {
	Block, Stamp uint64
	Token        Token
}

const (
	// Pool is the id of the one block pool.
	Pool       = "bigc"
	clientName = "bigc"
)

// encode gives a ClientOperationHeaderProto.
func (h *Header) encode(f proto.Fields) proto.Fields {
	return h.encodeBase(f, 0).String(2, clientName)
}

// encodeBase adds a BaseHeaderProto, whose block has the given length, as field 1.
func (h *Header) encodeBase(f proto.Fields, length int64) proto.Fields {
	block := func(f proto.Fields) proto.Fields {
		return f.String(1, Pool).Varint(2, h.Block).Varint(3, h.Stamp).Int(4, length)
	}
	return f.Message(1, func(f proto.Fields) proto.Fields { return f.Message(1, block).Message(2, h.Token.Append) })
}

func (h *Header) decode(data []byte) error {
	return proto.Into{1: h.base(new(int64)).Decode}.Decode(data)
}

func (h *Header) base(length *int64) proto.Into {
	block := proto.Into{2: &h.Block, 3: &h.Stamp, 4: length}
	token := proto.Into{1: &h.Token.Identifier, 2: &h.Token.Password}
	return proto.Into{1: block.Decode, 2: token.Decode}
}

// ReadRequest is an OpReadBlockProto.
type ReadRequest struct {
	Header
	Offset, Length int64
	// Bare asks for data without its checksums.
	Bare bool
}

func (r *ReadRequest) encode(f proto.Fields) proto.Fields {
	return f.Message(1, r.Header.encode).Varint(2, uint64(r.Offset)).Varint(3, uint64(r.Length)).Bool(4, !r.Bare)
}

func (r *ReadRequest) decode(data []byte) error {
	return proto.Into{1: r.Header.decode, 2: &r.Offset, 3: &r.Length, 4: func(v uint64) { r.Bare = v == 0 }}.Decode(data)
}

// Stage says why a pipeline is being set up.
type Stage uint64

// The stages that bigc serves.
const (
	StageAppend       Stage = 0 // PIPELINE_SETUP_APPEND
	StageResumeAppend Stage = 1 // PIPELINE_SETUP_APPEND_RECOVERY
	StageResume       Stage = 3 // PIPELINE_SETUP_STREAMING_RECOVERY
	StageResumeClose  Stage = 5 // PIPELINE_CLOSE_RECOVERY
	StageCreate       Stage = 6 // PIPELINE_SETUP_CREATE
)

// maxTargets is well above the largest replication.
const maxTargets = 64

// WriteRequest is an OpWriteBlockProto.
type WriteRequest struct {
	Header
	// Targets are the nodes that follow the receiver in the pipeline.
	Targets  Targets
	Stage    Stage
	Checksum Checksum
	// To append or resume, a replica must have between Acked and Sent bytes. It takes NewStamp.
	Acked, Sent int64
	NewStamp    uint64
	// Uncached asks that a long replica not stay in the page cache.
	Uncached bool
}

func (w *WriteRequest) encode(f proto.Fields) proto.Fields {
	return w.Targets.encode(f.Message(1, w.Header.encode)).Varint(4, uint64(w.Stage)).Varint(5, uint64(len(w.Targets)+1)).
		Varint(6, uint64(w.Acked)).Varint(7, uint64(w.Sent)).Varint(8, w.NewStamp).Message(9, w.Checksum.encode).
		Message(10, func(f proto.Fields) proto.Fields { return f.Bool(1, w.Uncached) })
}

func (w *WriteRequest) decode(data []byte) error {
	return proto.Into{
		1: w.Header.decode, 2: w.Targets.decodeOne, 4: (*uint64)(&w.Stage),
		6: &w.Acked, 7: &w.Sent, 8: &w.NewStamp, 9: w.Checksum.decode, 10: proto.Into{1: &w.Uncached}.Decode,
	}.Decode(data)
}

// Targets is field 2 of the requests that name other nodes.
type Targets []Target

func (all Targets) encode(f proto.Fields) proto.Fields {
	for _, t := range all {
		f = f.Message(2, t.encode)
	}
	return f
}

func (all *Targets) decodeOne(data []byte) error {
	if len(*all) == maxTargets {
		return fault.TooLarge.Errorf("a pipeline may have at most %d nodes", maxTargets)
	}
	*all = append(*all, Target{})
	return (*all)[len(*all)-1].decode(data)
}

// Target is a DatanodeInfoProto. It is reached by its id alone, so a client
// cannot make a DataNode dial anything but a member.
type Target struct {
	ID   peer.ID
	IP   string
	Port uint64
}

// TargetOf describes a member.
func TargetOf(n peer.Node) Target {
	return Target{ID: n.ID, IP: n.IP.String(), Port: uint64(n.Addr(Port).Port())}
}

// Link is how the protocol names a node that failed.
func (t Target) Link() string { return net.JoinHostPort(t.IP, strconv.FormatUint(t.Port, 10)) }

func (t Target) encode(f proto.Fields) proto.Fields {
	return f.Bytes(1, proto.Fields{}.String(1, t.IP).String(2, t.IP).String(3, t.ID.String()).Varint(4, t.Port).Varint(5, 0).Varint(6, 0))
}

func (t *Target) decode(data []byte) (err error) {
	var id string
	if err := (proto.Into{1: proto.Into{1: &t.IP, 3: &id, 4: &t.Port}.Decode}).Decode(data); err != nil {
		return err
	}
	if t.ID, err = peer.ParseID(id); err != nil {
		return fault.Invalid.Errorf("%.40q is not the id of a DataNode", id)
	}
	return nil
}

// Response is a BlockOpResponseProto.
type Response struct {
	Status  Status
	Message string
	// BadLink names the node that failed, unless it is the one that answers.
	BadLink string
	// A read that succeeds tells its checksum and the offset of its first packet.
	Checksum Checksum
	Start    int64
	// Digest answers a DigestRequest.
	Digest Digest
}

func (r *Response) encode(f proto.Fields) proto.Fields {
	f = f.Varint(1, uint64(r.Status)).String(2, r.BadLink)
	if len(r.Digest.Sum) > 0 {
		f = f.Message(3, r.Digest.encode)
	}
	if r.Checksum.Chunk > 0 {
		f = f.Bytes(4, proto.Fields{}.Message(1, r.Checksum.encode).Varint(2, uint64(r.Start)))
	}
	if r.Message != "" {
		f = f.String(5, r.Message)
	}
	return f
}

func (r *Response) decode(data []byte) error {
	return proto.Into{1: (*uint64)(&r.Status), 2: &r.BadLink, 3: r.Digest.decode, 4: proto.Into{1: r.Checksum.decode, 2: &r.Start}.Decode, 5: &r.Message}.Decode(data)
}

// ReadStatus is a ClientReadStatusProto, which a reader may send at the end.
type ReadStatus struct{ Status Status }

func (r *ReadStatus) encode(f proto.Fields) proto.Fields { return f.Varint(1, uint64(r.Status)) }

func (r *ReadStatus) decode(data []byte) error {
	return proto.Into{1: (*uint64)(&r.Status)}.Decode(data)
}

// Ack is a PipelineAckProto: one packet's status on each node, in pipeline order.
type Ack struct {
	Seq     int64
	Replies []Status
}

func (a *Ack) encode(f proto.Fields) proto.Fields {
	f = f.Varint(1, protowire.EncodeZigZag(a.Seq))
	for _, s := range a.Replies {
		f = f.Varint(2, uint64(s))
	}
	return f
}

func (a *Ack) decode(data []byte) error {
	return proto.Into{
		1: func(v uint64) { a.Seq = protowire.DecodeZigZag(v) },
		2: func(v uint64) { a.Replies = append(a.Replies, Status(v)) },
	}.Decode(data)
}
