package znode

import "time"

// The first byte of a command. The tree shares its log with the roster, which
// has 0x80 and up.
const (
	cmdWrite = iota + 1
	cmdOpen
	cmdResume
	cmdClose
	cmdExpire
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
)

// Mode is the type of a new znode, numbered as ZooKeeper's create flags.
type Mode int32

// The modes. A tree refuses those from Container on as unsupported.
const (
	Persistent Mode = iota
	Ephemeral
	Sequential
	EphemeralSequential
	Container
	TTL
	SequentialTTL
)

// AnyVersion matches every version.
const AnyVersion = -1

// Op is one step of a write.
type Op struct {
	Verb    Verb
	Path    string
	Data    []byte  // Create, SetData
	ACL     []Grant // Create, SetACL
	Mode    Mode    // Create
	Version int32   // all but Create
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
		case Create:
			b = appendInt(appendACL(appendData(b, op.Data), op.ACL), op.Mode)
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
	case Create:
		op.Data, op.ACL, op.Mode = d.data(), d.acl(), Mode(d.int())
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

// CloseSession encodes a command that ends a session at its client's wish.
func CloseSession(by Tenure) []byte { return appendTenure([]byte{cmdClose}, by) }

// ExpireSessions encodes a command that ends sessions, except for any that was
// resumed since it was found silent.
func ExpireSessions(silent []Tenure) []byte {
	b := appendUint([]byte{cmdExpire}, len(silent))
	for _, tenure := range silent {
		b = appendTenure(b, tenure)
	}
	return b
}

func appendTenure(b []byte, t Tenure) []byte { return appendUint(appendUint(b, t.Session), t.Number) }

func (d *decoder) tenure() Tenure { return Tenure{SessionID(d.uint()), d.uint()} }

func (d *decoder) timeout() time.Duration { return time.Duration(d.int()) * time.Millisecond }
