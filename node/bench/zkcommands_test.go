//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"bigc/node/e2e"
	"bigc/node/e2e/apachezk"
)

// TestZnodeCommands times `bigc zk` on three nodes, over trees of two sizes with 100 B in each znode.
func TestZnodeCommands(t *testing.T) {
	source, n := apachezk.Start(t, 1)[0].Addr, e2e.Start(t, 3, "--lost-after=1m").Any()
	conn, _, err := zk.Connect([]string{source}, 30*time.Second, zk.WithLogInfo(false))
	e2e.Check(t, err)
	defer conn.Close()
	sizes := []int{10_000, 100_000}
	for _, size := range sizes {
		create := func(path string) any {
			return &zk.CreateRequest{Path: fmt.Sprint("/", size, path), Data: make([]byte, 100), Acl: zk.WorldACL(zk.PermAll)}
		}
		for i, ops := 0, []any{create("")}; i < size; i++ {
			if ops = append(ops, create(fmt.Sprint("/n", i))); i%1000 == 999 {
				_, err := conn.Multi(ops...)
				e2e.Check(t, err)
				ops = nil
			}
		}
	}
	timed := shellOn(t, n)
	fmt.Printf("\n%-44s %10d %10d\n", "ms, for this many znodes", sizes[0], sizes[1])
	for _, script := range []string{
		"import --from SOURCE --path /TOP", "stat /TOP", "ls /TOP", "ls -R /TOP", "export /TOP >TOP.jsonl", "rm -r /TOP",
		"import TOP.jsonl", "lock /lock -- true",
	} {
		fmt.Printf("%-44s", "zk "+script)
		for _, size := range sizes {
			fmt.Printf(" %10d", timed("bigc zk "+strings.NewReplacer("SOURCE", source, "TOP", fmt.Sprint(size)).Replace(script)).Milliseconds())
		}
		fmt.Println()
	}
}
