//go:build !linux

package keeper

import (
	"errors"
	"syscall"
)

const closeOnExec = 0

func becomeParent() error { return errors.New("nodes run only on Linux") }

func childAttributes() *syscall.SysProcAttr { return nil }
