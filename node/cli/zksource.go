package cli

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
	"bigc/node/api"
)

const (
	sourceTimeout  = 30 * time.Second
	sourceInFlight = 128
	maxSourceReply = 256 << 20 // a list of some ten million children
)

// source is a running ZooKeeper that is being copied. Nothing is written to it but a session.
type source struct {
	conn *zk.Conn
	zxid atomic.Int64 // the highest in any reply
}

// sourceZnode is a znode as it was read. One that was gone by then has no record.
type sourceZnode struct {
	path     string
	record   *api.ZKRecord
	children []string
}

func readZooKeeper(servers []string, top string, allowChanges bool) (subtree, error) {
	s, err := dialSource(servers)
	if err != nil {
		return subtree{}, err
	}
	defer s.conn.Close()
	began := s.zxid.Load()
	var tree subtree
	for level := []sourceZnode{{path: top}}; len(level) > 0; {
		if err := inFlight(level, s.read); err != nil {
			return tree, err
		}
		var next []sourceZnode
		for _, z := range level {
			if z.record != nil && z.record.Stat.EphemeralOwner == 0 {
				tree.znodes = append(tree.znodes, *z.record)
			}
			for _, name := range z.children {
				if path := znode.Join(z.path, name); path != "/zookeeper" {
					next = append(next, sourceZnode{path: path})
				}
			}
		}
		level = next
	}
	if _, err := s.conn.Sync("/"); err != nil {
		return tree, explainSource("/", err)
	}
	// If a second look finds every stat the same, the copy is of one moment.
	if s.zxid.Load() != began && !allowChanges {
		err = inFlight(tree.znodes, s.checkUnchanged)
	}
	tree.zxid = s.zxid.Load()
	return tree, err
}

func dialSource(servers []string) (*source, error) {
	list := strings.Join(servers, ",")
	if strings.Contains(list, "/") {
		return nil, fault.Invalid.Errorf("--from takes only hosts and ports: give the subtree with --path")
	}
	s := new(source)
	dial := func(network, addr string, timeout time.Duration) (net.Conn, error) {
		conn, err := net.DialTimeout(network, addr, timeout)
		return &zxidTap{Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), highest: &s.zxid}, err
	}
	conn, _, err := zk.Connect(servers, sourceTimeout, zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(maxSourceReply))
	if err == nil {
		s.conn = conn
		giveUp := time.AfterFunc(sourceTimeout/2, conn.Close)
		_, err = conn.Sync("/")
		for _, credentials := range zkCredentials() {
			err = cmp.Or(err, conn.AddAuth("digest", []byte(credentials)))
		}
		giveUp.Stop()
	}
	if err != nil {
		return nil, fault.Unreachable.Errorf("no ZooKeeper answers at %s (%v): check the address, and that it has a quorum and a port without TLS", list, err)
	}
	return s, nil
}

func inFlight[T any](items []T, do func(*T) error) error {
	var workers errgroup.Group
	var next atomic.Int64
	for range min(len(items), sourceInFlight) {
		workers.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				if err := do(&items[i]); err != nil {
					next.Store(int64(len(items)))
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

func (s *source) read(z *sourceZnode) error {
	data, stat, err := s.conn.Get(z.path)
	var acl []zk.ACL
	if err == nil {
		acl, _, err = s.conn.GetACL(z.path)
	}
	if err == nil && stat.NumChildren > 0 {
		z.children, _, err = s.conn.Children(z.path)
		slices.Sort(z.children)
	}
	if errors.Is(err, zk.ErrNoNode) { // its parent's stat will show it
		return nil
	}
	if err != nil {
		return explainSource(z.path, err)
	}
	z.record = &api.ZKRecord{Path: z.path, Data: data, Stat: api.DescribeZnode(sourceStat(stat))}
	// A server that tells a container from a persistent znode does so by this owner.
	z.record.Container = stat.EphemeralOwner == math.MinInt64
	if z.record.Container {
		z.record.Stat.EphemeralOwner = 0
	}
	for _, entry := range acl {
		z.record.ACL = append(z.record.ACL, api.ZKGrant{Perms: znode.Perms(entry.Perms), Scheme: entry.Scheme, ID: entry.ID})
	}
	if stat.EphemeralOwner != 0 && !z.record.Container {
		return nil
	}
	// ZooKeeper masks every hash or none.
	digests := slices.DeleteFunc(acl, func(entry zk.ACL) bool { return entry.Scheme != "digest" })
	if len(digests) > 0 && !slices.ContainsFunc(digests, func(entry zk.ACL) bool { return !strings.HasSuffix(entry.ID, ":x") }) {
		return errMasked(z.path)
	}
	return nil
}

func (s *source) checkUnchanged(z *api.ZKRecord) error {
	_, stat, err := s.conn.Exists(z.Path)
	if err != nil {
		return explainSource(z.Path, err)
	}
	if now, was := stat, z.Stat; now.Mzxid != was.Mzxid || now.Pzxid != was.Pzxid || now.Aversion != was.Aversion || now.Czxid != was.Czxid {
		return fault.Conflict.Errorf("%s changed while it was copied: stop those who write to the source, or add --allow-changes", z.Path)
	}
	return nil
}

func sourceStat(s *zk.Stat) znode.Stat {
	return znode.Stat{
		Czxid: znode.Zxid(s.Czxid), Mzxid: znode.Zxid(s.Mzxid), Pzxid: znode.Zxid(s.Pzxid), Ctime: s.Ctime, Mtime: s.Mtime,
		Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion,
		EphemeralOwner: znode.SessionID(s.EphemeralOwner), DataLength: s.DataLength, NumChildren: s.NumChildren,
	}
}

func explainSource(path string, err error) error {
	if errors.Is(err, zk.ErrNoAuth) {
		return fault.Denied.Errorf("the source's ACL forbids reading %s: put credentials that may, such as its superDigest's, in BIGC_ZK_AUTH", path)
	}
	return fmt.Errorf("read %s from the source (%w): try again", path, err)
}

// zxidTap notes the zxid in the header of each reply, which go-zookeeper keeps to itself.
// Stats alone would miss the changes that left no znode behind.
type zxidTap struct {
	net.Conn
	in      *bufio.Reader
	highest *atomic.Int64
	left    int // of the current frame
	greeted bool
}

func (t *zxidTap) Read(p []byte) (int, error) {
	if t.left == 0 {
		head, err := t.in.Peek(16) // length, xid, zxid
		if err != nil {
			return 0, err
		}
		length := binary.BigEndian.Uint32(head)
		if length < 16 || length > maxSourceReply {
			return 0, fault.Corrupt
		}
		if t.greeted { // the first frame has no header
			t.highest.Store(max(t.highest.Load(), int64(binary.BigEndian.Uint64(head[8:]))))
		}
		t.left, t.greeted = 4+int(length), true
	}
	n, err := t.in.Read(p[:min(len(p), t.left)])
	t.left -= n
	return n, err
}
