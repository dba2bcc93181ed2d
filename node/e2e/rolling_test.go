package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/e2e"
)

func TestARollingRestartLosesNothingAndExpiresNoOne(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t, 4, "--lost-after=1m")
	door := c.Add("--gateway")
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)

	const clients = 6
	var progress [clients + 1]atomic.Int64
	var acknowledged [clients + 1][]string
	var conns []*zk.Conn
	for i := range clients {
		conn := zkConnect(t, 10*time.Second, c.Nodes...)
		_, err := conn.Create(fmt.Sprint("/alive-", i), nil, zk.FlagEphemeral, zkOpen)
		e2e.Check(t, err)
		conns = append(conns, conn)
		load.Go(func() {
			for n := 0; !stop.Load(); n++ {
				path := fmt.Sprint("/write-", i, "-", n)
				if _, err := conn.Create(path, nil, 0, zkOpen); err == nil {
					acknowledged[i] = append(acknowledged[i], path)
					progress[i].Add(1)
				} else if errors.Is(err, zk.ErrSessionExpired) {
					t.Errorf("client %d was expired", i)
				}
				time.Sleep(2 * time.Millisecond) // leaves the machine to the other tests
			}
		})
	}
	load.Go(func() {
		for n := 0; !stop.Load(); n++ {
			path := fmt.Sprint("/files/", n)
			put := door.Command("fs", "put", "-", path)
			put.Stdin = strings.NewReader(path)
			if r := e2e.Capture(t, put); r.Status == 0 {
				acknowledged[clients] = append(acknowledged[clients], path)
			} else {
				t.Errorf("put %s: %s", path, r.Stderr)
			}
			progress[clients].Add(1)
		}
	})
	allProgress := func() {
		for i := range progress {
			before := progress[i].Load()
			e2e.Eventually(t, fmt.Sprint("writer ", i, " goes on"), func() bool { return progress[i].Load() > before })
		}
	}

	for _, n := range c.Nodes[:4] {
		allProgress()
		n.Stop()
		if s := door.Status(); s.Roles.Coordinator == n.Addr || s.Roles.NameNode == n.Addr || s.Roles.RM == n.Addr {
			t.Errorf("%s still has a role in %+v", n.Addr, s.Roles)
		}
		allProgress()
		n.Start()
		c.WaitHealthy()
	}
	stop.Store(true)
	load.Wait()

	present := map[string]bool{}
	for name := range strings.FieldsSeq(door.Run("zk", "ls", "/")) {
		present["/"+name] = true
	}
	for i, conn := range conns {
		if _, stat, err := conn.Get(fmt.Sprint("/alive-", i)); err != nil || stat.EphemeralOwner != conn.SessionID() {
			t.Errorf("client %d lost its session: %v", i, err)
		}
		for _, path := range acknowledged[i] {
			if !present[path] {
				t.Fatalf("%s is lost", path)
			}
		}
	}
	if got := door.Run(append([]string{"fs", "cat"}, acknowledged[clients]...)...); got != strings.Join(acknowledged[clients], "") {
		t.Errorf("the files hold %.200q", got)
	}
}
