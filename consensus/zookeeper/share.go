package zookeeper

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"bigc/consensus/znode"
)

const (
	// maxArriving bounds the large requests that are being read or wait for their turn.
	maxArriving = 32 << 20
	// maxArrears bounds the replies and events that wait. It counts what each connection
	// has beyond its allowance, so those that keep up never touch it.
	maxArrears = 512 << 20
	allowance  = 16 << 10
	// maxNodeArrears is the same for all sources together.
	maxNodeArrears = 4 * maxArrears
	// maxComposing is how many replies that may be huge are built at once. One counts as
	// arrears only when it is whole.
	maxComposing = 4
	// Past a crowd of connections, each has a short pipeline and keeps no large buffer.
	crowd         = 256
	crowdPipeline = 8
)

// share is the memory that all the connections of one source may take, so that a flood
// of them costs only its sender.
type share struct {
	sockets   atomic.Int64 // changed under the server's lock
	arriving  *semaphore.Weighted
	composing chan struct{}
	watches   znode.WatchPool

	arrears     atomic.Int64
	nodeArrears *atomic.Int64
}

func newShare(nodeArrears *atomic.Int64) *share {
	return &share{arriving: semaphore.NewWeighted(maxArriving), composing: make(chan struct{}, maxComposing), nodeArrears: nodeArrears}
}

func (s *share) crowded() bool { return s.sockets.Load() > crowd }

// owe adds to the arrears, or takes from them, and reports whether they are within bounds.
func (s *share) owe(bytes int) bool {
	own, all := s.arrears.Add(int64(bytes)), s.nodeArrears.Add(int64(bytes))
	return own <= maxArrears && all <= maxNodeArrears
}

// admit waits for room for a request, and then runs serve.
func (s *share) admit(ctx context.Context, size int, serve func() error) error {
	if err := s.arriving.Acquire(ctx, int64(size)); err != nil {
		return err
	}
	defer s.arriving.Release(int64(size))
	return serve()
}
