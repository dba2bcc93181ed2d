package namespace

import (
	"hash/fnv"
	"time"

	"bigc/consensus/peer"
)

// Once names a call of a Hadoop client, which repeats both parts in a retry.
type Once struct {
	Client uint64 `cbor:"1,keyasint,omitempty"`
	Call   uint32 `cbor:"2,keyasint,omitempty"`
}

// OnceOf names a call. The user is part of the name, so that none can spoil another's.
func OnceOf(user string, client []byte, call int32) *Once {
	h := fnv.New64a()
	h.Write(client)
	h.Write([]byte(user))
	return &Once{h.Sum64(), uint32(call)}
}

// Move is HDFS's older rename.
type Move struct {
	From string `cbor:"1,keyasint,omitempty"`
	To   string `cbor:"2,keyasint,omitempty"`
}

// TrashInterval is how long the trash keeps what is moved into it.
const TrashInterval = 24 * time.Hour

// Trash moves a path into the caller's trash.
type Trash Delete

// SetTimes sets the times that are not nil, in Unix milliseconds.
type SetTimes struct {
	Path     string `cbor:"1,keyasint,omitempty"`
	Modified *int64 `cbor:"2,keyasint,omitempty"`
	Accessed *int64 `cbor:"3,keyasint,omitempty"`
}

// SetReplication changes how many replicas a file's blocks should have.
type SetReplication struct {
	Path        string `cbor:"1,keyasint,omitempty"`
	Replication int    `cbor:"2,keyasint,omitempty"`
}

// The values of a quota that are no limit. They are HDFS's.
const (
	NoQuota   = -1
	KeepQuota = 1<<63 - 1
)

// SetQuota limits a directory's tree.
type SetQuota struct {
	Path  string `cbor:"1,keyasint,omitempty"`
	Names int64  `cbor:"2,keyasint,omitempty"`
	Space int64  `cbor:"3,keyasint,omitempty"`
}

// Summary totals a tree, including its top.
type Summary struct {
	Files, Dirs int64
	// Length counts bytes once, and Space once for each replica.
	Length, Space int64
	// The quotas are NoQuota if there is none.
	NameQuota, SpaceQuota int64
}

// XAttr is an extended attribute. Its name begins with "user." or "trusted.".
type XAttr struct {
	Name  string `cbor:"1,keyasint,omitempty"`
	Value []byte `cbor:"2,keyasint,omitempty"`
}

// SetXAttr sets an extended attribute.
type SetXAttr struct {
	Path  string `cbor:"1,keyasint,omitempty"`
	XAttr XAttr  `cbor:"2,keyasint"`
	// Create allows a new attribute, and Replace one that exists.
	Create  bool `cbor:"3,keyasint,omitempty"`
	Replace bool `cbor:"4,keyasint,omitempty"`
}

// RemoveXAttr removes an extended attribute.
type RemoveXAttr struct {
	Path string `cbor:"1,keyasint,omitempty"`
	Name string `cbor:"2,keyasint,omitempty"`
}

// GetXAttrs asks for the named attributes, or for all that the caller may see.
type GetXAttrs struct {
	Path  string
	Names []string
}

// Concat moves the blocks of Sources to the end of Target.
type Concat struct {
	Target  string   `cbor:"1,keyasint,omitempty"`
	Sources []string `cbor:"2,keyasint,omitempty"`
}

// Truncate shortens a file.
type Truncate struct {
	Path   string `cbor:"1,keyasint,omitempty"`
	Length int64  `cbor:"2,keyasint,omitempty"`
}

// Append opens a closed file for writing.
type Append struct {
	Path   string `cbor:"1,keyasint,omitempty"`
	Holder string `cbor:"2,keyasint,omitempty"`
	// NewBlock leaves a last block that has room as it is.
	NewBlock bool `cbor:"3,keyasint,omitempty"`
	// Down are the nodes that the NameNode leaves out of the pipeline.
	Down []peer.ID `cbor:"4,keyasint,omitempty"`
}

// AbandonBlock gives up a last block that has no data.
type AbandonBlock struct {
	File   FileID  `cbor:"1,keyasint,omitempty"`
	Holder string  `cbor:"2,keyasint,omitempty"`
	Block  BlockID `cbor:"3,keyasint,omitempty"`
}

// Fsync confirms the lease, and raises what is Known of the last block to Length.
type Fsync struct {
	File   FileID `cbor:"1,keyasint,omitempty"`
	Holder string `cbor:"2,keyasint,omitempty"`
	Length int64  `cbor:"3,keyasint,omitempty"`
}

// Range asks for the blocks of a file that hold any of Length bytes from Offset.
type Range struct {
	Path           string
	Offset, Length int64
}

// Access asks whether the caller has some of the rights read (4), write (2) and execute (1).
type Access struct {
	Path string
	Want Mode
}

// MaxBatch is how many files one command may begin or complete.
const MaxBatch = 1000
