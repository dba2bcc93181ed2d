//go:build !linux

package trust

import "syscall"

func markErrand(_, _ string, _ syscall.RawConn) error { return nil }

func socketUID(Socket) (uint32, error) { return 0, errNoSocket }
