package node

import (
	"context"
	"log/slog"
	"net"

	"bigc/consensus/peer"
	"bigc/fs/client"
	"bigc/fs/datanode"
	"bigc/fs/hdfs"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
	"bigc/fs/webhdfs"
)

func (n *Node) wireFiles() error {
	names := namespace.New()
	g, err := n.openGroup("namenode", names)
	if err != nil {
		return err
	}
	role := namenode.New(namenode.Config{Group: g, Namespace: names, Transport: n.transport, Log: slog.Default()})
	n.spawn(func(ctx context.Context) error {
		role.Run(ctx)
		return nil
	})
	key := n.creds.Secret("block tokens")
	n.files = client.New(n.transport, g, key)
	n.front.ServeFiles(n.files)
	calls := hdfs.Config{Files: n.files, Book: n.transport.Book(), Self: n.transport.Self().ID, Key: key}
	n.spawn(func(ctx context.Context) error {
		return peer.Accept(ctx, n.ports[hdfs.Port], hdfs.NewServer(n.gate, calls).Serve)
	})
	n.spawn(func(ctx context.Context) error { return n.front.ServeWebHDFS(ctx, n.ports[webhdfs.Port]) })
	if n.Gateway {
		return n.ports[transfer.Port].Close()
	}

	d, err := datanode.Open(datanode.Config{
		Dir: n.Dir, Disks: n.Disks, Cluster: n.creds.Pin.Cluster(), ScrubEvery: n.ScrubEvery,
		Transport: n.transport, Key: key, Log: slog.Default(),
	})
	if err != nil {
		return err
	}
	n.disks = d.Usage
	n.spawn(func(ctx context.Context) error {
		d.Run(ctx)
		return nil
	})
	n.files.UseLocal(d)
	n.spawn(func(ctx context.Context) error {
		return peer.Accept(ctx, n.ports[transfer.Port], func(ctx context.Context, conn net.Conn) {
			if n.gate.Admit(conn) == nil {
				d.Serve(ctx, conn)
			}
		})
	})
	return nil
}
