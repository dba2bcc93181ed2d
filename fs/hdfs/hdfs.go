// Package hdfs serves HDFS's ClientProtocol and ClientDatanodeProtocol, on every node.
// It only translates: the rules are behind fs/client. Field numbers are those of
// Hadoop's ClientNamenodeProtocol.proto and hdfs.proto.
package hdfs

import (
	"context"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/client"
	"bigc/fs/hadooprpc"
	"bigc/fs/namespace"
	"bigc/fs/proto"
	"bigc/fs/transfer"
)

// Port serves the NameNode's calls, and is the DataNode's ipcPort too.
const Port = 8020

// Config is what the protocols are served from.
type Config struct {
	Files *client.Client
	Book  *peer.Book
	Self  peer.ID
	Key   transfer.Key
}

// NewServer returns the server for Port.
func NewServer(gate hadooprpc.Gate, cfg Config) *hadooprpc.Server {
	return &hadooprpc.Server{
		Gate: gate, Password: cfg.Key.Password,
		Exception: func(err error) (string, string) { return Exception(err), Message(err) },
		Protocols: map[string]hadooprpc.Protocol{
			"org.apache.hadoop.hdfs.protocol.ClientProtocol":         cfg.bind(treeCalls, attributeCalls, writingCalls, clusterCalls, absentCalls()),
			"org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol": cfg.bind(dataNodeCalls),
			"org.apache.hadoop.ha.HAServiceProtocol":                 cfg.bind(availabilityCalls),
		},
	}
}

// call is one request, and all that is needed to answer it.
type call struct {
	*Config
	*hadooprpc.Call
	ctx   context.Context
	fs    *client.FS
	reply proto.Fields
}

type methods map[string]func(call) (proto.Fields, error)

func (cfg *Config) bind(sets ...methods) hadooprpc.Protocol {
	protocol := hadooprpc.Protocol{}
	for _, set := range sets {
		for name, method := range set {
			protocol[name] = func(ctx context.Context, c *hadooprpc.Call, reply proto.Fields) (proto.Fields, error) {
				return method(call{cfg, c, ctx, cfg.Files.As(c.Caller), reply})
			}
		}
	}
	return protocol
}

func (c call) decode(dst proto.Into) error { return dst.Decode(c.Request) }

// once is for the calls that HDFS runs at most once, however often a client repeats them.
func (c call) once() *client.FS { return c.fs.Once(c.Client, c.ID) }

// path decodes a path. HDFS refuses one that is relative or needs cleaning.
func (c call) path(dst *string) func([]byte) error {
	return func(data []byte) error {
		text := string(data)
		if *dst = c.fs.Abs(text); text != *dst && strings.TrimSuffix(text, "/") != *dst {
			return thrown{namespace.CheckPath(text), "org.apache.hadoop.fs.InvalidPathException"}
		}
		return nil
	}
}

// onlyPath decodes a request whose first field is a path.
func (c call) onlyPath() (path string, err error) {
	err = c.decode(proto.Into{1: c.path(&path)})
	return path, err
}

// stat describes the path in a request's first field.
func (c call) stat() (client.Info, error) {
	path, err := c.onlyPath()
	if err != nil {
		return client.Info{}, err
	}
	return c.fs.Stat(c.ctx, path)
}

// verdict answers a call whose reply is a bool. HDFS answers false for some failures.
func (c call) verdict(result bool, err error, meansFalse ...fault.Kind) (proto.Fields, error) {
	for _, kind := range meansFalse {
		if err != nil && fault.Of(err) == kind {
			result, err = false, nil
		}
	}
	return c.reply.Bool(1, result), err
}

// mode decodes an FsPermissionProto.
func mode(dst *namespace.Mode) func([]byte) error {
	return proto.Into{1: func(v uint64) { *dst = namespace.Mode(v & 0o1777) }}.Decode
}

// maxRepeats bounds a repeated field, so that a request cannot grow much in decoding.
const maxRepeats = 10_000

// each decodes one more element of a repeated field.
func each[T any](list *[]T, decode func(*T) func([]byte) error) func([]byte) error {
	return func(data []byte) error {
		if len(*list) == maxRepeats {
			return fault.TooLarge.Errorf("a request may list at most %d items: split it up", maxRepeats)
		}
		var item T
		err := decode(&item)(data)
		*list = append(*list, item)
		return err
	}
}
