package keeper

import (
	"math"
	"syscall"

	"golang.org/x/sys/unix"
)

const closeOnExec = unix.SOCK_CLOEXEC

// becomeParent makes this process the one that inherits its tasks' orphans, and
// keeps from them any descriptor that the node was itself started with.
func becomeParent() error {
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) // Linux 5.11 and later
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
