package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/fs/client"
	"bigc/fs/datanode"
)

func (r rig) extend(path string, data []byte) error {
	w, err := r.fs.Append(r.Context(), path)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return errors.Join(err, w.Close())
}

func TestAWriterOutdatesACopy(t *testing.T) {
	data := noise(3000)
	for name, change := range map[string]func(rig) []byte{
		"append": func(r rig) []byte {
			r.must(r.extend("/f", data[2000:]))
			return data
		},
		"truncate": func(r rig) []byte {
			_, err := r.fs.Truncate(r.Context(), "/f", 700)
			r.must(err)
			return data[:700]
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 3, 0)
			r.down(2)
			r.put("/f", data[:2000], client.CreateOptions{})
			arrived, release := r.Delay(2, string(datanode.Copy))
			r.revive(2)
			arrived()
			want := change(r)
			release()
			r.awaitHealed("/f")
			r.lose(0)
			r.lose(1)
			r.expect("/f", want)
		})
	}
}

func TestAnAppendOutdatesATrim(t *testing.T) {
	r := start(t, 2, 1)
	data := noise(3000)
	r.put("/f", data[:2000], client.CreateOptions{})
	arrived, release := r.Delay(0, string(datanode.Verify))
	r.Update(1, func(n *peer.Node) { n.Draining = true })
	r.must(r.fs.SetReplication(t.Context(), "/f", 1))
	arrived()
	// The replica that was to stay misses the append, and the one that was to go gets it.
	r.Kill(0)
	r.must(r.extend("/f", data[2000:]))
	release()
	r.Restart(0)
	r.awaitHealed("/f")
	r.expect("/f", data)
}

// A file's contents are known up to what a failed call left open.
type history struct {
	data []byte
	// least is the shortest that the file may be.
	least int
}

// churn changes one file at random until stopped.
func (r rig) churn(stop context.Context, path string, h *history, random *rand.Rand) {
	for peer.Pause(stop, time.Duration(random.IntN(30))*time.Millisecond) {
		var err error
		switch random.IntN(4) {
		case 0:
			if err = r.fs.SetReplication(r.Context(), path, 1+random.IntN(4)); err != nil {
				r.Error(err)
			}
		case 1:
			h.least = random.IntN(len(h.data) + 1)
			var closed bool
			if closed, err = r.fs.Truncate(r.Context(), path, int64(h.least)); err != nil || !closed {
				return
			}
			h.data = h.data[:h.least]
		default:
			more := make([]byte, 1+random.IntN(6000))
			for i := range more {
				more[i] = byte(random.Uint32())
			}
			if h.data = append(h.data, more...); r.extend(path, more) != nil {
				return
			}
			h.least = len(h.data)
		}
	}
}

// upset does one thing to the nodes. None destroys a replica, so any loss is the healer's doing.
func (r rig) upset(random *rand.Rand) {
	i := 1 + random.IntN(len(r.Nodes)-1)
	switch random.IntN(7) {
	case 0:
		r.Kill(i)
		r.down(i)
	case 1:
		r.Kill(i)
		r.lose(i)
	case 2, 3:
		r.Restart(i)
		r.revive(i)
	case 4:
		r.Update(i, func(n *peer.Node) { n.Draining = !n.Draining && i > 2 })
	case 5:
		r.Update(i, func(n *peer.Node) { n.Rack = fmt.Sprint("r", random.IntN(2)) })
	case 6:
		if err := r.Groups[0].Transfer(r.Context(), peer.ID(1+random.IntN(3))); err != nil && !fault.Passing(err) {
			r.Error(err)
		}
	}
}

func TestHealingRacesWithWriters(t *testing.T) {
	r := start(t, 5, 0)
	const seed = 1
	files := map[string]*history{}
	for i := range 6 {
		path, data := fmt.Sprint("/", i), noise(10_000+i)
		r.put(path, data, client.CreateOptions{BlockSize: 4096})
		files[path] = &history{data, len(data)}
	}
	paths := slices.Sorted(maps.Keys(files))
	for round := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, round))
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for _, path := range paths {
			random := rand.New(rand.NewPCG(random.Uint64(), 0))
			writers.Go(func() { r.churn(ctx, path, files[path], random) })
		}
		for range 8 {
			r.upset(random)
			time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond)
		}
		stop()
		for i := 1; i < len(r.Nodes); i++ {
			r.Restart(i)
			r.Update(i, func(n *peer.Node) { n.Alive, n.Lost, n.Draining = true, false, false })
		}
		writers.Wait()
		for _, path := range paths {
			grouptest.Eventually(t, path+" is closed", func() bool {
				closed, _ := r.fs.RecoverLease(t.Context(), path)
				return closed
			})
		}
		for i := range r.Nodes {
			r.Restart(i) // an order that outlived its sender leaves a stray until the next audit
		}
		r.awaitHealed(paths...)
		for path, h := range files {
			got, err := io.ReadAll(r.open(path))
			if err != nil || len(got) < h.least || !bytes.HasPrefix(h.data, got) {
				t.Fatalf("round %d: %s has %d bytes, which are not %d to %d of those written: %v", round, path, len(got), h.least, len(h.data), err)
			}
			*h = history{got, len(got)}
		}
	}
}
