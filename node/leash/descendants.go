package leash

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// reap collects this process's children, and sends on the status of one. Orphans become
// children, so when none is left no descendant is, and the returned channel closes.
func reap(pid int, exited chan<- syscall.WaitStatus) <-chan struct{} {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for {
			var status syscall.WaitStatus
			child, err := syscall.Wait4(-1, &status, 0, nil)
			if errors.Is(err, syscall.ECHILD) {
				return
			}
			if child == pid {
				exited <- status
				pid = 0 // it may be given out again
			}
		}
	}()
	return gone
}

// killDescendants keeps killing, as they may keep forking.
func killDescendants(gone <-chan struct{}) {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		select {
		case <-gone:
			return
		case <-time.After(pause):
			signalDescendants(syscall.SIGKILL)
		}
	}
}

func signalDescendants(signal syscall.Signal) {
	all, _ := procfs.AllProcs()
	children := map[int][]int{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	for todo := children[os.Getpid()]; len(todo) > 0; todo = append(todo[1:], children[todo[0]]...) {
		_ = syscall.Kill(todo[0], signal) // it may have just exited
	}
}
