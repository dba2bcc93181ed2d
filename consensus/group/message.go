package group

import (
	"bufio"
	"encoding/binary"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

// A message of Raft's travels as a frame with the number of its entries (4 bytes) and the
// rest of it as protobuf. Each entry follows in a frame of its own, so that its data is
// never copied: term and index (8 bytes each), type (1), data.
const entryHeaderSize = 17

var errShortMessage = fault.Corrupt.Errorf("a frame of Raft's ends within its header")

// writeMessage takes the entries out of m. An error shows at the Flush.
func writeMessage(w *bufio.Writer, m *pb.Message) {
	entries := m.GetEntries()
	m.Entries = nil
	frame, err := proto.MarshalOptions{}.MarshalAppend(binary.BigEndian.AppendUint32(make([]byte, 0, 128), uint32(len(entries))), m)
	if err != nil {
		panic(err) // Raft's messages have no field that can fail
	}
	peer.WriteFrame(w, frame)
	for _, e := range entries {
		header := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(frame[:0], e.GetTerm()), e.GetIndex())
		peer.WriteFrame(w, append(header, byte(e.GetType())), e.GetData())
	}
}

func (g *Group) readMessage(r *bufio.Reader, from peer.ID, scratch []byte) (*pb.Message, error) {
	frame, err := peer.ReadFrame(r, scratch)
	if err != nil {
		return nil, err
	}
	if len(frame) < 4 {
		return nil, errShortMessage
	}
	m := &pb.Message{}
	if err := proto.Unmarshal(frame[4:], m); err != nil {
		return nil, err
	}
	// Followers pass some requests on to the leader under the first sender's name.
	relayed := m.GetType() == pb.MsgProp || m.GetType() == pb.MsgReadIndex || m.GetType() == pb.MsgTransferLeader
	if m.GetTo() != uint64(g.id) || (m.GetFrom() != uint64(from) && !relayed) {
		return nil, fault.Invalid.Errorf("node %s sent a message from %x to %x", from, m.GetFrom(), m.GetTo())
	}
	for range binary.BigEndian.Uint32(frame) {
		e, err := readEntry(r)
		if err != nil {
			return nil, err
		}
		m.Entries = append(m.Entries, e)
	}
	return m, nil
}

func readEntry(r *bufio.Reader) (*pb.Entry, error) {
	frame, err := peer.ReadFrame(r, nil)
	if err != nil {
		return nil, err
	}
	if len(frame) < entryHeaderSize {
		return nil, errShortMessage
	}
	return &pb.Entry{
		Term: new(binary.BigEndian.Uint64(frame)), Index: new(binary.BigEndian.Uint64(frame[8:])),
		Type: pb.EntryType(frame[16]).Enum(), Data: frame[entryHeaderSize:],
	}, nil
}
