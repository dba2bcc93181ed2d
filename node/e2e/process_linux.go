package e2e

import "syscall"

// diesWithTest leaves no node behind when a test binary is killed or times out.
func diesWithTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
