//go:build !linux

package peer

import "syscall"

func limitUnacknowledged(_, _ string, _ syscall.RawConn) error { return nil }
