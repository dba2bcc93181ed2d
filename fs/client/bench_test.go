package client_test

import (
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/fs/fstest"
)

// BenchmarkFiles writes and reads three synced replicas on three nodes in one
// process: large files from one client, and small ones from sixteen.
func BenchmarkFiles(b *testing.B) {
	files := fstest.New(b, 3, fstest.Options{}).Clients[1].As(trust.System)
	for _, c := range []struct{ size, clients int }{{256 * mib, 1}, {4096, 16}} {
		data := noise(c.size)
		put := func(path string) error {
			w, err := files.Create(b.Context(), path, client.CreateOptions{Overwrite: true})
			if err != nil {
				return err
			}
			_, _ = w.Write(data) // Close repeats the error
			return w.Close()
		}
		get := func(string) error {
			r, err := files.Open(b.Context(), "/0")
			if err != nil {
				return err
			}
			defer r.Close()
			_, err = r.WriteTo(io.Discard)
			return err
		}
		measure := func(name string, op func(path string) error) {
			b.Run(fmt.Sprintf("%s/%dKiB", name, c.size>>10), func(b *testing.B) {
				b.SetBytes(int64(c.size))
				var clients errgroup.Group
				var started atomic.Int64
				for range c.clients {
					clients.Go(func() (err error) {
						for i := started.Add(1); i <= int64(b.N) && err == nil; i = started.Add(1) {
							err = op(fmt.Sprint("/", i))
						}
						return err
					})
				}
				if err := clients.Wait(); err != nil {
					b.Fatal(err)
				}
			})
		}
		if err := put("/0"); err != nil {
			b.Fatal(err)
		}
		measure("put", put)
		measure("get", get)
	}
}
