// Package fault is bigc's one set of error kinds. A kind keeps its meaning
// across the network, and each wire adapter maps kinds to its own codes.
//
// A Kind is itself an error, so callers test with errors.Is(err, fault.NotFound).
package fault

import (
	"context"
	"errors"
	"fmt"
)

// Kind classifies a failure. Its text is stored and sent, so it never changes.
type Kind string

// The kinds that any subsystem may return.
const (
	Internal        Kind = "internal error"
	Invalid         Kind = "invalid argument"
	TooLarge        Kind = "too large"
	Unsupported     Kind = "not supported"
	Unauthenticated Kind = "caller not identified"
	Denied          Kind = "permission denied"
	NotFound        Kind = "not found"
	Exists          Kind = "already exists"
	NotEmpty        Kind = "not empty"
	Conflict        Kind = "conflict"
	NoSpace         Kind = "no space left"
	Corrupt         Kind = "corrupt data"
	Unreachable     Kind = "unreachable" // no answer came, so the call may or may not have run
	Unavailable     Kind = "unavailable" // the cluster cannot serve the call now
	NotLeader       Kind = "not the leader"
	Fenced          Kind = "order from a deposed leader"
)

// The kinds of the znode tree.
const (
	BadVersion      Kind = "version mismatch"
	EphemeralParent Kind = "parent is ephemeral"
	InvalidACL      Kind = "invalid ACL"
	SessionExpired  Kind = "session expired"
	SessionMoved    Kind = "session moved"
)

// The kinds of the file system.
const (
	NotDirectory Kind = "not a directory"
	IsDirectory  Kind = "is a directory"
	LeaseHeld    Kind = "being written by another client"
	NoLease      Kind = "not open for writing"
	Recovering   Kind = "being recovered"
	NameQuota    Kind = "name quota exceeded"
	SpaceQuota   Kind = "space quota exceeded"
	NoAttribute  Kind = "no such attribute"
	// NoDataNodes is Unavailable as said by a NameNode, so asking at another node will not help.
	NoDataNodes Kind = "too few DataNodes"
)

func (k Kind) Error() string { return string(k) }

// Is lets errors.Is take NoDataNodes for the case of Unavailable that it is.
func (k Kind) Is(target error) bool { return k == NoDataNodes && target == Unavailable }

// Errorf returns an error of this kind whose whole text is the formatted message.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// Error is a failure in the form that is stored and sent.
type Error struct {
	Kind    Kind   `json:"kind" cbor:"1,keyasint"`
	Message string `json:"message" cbor:"2,keyasint"`
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Kind }

// Of returns the kind of a non-nil error.
func Of(err error) Kind {
	if k, ok := errors.AsType[Kind](err); ok {
		return k
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return Unavailable
	}
	return Internal
}

// Flatten reduces err to its kind and text, ready to be sent. Nil stays nil.
func Flatten(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Kind: Of(err), Message: err.Error()}
}

// Passing reports whether err says only that no answer could be had just now. The
// call may or may not have taken effect, and may work if it is made again.
func Passing(err error) bool {
	kind := Of(err)
	return kind == Unavailable || kind == NoDataNodes || kind == Unreachable || kind == NotLeader
}
