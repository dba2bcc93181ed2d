package group

import (
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"os"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"google.golang.org/protobuf/proto"
)

// torn reports whether the damage to the log in dir can be from a write that a crash
// cut short. The log's own reader says so of any bad length, and of any bad record
// with a sector of zeros, however much was written after it.
func torn(dir string) (bool, error) {
	log := os.DirFS(dir)
	segments, err := fs.Glob(log, "*.wal")
	if err != nil || len(segments) == 0 {
		return false, err
	}
	last, err := fs.ReadFile(log, segments[len(segments)-1])
	return !syncedAfterDamage(last), err
}

// syncedAfterDamage looks beyond the first bad record for proof of a finished sync.
// A write of entries ends with the hard state, and is synced before the next begins.
func syncedAfterDamage(segment []byte) bool {
	const word = 8 // a record follows a word that holds its length, and is padded to whole words
	var crc uint32
	var damaged bool
	var lastTwo [2]int64
	for len(segment) >= word {
		size := binary.LittleEndian.Uint64(segment) << 8 >> 8
		segment = segment[word:]
		var r walpb.Record
		if size == 0 || size > uint64(len(segment)) || proto.Unmarshal(segment[:size], &r) != nil {
			damaged, lastTwo = true, [2]int64{}
			continue
		}
		switch {
		case r.GetType() != wal.CrcType && r.GetCrc() != crc32.Update(crc, castagnoli, r.GetData()):
			damaged, lastTwo = true, [2]int64{}
		case lastTwo == [2]int64{wal.EntryType, wal.StateType}:
			return true
		case damaged:
			lastTwo = [2]int64{lastTwo[1], r.GetType()}
		}
		crc, segment = r.GetCrc(), segment[min((int(size)+word-1)/word*word, len(segment)):]
	}
	return false
}
