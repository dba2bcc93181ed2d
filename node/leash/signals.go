package leash

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Passed are the signals that a holder passes on to its command.
var Passed = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// Typed reports whether a signal seems to come from the keyboard, which sends it to the
// command too. Many programs take a second one as an order to stop without cleaning up.
func Typed(signal os.Signal) bool {
	if signal != syscall.SIGINT && signal != syscall.SIGQUIT {
		return false
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}
