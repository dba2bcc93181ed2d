//go:build interop

package datanode

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/fs/transfer"
)

// hadoop runs Hadoop's DFSClient against three DataNodes, in clear.
type hadoop struct {
	*testing.T
	nodes []*DataNode
	addrs []string
	kill  []context.CancelFunc
	data  []byte
	file  string
}

func startHadoop(t *testing.T) *hadoop {
	h := &hadoop{T: t, data: make([]byte, 5<<20+77), file: filepath.Join(t.TempDir(), "data")}
	_, _ = rand.NewChaCha8([32]byte{}).Read(h.data)
	h.must(os.WriteFile(h.file, h.data, 0o600))
	for _, node := range grouptest.New(t, 3).Nodes {
		d, err := Open(Config{Dir: node.Dir, Transport: node.Transport, Log: slog.Default()})
		h.must(err)
		self := node.Transport.Self()
		l, err := net.Listen("tcp", netip.AddrPortFrom(self.IP, 0).String())
		h.must(err)
		ctx, kill := context.WithCancel(t.Context())
		node.Transport.Handle(transfer.Service, func(_ context.Context, _ peer.ID, conn net.Conn) { d.Serve(ctx, conn) })
		go func() { _ = peer.Accept(ctx, l, d.Serve) }()
		h.nodes, h.addrs, h.kill = append(h.nodes, d), append(h.addrs, fmt.Sprint(self.ID, ":", l.Addr())), append(h.kill, kill)
	}
	return h
}

func (h *hadoop) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// run signs the client's tokens for op, and calls midway when a write says so.
func (h *hadoop) run(verb, checksum string, op transfer.Op, nodes []string, midway func()) error {
	args := []string{"-cp", "../../.cache/jars/hdfs/*", "../../testdata/hdfs/Transfer.java", verb, h.file, checksum, "1"}
	for stamp := range uint64(2) {
		token := transfer.Key{}.Header(transfer.Grant{Op: op, Block: 1, Stamp: stamp + 1, Limit: 16 << 20}, time.Now()).Token
		args = append(args, fmt.Sprintf("%x:%x", token.Identifier, token.Password))
	}
	cmd := exec.CommandContext(h.Context(), "java", append(args, nodes...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	h.must(errors.Join(errIn, errOut, cmd.Start()))
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "midway" {
			midway()
			_, _ = io.WriteString(stdin, "\n")
		}
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return nil
}

func (h *hadoop) expectReplica(node int, stamp uint64) {
	h.Helper()
	r, err := h.nodes[node].store.Read(replicaOf(1, stamp))
	h.must(err)
	defer r.Close()
	var got []byte
	err = r.Scan(0, r.Length, func(p *transfer.Packet) error {
		got = append(got, p.Data...)
		return nil
	})
	if err != nil || !r.Finished || !bytes.Equal(got, h.data) {
		h.Fatalf("node %d holds %d bytes that are not the %d written: %v", node, len(got), len(h.data), err)
	}
}

func TestInteropHadoopWritesAndReads(t *testing.T) {
	for _, checksum := range []string{"CRC32C", "CRC32"} {
		h := startHadoop(t)
		h.must(h.run("write", checksum, transfer.OpWrite, h.addrs, func() { time.Sleep(2500 * time.Millisecond) })) // for a heartbeat
		for node := range h.nodes {
			h.expectReplica(node, 1)
		}
		h.must(h.run("read", checksum, transfer.OpRead, h.addrs[2:], nil))
	}
}

func TestInteropHadoopRebuildsItsPipeline(t *testing.T) {
	for victim := range 3 {
		h := startHadoop(t)
		h.must(h.run("write", "CRC32C", transfer.OpWrite, h.addrs, h.kill[victim]))
		h.expectReplica((victim+1)%3, 2)
		h.expectReplica((victim+2)%3, 2)
	}
}

func TestInteropHadoopIsRefusedAWrongToken(t *testing.T) {
	h := startHadoop(t)
	if err := h.run("write", "CRC32C", transfer.OpRead, h.addrs, nil); err == nil || !strings.Contains(err.Error(), "InvalidBlockTokenException") {
		t.Fatalf("got %v", err)
	}
}

func TestInteropHadoopAddsANodeToItsPipeline(t *testing.T) {
	h := startHadoop(t)
	h.must(h.run("grow", "CRC32C", transfer.OpWrite, h.addrs, h.kill[1]))
	h.expectReplica(0, 2)
	h.expectReplica(2, 2)
}

// The block has CRC32C, and the client brings CRC32.
func TestInteropHadoopAppendsInMidChunk(t *testing.T) {
	h := startHadoop(t)
	for _, d := range h.nodes {
		h.must(Put(t.Context(), d.Transport, d.Transport.Self().ID, []Small{{Replica: replicaOf(1, 1), Data: h.data[:700]}}))
	}
	h.must(h.run("append", "CRC32", transfer.OpWrite, h.addrs, nil))
	for node := range h.nodes {
		h.expectReplica(node, 2)
	}
}
