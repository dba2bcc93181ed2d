package blockstore

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"

	"bigc/consensus/fault"
)

// torn is a file after a power cut: each sector, and the size, is as it was at one of
// the moments since its last sync, which is the first.
func torn(random *rand.Rand, moments [][]byte) []byte {
	const sector = 512
	image, latest := make([]byte, len(moments[random.IntN(len(moments))])), random.Float64()
	for at := 0; at < len(image); at += sector {
		from := moments[random.IntN(len(moments))]
		if at > 0 && random.Float64() < latest {
			from = moments[len(moments)-1]
		}
		copy(image[at:min(len(image), at+sector)], from[min(len(from), at):])
	}
	return image
}

func TestAPowerCutSparesWhatWasSynced(t *testing.T) {
	r := start(t)
	synced := map[int]int{}
	for seed := 1; seed <= 120; seed++ {
		random, data := rand.New(rand.NewPCG(uint64(seed), 0)), noise(seed, 2*long)
		length := []int{1, 500, 512, 5000, long - 700}[seed%5] + random.IntN(2)*random.IntN(600)
		r.put(seed, data[:length])
		c := r.claim(seed, 1+seed%2)
		d, err := c.Reopen(1, int64(length), int64(length), usual)
		r.must(err)
		path, safe := r.path(d.entry), length
		moments := [][]byte{r.load(path)}
		for steps := 1 + random.IntN(5); steps > 0; steps-- {
			from := length
			length += []int{1 + random.IntN(900), 512 - length%512}[random.IntN(2)]
			r.must(d.Add(packet(usual, data, from, length)))
			if moments = append(moments, r.load(path)); random.IntN(3) == 0 {
				r.must(d.Sync())
				if moments = append(moments, r.load(path)); steps > 1 { // else the cut comes during it
					moments, safe = moments[len(moments)-1:], length
				}
			}
		}
		d.Close()
		if seed%10 == 0 { // only the process ends
			safe = length
		} else {
			r.save(path, torn(random, moments))
		}
		synced[seed] = safe
	}
	r.restart()
	for seed, safe := range synced {
		data := noise(seed, 2*long)
		if got, err := r.get(seed); err != nil || len(got) < safe || !bytes.HasPrefix(data, got) {
			t.Fatalf("seed %d: %d bytes are left of %d that were synced: %v", seed, len(got), safe, err)
		}
		r.must(r.claim(seed, 3).Settle(1, int64(safe)))
		r.expect(seed, data[:safe])
	}
}

func TestACrashInMidTruncateSparesWhatIsToStay(t *testing.T) {
	r, data := start(t), noise(1, long+1000)
	r.put(1, data)
	before := r.load(r.files("01/*")[0])
	r.must(r.claim(1, 2).Settle(1, 700))
	path := r.files("01/*")[0]
	header := r.load(path)[:headerSize]
	for _, image := range [][]byte{before, append(header, before[headerSize:]...)} {
		r.must(os.Remove(r.files("01/*")[0]))
		r.save(path+".writing", image)
		r.restart()
		if got, err := r.get(1); err != nil || len(got) < 700 || !bytes.HasPrefix(data, got) {
			t.Fatalf("%d bytes are left: %v", len(got), err)
		}
		r.must(r.claim(1, 3).Settle(1, 700))
		r.expect(1, data[:700])
	}
}

func TestAPowerCutSparesTheSyncedPartOfAPack(t *testing.T) {
	for seed := range 8 {
		r, random := start(t), rand.New(rand.NewPCG(uint64(seed), 0))
		content := func(block int) []byte { return noise(block, 1+block*seed*37%3000) }
		for block := 1; block <= 20; block++ {
			r.put(block, content(block))
		}
		r.remove(1, 2)
		path := r.files("packs/*")[0]
		moments := [][]byte{r.load(path)}
		for block := 21; block <= 30; block++ {
			r.put(block, content(block))
			r.remove(block - 18)
			moments = append(moments, r.load(path))
		}
		r.save(path, torn(random, moments))
		r.restart()
		r.put(31, content(31))
		r.compact(t.Context())
		for block := 1; block <= 31; block++ {
			switch got, err := r.get(block); {
			case block <= 2:
				r.want(fault.NotFound, err)
			case block > 12 && block <= 20 || block == 31 || err == nil:
				r.expect(block, content(block))
			case len(got) > 0 || !errors.Is(err, fault.NotFound) && !errors.Is(err, fault.Corrupt):
				t.Fatalf("seed %d: block %d gave %d bytes and %v", seed, block, len(got), err)
			}
		}
	}
}

