package blockstore

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// rig is a store that a test can restart.
type rig struct {
	testing.TB
	*Store
}

func start(t testing.TB, disks ...string) *rig {
	r := &rig{TB: t, Store: &Store{Dir: t.TempDir(), Disks: disks, Owner: Owner{"cluster", "node"}, Log: slog.New(slog.DiscardHandler)}}
	r.Space = func(string) (uint64, uint64, error) { return 1 << 40, 1 << 40, nil }
	r.restart()
	t.Cleanup(func() { r.closePacks() })
	return r
}

func (r *rig) restart() {
	r.Helper()
	r.closePacks()
	s, err := Open(r.Config)
	r.must(err)
	r.Store = s
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(kind fault.Kind, err error) {
	r.Helper()
	if !errors.Is(err, kind) {
		r.Fatalf("got %v, want %q", err, kind)
	}
}

func replica(block, stamp int) namespace.Replica {
	return namespace.Replica{Block: namespace.BlockID(block), Stamp: namespace.Stamp(stamp)}
}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

func packet(c transfer.Checksum, data []byte, from, to int) *transfer.Packet {
	p := &transfer.Packet{Offset: int64(from), Data: data[from:to]}
	c.Sum(p)
	return p
}

const long = 256 << 10

var usual = transfer.DefaultChecksum

func (r *rig) claim(block, stamp int) *Claim {
	r.Helper()
	c, err := r.Claim(r.Context(), replica(block, stamp), func() {})
	r.must(err)
	return c
}

func (r *rig) tryPut(block int, data []byte) error {
	c, err := r.Claim(r.Context(), replica(block, 1), func() {})
	if err != nil {
		return err
	}
	defer c.Release()
	d, err := c.Create(usual)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.Add(packet(usual, data, 0, len(data))); err != nil {
		return err
	}
	return d.Finish(int64(len(data)))
}

func (r *rig) put(block int, data []byte) {
	r.Helper()
	r.must(r.tryPut(block, data))
}

func (r *rig) remove(blocks ...int) {
	r.Helper()
	var all []namespace.Replica
	for _, block := range blocks {
		all = append(all, replica(block, 1<<30))
	}
	r.must(r.Remove(r.Context(), all))
}

func (r *rig) get(block int) (data []byte, _ error) {
	reader, err := r.Read(replica(block, 1))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	err = reader.Scan(0, reader.Length, func(p *transfer.Packet) error {
		data = append(data, p.Data...)
		return nil
	})
	return data, err
}

func (r *rig) expect(block int, want []byte) {
	r.Helper()
	if got, err := r.get(block); err != nil || !bytes.Equal(got, want) {
		r.Fatalf("block %d has %d bytes that are not the %d expected: %v", block, len(got), len(want), err)
	}
}

func (r *rig) files(pattern string) []string {
	files, _ := filepath.Glob(filepath.Join(r.disks[0].Path, pattern))
	return files
}

func (r *rig) load(path string) []byte {
	r.Helper()
	data, err := os.ReadFile(path)
	r.must(err)
	return data
}

func (r *rig) save(path string, data []byte) {
	r.Helper()
	r.must(os.WriteFile(path, data, 0o600))
}

func TestAReplicaOfSeveralSegments(t *testing.T) {
	r, data, sum := start(t), noise(1, 5<<20), transfer.Checksum{Type: transfer.CRC32, Chunk: 64}
	d, err := r.claim(1, 1).Create(sum)
	r.must(err)
	for _, end := range []int{2<<20 - 1, 2<<20 + 1, 4<<20 + 640, len(data)} {
		r.must(d.Add(packet(sum, data, int(d.Length()), end)))
	}
	d.Close()
	r.restart()
	r.expect(1, data)
	r.must(r.claim(1, 2).Settle(1, 4<<20))
	r.expect(1, data[:4<<20])
}

// TestRandomHistory holds the store to a map, through writes of every shape.
func TestRandomHistory(t *testing.T) {
	r, random := start(t, t.TempDir(), t.TempDir()), rand.New(rand.NewPCG(1, 2))
	model, stream := map[int][]byte{}, noise(0, 4<<20)
	size := func() int { return 1 + random.IntN([]int{3, 700, 5000, 2 * long}[random.IntN(4)]) }
	for stamp := 1; stamp < 400; stamp++ {
		block := 1 + random.IntN(12)
		old, exists := model[block]
		switch action := random.IntN(10); {
		case action == 0:
			r.restart()
		case action == 1:
			r.compact(t.Context())
		case action < 4 || len(old) > 3<<20:
			r.remove(block)
			delete(model, block)
		case action == 4 && exists:
			c, length := r.claim(block, stamp), 1+random.IntN(len(old))
			r.must(c.Settle(1, int64(length)))
			c.Release()
			model[block] = old[:length]
		default:
			c, sum := r.claim(block, stamp), transfer.Checksum{Type: transfer.ChecksumType(1 + random.IntN(2)), Chunk: 64 << random.IntN(11)}
			var d *Draft
			var err error
			switch {
			case action == 5:
				d, err = c.Replace(sum)
				old = nil
			case exists:
				d, err = c.Reopen(1, int64(len(old)), int64(len(old)), sum)
			default:
				d, err = c.Create(sum)
			}
			r.must(err)
			data := slices.Clone(old)
			for range 1 + random.IntN(3) {
				from := []int{len(data), int(sum.Floor(int64(len(data)))), random.IntN(len(data) + 1)}[random.IntN(3)]
				data = append(data, stream[random.IntN(1<<20):][:size()]...)
				if r.must(d.Add(packet(sum, data, from, len(data)))); random.IntN(4) == 0 {
					r.must(d.Sync())
				}
				if action != 5 {
					r.expect(block, data)
				}
			}
			r.must(d.Finish(int64(len(data))))
			d.Close()
			c.Release()
			model[block] = data
		}
		if data, ok := model[block]; ok {
			r.expect(block, data)
		}
		if held := r.List(0, 100); len(held) != len(model) {
			t.Fatalf("step %d: the store lists %v, want %d", stamp, held, len(model))
		}
	}
	for block, data := range model {
		r.expect(block, data)
		r.remove(block)
	}
	r.compact(t.Context())
	for _, d := range r.disks {
		if left, _ := fs.Glob(os.DirFS(d.Path), "*/*"); len(left) > 0 || d.used != 0 {
			t.Errorf("an empty disk holds %v, and counts %d bytes", left, d.used)
		}
	}
}

func TestReadersAndWritersBesideTheCompactor(t *testing.T) {
	r := start(t)
	var writers, compactor sync.WaitGroup
	done := make(chan struct{})
	compactor.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-r.littered:
				r.compact(t.Context())
			}
		}
	})
	for w := range 8 {
		writers.Go(func() {
			for i := range 60 {
				block, kept := 1+w*100+i, 1+w*100+i/4*4
				err := r.tryPut(block, noise(block, 30_000))
				if got, failure := r.get(kept); err != nil || failure != nil || !bytes.Equal(got, noise(kept, 30_000)) {
					t.Errorf("write %d: %v; read %d: %v", block, err, kept, failure)
				}
				if block != kept {
					if err := r.Remove(t.Context(), []namespace.Replica{replica(block, 1)}); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	writers.Wait()
	close(done)
	compactor.Wait()
	r.restart()
	held := r.List(0, 1000)
	for _, h := range held {
		r.expect(int(h.Block), noise(int(h.Block), 30_000))
	}
	if len(held) != 8*15 {
		t.Fatalf("%d replicas are left", len(held))
	}
}

func TestLeftoversOfACrash(t *testing.T) {
	r, data := start(t), noise(1, 2*MaxSmall)
	c := r.claim(1, 5)
	d, err := c.Create(usual)
	r.must(err)
	r.must(errors.Join(d.Add(packet(usual, data, 0, len(data))), d.Finish(d.Length())))
	d.Close()
	folder := r.disks[0].folder(1)
	for _, name := range []string{"1_5.writing", "1_4", "1_10.copying", "1_6.unknown", "2_2"} {
		r.save(filepath.Join(folder, name), nil)
	}
	r.restart()
	r.expect(1, data)
	if left, _ := fs.Glob(os.DirFS(folder), "*"); !slices.Equal(left, []string{"1_5", "1_6.unknown", "2_2"}) {
		t.Fatalf("the folder holds %v, want the replica and the files that are not the store's", left)
	}
}

func TestAReplicaThatFailedToSyncIsNotResumed(t *testing.T) {
	r, data := start(t), noise(1, 2*MaxSmall)
	c := r.claim(1, 1)
	d, err := c.Create(usual)
	r.must(err)
	r.must(d.Add(packet(usual, data, 0, len(data))))
	if d.Close(); d.Finish(d.Length()) == nil {
		t.Fatal("a closed file was synced")
	}
	c.Release()
	_, err = r.claim(1, 2).Reopen(1, 0, 1<<20, usual)
	r.want(fault.NotFound, err)
}

func TestAFenceShutsOutOlderWriters(t *testing.T) {
	r := start(t)
	r.put(1, []byte("data"))
	for _, block := range []int{1, 2} {
		c := r.claim(block, 5)
		r.must(c.Fence())
		c.Release()
	}
	_, err := r.claim(1, 4).Reopen(1, 4, 4, usual)
	r.want(fault.Exists, err)
	r.want(fault.Exists, r.tryPut(2, []byte("late")))
}
