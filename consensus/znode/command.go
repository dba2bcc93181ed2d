package znode

import (
	"time"

	"bigc/consensus/state"
)

// The first byte of a command. The tree shares its log with the roster, which
// has 0x80 and up.
const (
	cmdWrite = iota + 1
	cmdOpen
	cmdResume
	cmdClose
	cmdExpire
	cmdReap
	cmdLogin
)

// Verb is what an Op does. Its numbers are stored.
type Verb uint8

// The verbs.
const (
	Create Verb = iota + 1
	Delete
	SetData
	SetACL
	Check
	// Import creates a znode with the Past that it had in another tree. On "/" it
	// overwrites. It takes an Operator.
	Import
)

// Mode is the type of a new znode, numbered as ZooKeeper's create flags.
type Mode int32

// The modes.
const (
	Persistent Mode = iota
	Ephemeral
	Sequential
	EphemeralSequential
	Container
	TTL
	SequentialTTL
)

// IsSequential reports whether the znode's name gets a number.
func (m Mode) IsSequential() bool { return m.plain() != m }

// plain returns the mode that a znode keeps once it has its name.
func (m Mode) plain() Mode {
	switch m {
	case Sequential:
		return Persistent
	case EphemeralSequential:
		return Ephemeral
	case SequentialTTL:
		return TTL
	}
	return m
}

// MaxTTL is ZooKeeper's limit on a TTL, in milliseconds.
const MaxTTL = 1<<40 - 1

// AnyVersion matches every version.
const AnyVersion = -1

// Op is one step of a write.
type Op struct {
	Verb    Verb
	Path    string
	Data    []byte  // Create, Import, SetData
	ACL     []Grant // Create, Import, SetACL
	Mode    Mode    // Create, Import
	Version int32   // Delete, SetData, SetACL, Check
	TTL     int64   // milliseconds, in the modes TTL and SequentialTTL
	Past    *Past   // Import
}

// AppendWrite encodes a command that applies all of ops or none, and results in
// a *Result. A writer that has no session passes the zero Tenure.
func AppendWrite(b []byte, by Tenure, who *Identity, ops []Op) []byte {
	b = appendIdentity(appendTenure(append(b, cmdWrite), by), who)
	b = appendUint(b, len(ops))
	for i := range ops {
		op := &ops[i]
		b = appendText(append(b, byte(op.Verb)), op.Path)
		switch op.Verb {
		case Create, Import:
			b = appendInt(appendInt(appendACL(appendData(b, op.Data), op.ACL), op.Mode), op.TTL)
			if op.Verb == Import {
				b = appendData(b, state.Encode(op.Past))
			}
		case SetData:
			b = appendInt(appendData(b, op.Data), op.Version)
		case SetACL:
			b = appendInt(appendACL(b, op.ACL), op.Version)
		case Delete, Check:
			b = appendInt(b, op.Version)
		}
	}
	return b
}

func (d *decoder) op() Op {
	op := Op{Verb: Verb(d.byte()), Path: d.text()}
	switch op.Verb {
	case Create, Import:
		op.Data, op.ACL, op.Mode, op.TTL = d.data(), d.acl(), Mode(d.int()), d.int()
		if op.Verb == Import {
			if op.Past = new(Past); state.Decode(d.data(), op.Past) != nil {
				d.fail()
			}
		}
	case SetData:
		op.Data, op.Version = d.data(), int32(d.int())
	case SetACL:
		op.ACL, op.Version = d.acl(), int32(d.int())
	case Delete, Check:
		op.Version = int32(d.int())
	default:
		d.fail()
	}
	return op
}

// OpenSession encodes a command that starts a session, and results in its Tenure.
func OpenSession(password []byte, timeout time.Duration) []byte {
	return appendData(appendInt([]byte{cmdOpen}, timeout.Milliseconds()), password)
}

// ResumeSession encodes a command that takes a session over from its last
// connection. It results in the new Tenure, or in fault.SessionExpired.
func ResumeSession(id SessionID, password []byte, timeout time.Duration) []byte {
	return appendData(appendInt(appendUint([]byte{cmdResume}, id), timeout.Milliseconds()), password)
}

// CloseSession encodes a command that ends a session at its client's wish. It
// results in true, or in false if it must be repeated to remove more ephemeral znodes.
func CloseSession(by Tenure) []byte { return appendTenure([]byte{cmdClose}, by) }

// ExpireSessions encodes a command that ends sessions, except for any that was
// resumed since it was found silent. It results in the number of those, from the
// first on, that it is done with.
func ExpireSessions(silent []Tenure) []byte {
	b := appendUint([]byte{cmdExpire}, len(silent))
	for _, tenure := range silent {
		b = appendTenure(b, tenure)
	}
	return b
}

// Reap encodes a command that removes container and TTL znodes whose time has come.
func Reap() []byte { return []byte{cmdReap} }

// SetLogin encodes a command that stores the secret by which a SASL user is known.
// A nil secret removes the user.
func SetLogin(user string, secret []byte) []byte {
	return appendData(appendText([]byte{cmdLogin}, user), secret)
}

func appendTenure(b []byte, t Tenure) []byte { return appendUint(appendUint(b, t.Session), t.Number) }

func (d *decoder) tenure() Tenure { return Tenure{SessionID(d.uint()), d.uint()} }

func (d *decoder) timeout() time.Duration { return time.Duration(d.int()) * time.Millisecond }
