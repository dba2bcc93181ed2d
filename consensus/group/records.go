package group

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/raft/v3/raftpb"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// A checkpoint file is a bbolt database with one bucket. A key is a table (1 byte)
// and an id (8); a value ends with a CRC32C of both, as bbolt does not check its
// data pages. The file is open only while it is read or written, so its pages do
// not count against the node's memory and no reader can hold up a writer's remap.
var (
	recordsBucket = []byte("records")
	headKey       = state.Key{Table: ledgerTable, ID: 0}
	castagnoli    = crc32.MakeTable(crc32.Castagnoli)
)

// head says which moment in the group's history a checkpoint holds.
type head struct {
	Index        uint64   `cbor:"1,keyasint,omitempty"`
	Term         uint64   `cbor:"2,keyasint,omitempty"`
	Incarnation  uint16   `cbor:"3,keyasint,omitempty"`
	Voters       []uint64 `cbor:"4,keyasint,omitempty"`
	Learners     []uint64 `cbor:"5,keyasint,omitempty"`
	Outgoing     []uint64 `cbor:"6,keyasint,omitempty"`
	LearnersNext []uint64 `cbor:"7,keyasint,omitempty"`
	AutoLeave    bool     `cbor:"8,keyasint,omitempty"`
}

func (h *head) setConfState(c *pb.ConfState) {
	h.Voters, h.Learners, h.Outgoing = c.GetVoters(), c.GetLearners(), c.GetVotersOutgoing()
	h.LearnersNext, h.AutoLeave = c.GetLearnersNext(), c.GetAutoLeave()
}

func (h head) confState() *pb.ConfState {
	return &pb.ConfState{
		Voters: h.Voters, Learners: h.Learners, VotersOutgoing: h.Outgoing, LearnersNext: h.LearnersNext, AutoLeave: &h.AutoLeave,
	}
}

func (h head) snapshot() *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &h.Index, Term: &h.Term, ConfState: h.confState()}}
}

// writeRecords stores records and their head in one transaction.
func writeRecords(path string, h head, records map[state.Key][]byte) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return err
	}
	records[headKey] = state.Encode(h)
	// bbolt splits pages only at the commit, so unsorted inserts take quadratic time.
	keys := slices.SortedFunc(maps.Keys(records), func(a, b state.Key) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.ID, b.ID))
	})
	err = db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(recordsBucket)
		if err != nil {
			return err
		}
		bucket.FillPercent = 0.9 // ids only rise, so pages are rarely inserted into
		for _, key := range keys {
			k := binary.BigEndian.AppendUint64([]byte{key.Table}, key.ID)
			if value := records[key]; value == nil {
				err = bucket.Delete(k)
			} else {
				err = bucket.Put(k, binary.BigEndian.AppendUint32(value, checksum(k, value)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return errors.Join(err, db.Close())
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// readCheckpoint checks every record, and passes all but the head to load in order.
func readCheckpoint(path string, load func(state.Key, []byte) error) (h head, err error) {
	// bbolt trusts its pages, and panics or faults on a damaged one.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = damaged(path, p)
		}
	}()
	if err := warm(path); err != nil {
		return h, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: true})
	if err != nil {
		return h, damaged(path, err)
	}
	defer db.Close()
	found := false
	err = db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(recordsBucket).ForEach(func(k, v []byte) error {
			size := len(v) - crc32.Size
			if len(k) != 9 || size < 0 || binary.BigEndian.Uint32(v[size:]) != checksum(k, v[:size]) {
				return damaged(path, "a record fails its checksum")
			}
			key := state.Key{Table: k[0], ID: binary.BigEndian.Uint64(k[1:])}
			if key == headKey {
				found = true
				return state.Decode(v[:size], &h)
			}
			return load(key, v[:size:size])
		})
	})
	if err == nil && !found {
		err = damaged(path, "its first record is missing")
	}
	return h, err
}

// warm reads a file straight through, ten times faster than faulting it in by key.
func warm(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(io.Discard, f)
	return err
}

func damaged(path string, why any) error {
	return fault.Corrupt.Errorf("%s is damaged (%v): if the other voters are well, move this data directory aside "+
		"and join as a new node; otherwise restore a backup", path, why)
}
