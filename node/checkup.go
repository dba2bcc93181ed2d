package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"bigc/consensus/gossip"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/blockstore"
	"bigc/node/api"
)

const (
	// Each node tries the voters and a few of its neighbours, so the work grows only
	// with the size of the cluster.
	neighboursTried = 4
	probeTimeout    = time.Second
)

// checkup is this node's account of itself for `bigc doctor`.
func (n *Node) checkup(ctx context.Context) api.Checkup {
	c := api.Checkup{
		Version: Version, CertExpires: n.creds.Certificate().NotAfter, Unreachable: n.unreachable(ctx),
		Settings: fmt.Sprintf("--lost-after %s --trust %v --proxy %v", n.LostAfter, n.Policy.Trusted, n.Policy.Proxies),
	}
	var files syscall.Rlimit
	var diskErr, syncErr error
	c.DiskFree, c.DiskTotal, diskErr = blockstore.DiskSpace(n.Dir)
	c.SyncTime, syncErr = timeSync(n.Dir)
	if err := errors.Join(diskErr, syncErr, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); err != nil {
		c.Failure = err.Error()
	}
	c.FileLimit = files.Cur
	for _, d := range n.disks().Disks {
		c.Disks = append(c.Disks, api.Disk(d))
	}
	return c
}

func timeSync(dir string) (time.Duration, error) {
	f, err := os.CreateTemp(dir, "doctor-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	began := time.Now()
	_, err = f.Write(make([]byte, 4096))
	err = errors.Join(err, f.Sync())
	return time.Since(began), err
}

func (n *Node) unreachable(ctx context.Context) []string {
	self, nodes := n.transport.Self(), n.transport.Book().Nodes()
	at := slices.IndexFunc(nodes, func(node peer.Node) bool { return node.ID == self.ID })
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	closed := []string{}
	for i, node := range slices.Concat(nodes[at+1:], nodes[:max(at, 0)]) {
		if !node.Alive || (!node.Voter && i >= neighboursTried) {
			continue
		}
		for _, port := range []int{api.Port, peer.Port, gossip.Port} {
			wg.Go(func() {
				addr := node.Addr(port).String()
				conn, err := trust.Dial(ctx, addr)
				if err == nil {
					conn.Close()
					return
				}
				mu.Lock()
				defer mu.Unlock()
				closed = append(closed, addr)
			})
		}
	}
	wg.Wait()
	slices.Sort(closed)
	return closed
}
