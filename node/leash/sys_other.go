//go:build !linux

package leash

import (
	"syscall"

	"bigc/consensus/fault"
)

func adoptOrphans() error {
	return fault.Unsupported.Errorf("only Linux lets bigc keep hold of all that a command starts: run this on a Linux host")
}

func diesWithGuard() *syscall.SysProcAttr { return nil }
