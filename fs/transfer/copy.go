package transfer

import (
	"context"

	"bigc/consensus/peer"
	"bigc/fs/proto"
)

// CopyRequest is an OpTransferBlockProto, by which a writer has a node of its
// pipeline copy the replica to nodes that are to join. It needs a token for writing.
type CopyRequest struct {
	Header
	Targets Targets
}

func (r *CopyRequest) encode(f proto.Fields) proto.Fields {
	return r.Targets.encode(f.Message(1, r.Header.encode))
}

func (r *CopyRequest) decode(data []byte) error {
	return proto.Into{1: r.Header.decode, 2: r.Targets.decodeOne}.Decode(data)
}

// Copy returns once the targets have all that the source has of the block.
func (l *Links) Copy(ctx context.Context, source peer.ID, req CopyRequest) error {
	conn, _, err := l.request(ctx, source, wholeBlock, OpCopy, &req)
	if err == nil {
		conn.keep()
	}
	return err
}
