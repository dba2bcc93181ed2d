//go:build bench

package bench

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/node/e2e"
)

var (
	fileClients = flag.Int("clients", 16, "how many clients use a file system at once")
	fileStep    = flag.Duration("step", 3*time.Second, "how long each file workload is measured")
)

const (
	smallFile = 4 << 10
	largeFile = 1 << 30
	listed    = 100
)

// fileClient is one way to reach a file system.
type fileClient interface {
	mkdir(path string) error
	stat(path string) error
	list(path string) (entries int, _ error)
	rename(from, to string) error
	remove(path string) error
	write(path string, data io.Reader) error
	read(path string, to io.Writer) error
}

// fileLoad works under one directory, with clients that each make one call at a time.
// testdata/hdfs/Load.java does the same through Hadoop's client.
type fileLoad struct {
	t       *testing.T
	clients []fileClient
	dir     string
	step    time.Duration
	report  func(workload, unit string, value float64)
}

var noise = func() []byte {
	b := make([]byte, 1<<20)
	rand.Read(b)
	return b
}()

// repeat calls op with 0, 1, 2 and so on until the time is up or limit is reached,
// and returns how many calls were made.
func (l fileLoad) repeat(workload string, limit int64, op func(fileClient, int64) error) int64 {
	var next atomic.Int64
	var calls errgroup.Group
	began := time.Now()
	for _, c := range l.clients {
		calls.Go(func() error {
			for time.Since(began) < l.step {
				i := next.Add(1) - 1
				if i >= limit {
					break
				}
				if err := op(c, i); err != nil {
					return fmt.Errorf("%s %d: %w", workload, i, err)
				}
			}
			return nil
		})
	}
	e2e.Check(l.t, calls.Wait())
	done := min(next.Load(), limit)
	l.report(workload, "calls/s", float64(done)/time.Since(began).Seconds())
	return done
}

const unlimited = 1 << 62

func (l fileLoad) path(kind string, i int64) string { return fmt.Sprintf("%s/%s%d", l.dir, kind, i) }

func (l fileLoad) metadata() {
	for i := range listed {
		e2e.Check(l.t, l.clients[0].mkdir(fmt.Sprintf("%s/listed/%d", l.dir, i)))
	}
	made := l.repeat("mkdir", unlimited, func(c fileClient, i int64) error { return c.mkdir(l.path("made", i)) })
	l.repeat("stat", unlimited, func(c fileClient, i int64) error { return c.stat(l.path("made", i%made)) })
	l.repeat("list 100", unlimited, func(c fileClient, _ int64) error {
		n, err := c.list(l.dir + "/listed")
		if err == nil && n != listed {
			return fmt.Errorf("%d entries", n)
		}
		return err
	})
	moved := l.repeat("rename", made, func(c fileClient, i int64) error { return c.rename(l.path("made", i), l.path("moved", i)) })
	l.repeat("delete", moved, func(c fileClient, i int64) error { return c.remove(l.path("moved", i)) })
}

func (l fileLoad) smallFiles() {
	e2e.Check(l.t, l.clients[0].mkdir(l.dir+"/small"))
	content := func(i int64) []byte { return noise[i%int64(len(noise)-smallFile):][:smallFile] }
	made := l.repeat("create 4 KiB", unlimited, func(c fileClient, i int64) error {
		return c.write(l.path("small/", i), bytes.NewReader(content(i)))
	})
	l.repeat("read 4 KiB", unlimited, func(c fileClient, i int64) error {
		got := bytes.NewBuffer(make([]byte, 0, smallFile+bytes.MinRead))
		err := c.read(l.path("small/", i%made), got)
		if err == nil && !bytes.Equal(got.Bytes(), content(i%made)) {
			return fmt.Errorf("wrong content")
		}
		return err
	})
}

func (l fileLoad) largeFile(size int64) {
	l.report("write 1 GiB", "MB/s", rate(size, func() {
		e2e.Check(l.t, l.clients[0].write(l.dir+"/large", io.LimitReader(endless{}, size)))
	}))
	l.report("read 1 GiB", "MB/s", rate(size, func() {
		var got counter
		if e2e.Check(l.t, l.clients[0].read(l.dir+"/large", &got)); int64(got) != size {
			l.t.Fatalf("read %d bytes of %d", got, size)
		}
	}))
}

// rate is in megabytes a second.
func rate(size int64, move func()) float64 {
	began := time.Now()
	move()
	return float64(size) / 1e6 / time.Since(began).Seconds()
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, noise), nil }

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