func TestACrashInMidCompactionKeepsTheOriginals(t *testing.T) {
	r := start(t)
	for block := 1; block <= 8; block++ {
		r.put(block, noise(block, MaxSmall))
	}
	r.remove(1, 2, 3, 4, 5, 6)
	old := r.files("packs/*")[0]
	original := r.load(old)
	r.compact(t.Context())
	fresh := r.files("packs/*")
	if len(fresh) != 1 || fresh[0] == old {
		t.Fatalf("the packs are %v", fresh)
	}
	r.save(old, original)
	r.save(fresh[0], r.load(fresh[0])[:tableSize+100])
	r.restart()
	r.compact(t.Context())
	r.expect(7, noise(7, MaxSmall))
	r.expect(8, noise(8, MaxSmall))
}

func TestACrashWhileMovingOutKeepsTheAppend(t *testing.T) {
	r, data := start(t), noise(1, 900)
	r.put(1, data[:600])
	pack := r.files("packs/*")[0]
	original := r.load(pack)
	d, err := r.claim(1, 1).Reopen(1, 600, 600, usual)
	r.must(err)
	r.must(errors.Join(d.Add(packet(usual, data, 600, 900)), d.Sync()))
	d.Close()
	r.save(pack, original)
	r.restart()
	r.expect(1, data)
}

func TestADamagedPackLosesOnlyWhatIsDamaged(t *testing.T) {
	r := start(t)
	for block := 1; block <= 12; block++ {
		r.put(block, noise(block, 100_000))
	}
	path := r.files("packs/*")[0]
	image := r.load(path)
	second, _ := r.lookup(2)
	third, _ := r.lookup(3)
	image[5]++ // the first's slot
	image[second.offset+3]++
	image[third.offset+50_000]++
	r.save(path, image)
	for round := range 2 {
		r.restart()
		for block, kind := range map[int]fault.Kind{1: fault.NotFound, 2: fault.Corrupt, 3: fault.Corrupt} {
			_, err := r.get(block)
			r.want(kind, err)
		}
		r.expect(4, noise(4, 100_000))
		if round == 0 {
			r.remove(5, 6, 7, 8, 9, 10, 11, 12)
			r.compact(t.Context())
		}
	}
	r.remove(2)
	if r.compact(t.Context()); slices.Contains(r.files("packs/*"), path) {
		t.Fatal("damage kept the pack from being compacted")
	}
}

func TestAFullDiskGetsBackWhatIsDeleted(t *testing.T) {
	r := start(t)
	for block := 1; block <= 10; block++ {
		r.put(block, noise(block, 100_000))
	}
	allocated := func() int64 {
		var s syscall.Stat_t
		r.must(syscall.Stat(r.files("packs/*")[0], &s))
		return s.Blocks * 512
	}
	before := allocated()
	r.Space = func(string) (uint64, uint64, error) { return 0, 1 << 40, nil }
	r.want(fault.NoSpace, r.tryPut(11, []byte("more")))
	r.remove(1, 4, 10)
	r.compact(t.Context())
	if freed := before - allocated(); freed < 270_000 {
		t.Fatalf("%d bytes were freed", freed)
	}
	r.restart()
	for _, block := range []int{2, 3, 5, 9} {
		r.expect(block, noise(block, 100_000))
	}
}

func FuzzReplicaFile(f *testing.F) {
	r := start(f)
	r.put(1, []byte("data"))
	r.must(r.claim(1, 1).Settle(1, 3))
	e, _ := r.lookup(1)
	f.Add(r.load(r.path(e)), true)
	f.Fuzz(func(t *testing.T, stored []byte, unfinished bool) {
		if len(stored) >= headerSize && len(stored)%2 == 0 {
			stored = append(sealed(slices.Clone(stored[:headerSize-4])), stored[headerSize:]...)
		}
		if e.stage = finished; unfinished {
			e.stage = stranded
		}
		r := rig{t, r.Store}
		r.save(r.path(e), stored)
		_, err := r.enter(e, e, nil)
		r.must(err)
		if _, err := r.get(1); err != nil {
			r.want(fault.Corrupt, err)
		}
	})
}

func FuzzPack(f *testing.F) {
	r := start(f)
	r.put(1, []byte("data"))
	path, d := r.files("packs/*")[0], r.disks[0]
	seed := r.load(path)
	f.Add(seed[:slotSize-4], seed[tableSize+slotSize:], true)
	f.Fuzz(func(t *testing.T, slot, body []byte, repeated bool) {
		r, image := rig{t, r.Store}, make([]byte, tableSize)
		if copy(image, sealed(slices.Clone(slot))); repeated {
			image = append(image, image[:slotSize]...)
		}
		r.save(path, append(image, body...))
		r.index.Clear(false)
		r.must(r.loadPacks(d))
		if _, err := r.get(1); err != nil && !errors.Is(err, fault.NotFound) {
			r.want(fault.Corrupt, err)
		}
	})
}
