package client_test

import (
	"bytes"
	"fmt"
	"testing"

	"bigc/consensus/fault"
	"bigc/fs/client"
	"bigc/fs/datanode"
)

func smallFiles(dir string, sizes ...int) (files []client.Small, paths []string) {
	for i, size := range sizes {
		paths = append(paths, fmt.Sprint(dir, "/", i))
		files = append(files, client.Small{Path: paths[i], Data: noise(size), Options: client.CreateOptions{Parents: true}})
	}
	return files, paths
}

func TestEachFileOfABatchHasItsOwnFate(t *testing.T) {
	r := start(t, 3, 1)
	files, paths := smallFiles("/d", 0, 1, 4096, datanode.MaxSmall, datanode.MaxSmall+1, 5000, 7, 8, 9)
	files[5].Options.BlockSize = 4096
	r.put(paths[6], []byte("old"), client.CreateOptions{Parents: true})
	files[7].Path, files[8].Path = "/d/a:b", paths[1]
	r.must(r.fs.Store(t.Context(), files))
	r.want(files[6].Err, fault.Exists)
	r.want(files[7].Err, fault.Invalid)
	r.want(files[8].Err, fault.Exists)

	loaded, err := r.fs.Load(t.Context(), paths)
	r.must(err)
	for i, file := range files[:6] {
		r.must(file.Err)
		r.expect(file.Path, file.Data)
		if got := loaded[i]; got.Err != nil || got.Skipped != (i >= 4) || !got.Skipped && !bytes.Equal(got.Data, file.Data) {
			t.Fatalf("%s: loaded %d bytes, skipped %v: %v", file.Path, len(got.Data), got.Skipped, got.Err)
		}
	}
	r.expect(paths[6], []byte("old"))
	r.want(loaded[7].Err, fault.NotFound)
}

func TestABatchIsBounded(t *testing.T) {
	r := start(t, 1, 0)
	files, _ := smallFiles("/d", datanode.MaxSmall)
	r.must(r.fs.Store(t.Context(), files))
	var paths []string
	for range 40 {
		files, paths = append(files, files[0]), append(paths, files[0].Path)
	}
	r.want(r.fs.Store(t.Context(), files), fault.TooLarge)
	if loaded, err := r.fs.Load(t.Context(), paths); len(loaded) != datanode.MaxBatch/datanode.MaxSmall {
		t.Fatalf("loaded %d files: %v", len(loaded), err)
	}
}

func TestABatchGoesRoundANodeThatRefuses(t *testing.T) {
	r := start(t, 3, 0)
	r.Full[2].Store(true)
	files, _ := smallFiles("/d", 1, 2, 3)
	r.must(r.fs.Store(t.Context(), files))
	for _, file := range files {
		r.must(file.Err)
		r.expect(file.Path, file.Data)
	}
}
