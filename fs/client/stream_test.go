package client_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/fs/client"
)

func (r rig) add(w *client.Writer, data []byte) {
	r.Helper()
	_, err := w.Write(data)
	r.must(err)
}

func TestReadersSeeWhatWasFlushed(t *testing.T) {
	r := start(t, 3, 1)
	data, random := noise(40_000), rand.New(rand.NewPCG(1, 2))
	w, err := r.fs.Create(t.Context(), "/log", client.CreateOptions{Visible: true, BlockSize: 8192})
	r.must(err)
	r.expect("/log", nil)
	done := 0
	for _, size := range []int{1, 511, 700, 8192 - 1212, 3, 9000} {
		r.add(w, data[done:done+size])
		done += size
		r.must([]func() error{w.Flush, w.Sync}[random.IntN(2)]())
		r.expect("/log", data[:done])
	}
	_, err = r.fs.Append(t.Context(), "/log")
	r.want(err, fault.LeaseHeld)
	_, err = r.fs.Checksum(t.Context(), "/log", false)
	r.want(err, fault.LeaseHeld)
	earlier := r.open("/log")
	r.must(w.Close())

	for _, size := range []int{0, 1, 3*8192 - done - 1, 0, 5, 10_000} {
		w, err = r.fs.Append(t.Context(), "/log")
		r.must(err)
		r.expect("/log", data[:done])
		r.add(w, data[done:done+size])
		r.must(w.Close())
		done += size
		r.expect("/log", data[:done])
	}
	if got, err := io.ReadAll(earlier); err != nil || !bytes.Equal(got, data[:earlier.Size()]) {
		t.Fatalf("a reader from before the appends got %d of %d bytes: %v", len(got), earlier.Size(), err)
	}
}

func TestAppendOutlivesADataNode(t *testing.T) {
	r, data := start(t, 3, 0), noise(3000)
	r.put("/f", data[:1000], client.CreateOptions{})
	r.Kill(1)
	w, err := r.fs.Append(t.Context(), "/f")
	r.must(err)
	r.add(w, data[1000:2000])
	r.must(w.Sync())
	r.Kill(2)
	r.add(w, data[2000:])
	r.must(w.Flush())
	r.expect("/f", data)
	r.want(w.Sync(), fault.Unavailable) // one replica is not enough
	r.expect("/f", data)
}

func TestAbortKeepsWhatWasFlushed(t *testing.T) {
	r, data := start(t, 3, 1), noise(2000)
	r.put("/f", data[:700], client.CreateOptions{})
	w, err := r.fs.Append(t.Context(), "/f")
	r.must(err)
	r.add(w, data[700:])
	r.must(w.Flush())
	w.Abort()
	grouptest.Eventually(t, "the file is closed", func() bool {
		closed, _ := r.fs.IsClosed(t.Context(), "/f")
		return closed
	})
	r.expect("/f", data)
}

func TestRanges(t *testing.T) {
	r, data := start(t, 1, 0), noise(20_000)
	r.put("/f", data, client.CreateOptions{BlockSize: 4096})
	f, random := r.open("/f"), rand.New(rand.NewPCG(3, 4))
	for range 100 {
		offset, length := random.IntN(21_000), random.IntN(9000)
		want := data[min(offset, len(data)):min(offset+length, len(data))]
		promised := f.Narrow(int64(offset), int64(length))
		if got, err := io.ReadAll(f); err != nil || !bytes.Equal(got, want) || promised != int64(len(want)) {
			t.Fatalf("%d bytes at %d: promised %d, got %d, want %d: %v", length, offset, promised, len(got), len(want), err)
		}
	}
}

func TestCompositeChecksumIsThatOfTheContents(t *testing.T) {
	r, data := start(t, 1, 0), noise(20_001)
	r.put("/f", data, client.CreateOptions{BlockSize: 4096})
	sum, err := r.fs.Checksum(t.Context(), "/f", true)
	r.must(err)
	if want := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))); !bytes.Equal(sum.Bytes, want) {
		t.Fatalf("got %s %s, want %x", sum.Algorithm, hex.EncodeToString(sum.Bytes), want)
	}
}

func TestAReplicaThatLostPowerDoesNotShortenAnOpenFile(t *testing.T) {
	r, data := start(t, 3, 0), noise(300_000)
	w, err := r.fs.Create(t.Context(), "/log", client.CreateOptions{Visible: true})
	r.must(err)
	for _, part := range [][]byte{data[:1000], data[1000:]} {
		r.add(w, part)
		r.must(w.Flush())
	}
	r.Kill(0)
	stored, err := os.Stat(r.replicas(0)[0])
	r.must(err)
	r.must(os.Truncate(r.replicas(0)[0], stored.Size()-100_000))
	r.Restart(0)
	r.expect("/log", data)
	r.Kill(1)
	r.Kill(2)
	if size := r.open("/log").Size(); size < 190_000 || size > 200_000 {
		t.Fatalf("the last replica shows %d bytes", size)
	}
}
