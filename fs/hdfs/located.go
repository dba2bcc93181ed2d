package hdfs

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/fs/placement"
	"bigc/fs/proto"
	"bigc/fs/transfer"
)

// WebPort is where a client of WebHDFS finds a DataNode.
const WebPort = 9870

// origin returns the member that the call comes from. It is zero if there is none.
func (c call) origin() peer.Node {
	if self, _ := c.Book.Node(c.Self); c.From.IsLoopback() || c.From == self.IP {
		return self
	}
	for _, n := range c.Book.Nodes() {
		if n.IP == c.From {
			return n
		}
	}
	return peer.Node{}
}

// locator tells one reader where blocks lie.
type locator struct {
	*Config
	reader peer.Node
	random *rand.Rand
	// tokens is set once the namespace has allowed the caller to read.
	tokens bool
}

func (c call) locator() *locator {
	return &locator{Config: c.Config, reader: c.origin(), random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
}

// appendStatus is the function of that name, with a file's blocks.
func (l *locator) appendStatus(f proto.Fields, name string, info *client.Info) proto.Fields {
	if f = appendStatus(f, name, info); info.Dir {
		return f
	}
	return f.Message(12, func(f proto.Fields) proto.Fields { return l.appendBlocks(f, info) })
}

// appendBlocks adds the fields of a LocatedBlocksProto.
func (l *locator) appendBlocks(f proto.Fields, info *client.Info) proto.Fields {
	last := info.Last
	if last == nil && len(info.Blocks) > 0 {
		last = &info.Blocks[len(info.Blocks)-1]
	}
	// A reader asks a DataNode how long a block that is being written is, and adds that.
	length, growing := info.Size, last != nil && !last.Sealed()
	if growing {
		length = last.Offset
	}
	f = f.Int(1, length).Bool(3, info.Open).Bool(5, last != nil && !growing)
	for _, b := range info.Blocks {
		start := len(f)
		f = f.Message(2, func(f proto.Fields) proto.Fields { return l.appendBlock(f, b) })
		if b.ID == last.ID { // the same again, which saves signing it twice
			f = append(append(f, 4<<3|2), f[start+1:]...)
			return f
		}
	}
	if last != nil {
		f = f.Message(4, func(f proto.Fields) proto.Fields { return l.appendBlock(f, *last) })
	}
	return f
}

func (l *locator) appendBlock(f proto.Fields, b namespace.Block) proto.Fields {
	corrupt := len(b.Nodes) == 0 && len(b.Corrupt) > 0
	if corrupt { // parts of it may be sound, and a DataNode sends no others
		b.Nodes = b.Corrupt
	}
	nodes := placement.Nearest(l.members(b.Nodes), l.reader, l.random)
	slices.SortStableFunc(nodes, func(a, b peer.Node) int { return deadness(a) - deadness(b) })
	// Java takes a block for empty only if every node says that it has none of it.
	if up := slices.IndexFunc(nodes, func(n peer.Node) bool { return !n.Alive }); up > 0 && !b.Sealed() {
		nodes = nodes[:up]
	}
	var token transfer.Token
	if l.tokens {
		token = l.sign(transfer.OpRead, b)
	}
	return appendLocated(f, b, nodes, token).Bool(4, corrupt)
}

func deadness(n peer.Node) int {
	if n.Alive {
		return 0
	}
	return 1
}

// appendPipeline adds, as field 1, a block that the caller may write through its nodes.
func (cfg *Config) appendPipeline(f proto.Fields, b namespace.Block) proto.Fields {
	return f.Message(1, func(f proto.Fields) proto.Fields {
		return appendLocated(f, b, cfg.members(b.Nodes), cfg.sign(transfer.OpWrite, b)).Bool(4, false)
	})
}

func (cfg *Config) sign(op transfer.Op, b namespace.Block) transfer.Token {
	return cfg.Key.Header(transfer.Grant{Op: op, Block: uint64(b.ID), Stamp: uint64(b.Stamp), Limit: b.Limit}, time.Now()).Token
}

func (cfg *Config) members(ids []peer.ID) []peer.Node {
	nodes := make([]peer.Node, 0, len(ids))
	for _, id := range ids {
		if n, ok := cfg.Book.Node(id); ok {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// diskStorage is the one StorageTypeProto that bigc has.
const diskStorage = 1

// appendLocated adds the fields of a LocatedBlockProto, but for whether it is corrupt.
func appendLocated(f proto.Fields, b namespace.Block, nodes []peer.Node, token transfer.Token) proto.Fields {
	f = f.Message(1, func(f proto.Fields) proto.Fields {
		return f.String(1, transfer.Pool).Varint(2, uint64(b.ID)).Varint(3, uint64(b.Stamp)).Int(4, max(b.Length, b.Known))
	}).Int(2, b.Offset).Message(5, token.Append)
	for _, n := range nodes {
		id := n.ID.String()
		f = f.Message(3, func(f proto.Fields) proto.Fields { return appendNode(f, n, id) }).Varint(7, diskStorage).String(8, id)
	}
	return f
}

// appendNode adds the first fields of a DatanodeInfoProto.
func appendNode(f proto.Fields, n peer.Node, id string) proto.Fields {
	ip := n.IP.String()
	port := func(usual int) uint64 { return uint64(n.Addr(usual).Port()) }
	return f.Message(1, func(f proto.Fields) proto.Fields {
		return f.String(1, ip).String(2, ip).String(3, id).Varint(4, port(transfer.Port)).Varint(5, port(WebPort)).Varint(6, port(Port))
	}).String(8, "/"+strings.Trim(n.Rack, "/"))
}

// extendedBlock decodes an ExtendedBlockProto.
func extendedBlock(b *namespace.Block) func([]byte) error {
	return proto.Into{2: (*uint64)(&b.ID), 3: (*uint64)(&b.Stamp), 4: &b.Length}.Decode
}

// nodeInfo decodes a DatanodeInfoProto.
func nodeInfo(dst *peer.ID) func([]byte) error { return proto.Into{1: nodeID(dst)}.Decode }

// nodeID decodes a DatanodeIDProto.
func nodeID(dst *peer.ID) func([]byte) error {
	return proto.Into{3: func(text []byte) (err error) {
		if *dst, err = peer.ParseID(string(text)); err != nil {
			return fault.Invalid.Errorf("%.40q is not the id of a DataNode", text)
		}
		return nil
	}}.Decode
}
