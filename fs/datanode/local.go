package datanode

import (
	"context"
	"errors"
	"net"
	"os"

	"bigc/fs/blockstore"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Dial connects a client in this process, which has no use for TLS. It is a real
// socket because the protocol counts on acknowledgements being buffered.
func (d *DataNode) Dial(ctx context.Context) (net.Conn, error) {
	pair, err := socketPair()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	near, errNear := adoptSocket(pair[0])
	far, errFar := adoptSocket(pair[1])
	if errFar == nil {
		go d.Serve(context.WithoutCancel(ctx), far) // until near is closed
	}
	return near, errors.Join(errNear, errFar)
}

func adoptSocket(fd int) (net.Conn, error) {
	f := os.NewFile(uintptr(fd), "local transfer")
	defer f.Close()
	return net.FileConn(f)
}

// Read opens a replica for a client in this process.
func (d *DataNode) Read(req transfer.ReadRequest) (transfer.Replica, transfer.Checksum, error) {
	reader, err := d.admitRead(req.Header, req.Offset, req.Length)
	if err != nil {
		return nil, transfer.Checksum{}, err
	}
	return watched{reader, d, replicaOf(req.Block, req.Stamp)}, reader.Checksum, nil
}

// watched is a replica whose damage is reported.
type watched struct {
	*blockstore.Reader
	node    *DataNode
	replica namespace.Replica
}

func (w watched) Read(p *transfer.Packet, end int64) error {
	return w.node.doubt(w.replica, w.Reader.Read(p, end))
}
