//go:build interop

package e2e_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/api"
	"bigc/node/e2e"
	"bigc/node/e2e/apachezk"
)

func TestInteropImportFromApacheZooKeeper(t *testing.T) {
	source, n := apachezk.Start(t, 1)[0].Addr, e2e.Start(t, 1).Any()
	conn, _, err := zk.Connect([]string{source}, 30*time.Second, zk.WithLogger(zkQuiet{}))
	e2e.Check(t, err)
	defer conn.Close()
	zkAwaitSession(t, conn)
	paths := zkPopulate(t, conn)
	e2e.WantRefusal(t, n.Try("zk", "import", "--from", source), "nothing was imported", "BIGC_ZK_AUTH")
	root := zkUser{t, n, []string{"BIGC_ZK_AUTH=ann:secret", zkToken(n, "root")}}

	var stop atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for !stop.Load() {
			_, _ = conn.Set("/app", nil, -1) // the refusal below shows that it works
		}
	})
	r := root.try("", "import", "--from", source)
	stop.Store(true)
	writer.Wait()
	e2e.WantRefusal(t, r, "/app changed while it was copied")

	// These changes are to a znode that is not copied, so they show only in the source's zxid.
	var last *zk.Stat
	for range 100 {
		last, err = conn.Set("/alive", nil, -1)
		e2e.Check(t, err)
	}

	root.run("import", "--from", source)
	if made := e2e.JSON[api.ZKWritten](t, root.run("create", "--json", "/new")); made.Stat.Czxid <= last.Mzxid {
		t.Errorf("the zxid is %d, and the source had reached %d", made.Stat.Czxid, last.Mzxid)
	}
	zkWantCopy(t, conn, n, paths)
}
