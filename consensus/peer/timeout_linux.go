package peer

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const unacknowledgedMillis = 3000

func limitUnacknowledged(_, _ string, conn syscall.RawConn) error {
	var set error
	err := conn.Control(func(fd uintptr) {
		set = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, unacknowledgedMillis)
	})
	return errors.Join(err, set)
}
