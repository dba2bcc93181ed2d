package datanode

import (
	"context"
	"errors"
	"net"
	"os"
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
