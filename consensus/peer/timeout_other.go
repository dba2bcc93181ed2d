//go:build !linux

package peer

import (
	"syscall"
	"time"
)

func limitUnacknowledged(syscall.RawConn, time.Duration) error { return nil }
