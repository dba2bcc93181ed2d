package leash

import (
	"errors"
	"os"
	"slices"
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

// killOrphans kills and collects this process's descendants, but for some children and theirs.
func killOrphans(spared []int) {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		family := readFamily()
		orphans := slices.DeleteFunc(family.own(), func(pid int) bool { return slices.Contains(spared, pid) })
		if len(orphans) == 0 {
			return
		}
		family.signal(orphans, syscall.SIGKILL)
		time.Sleep(pause)
		for _, pid := range orphans {
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // one that lives on is met again
		}
	}
}

func signalDescendants(signal syscall.Signal) {
	family := readFamily()
	family.signal(family.own(), signal)
}

// family lists the children of each process of this host.
type family map[int][]int

func readFamily() family {
	all, _ := procfs.AllProcs()
	f := family{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			f[stat.PPID] = append(f[stat.PPID], p.PID)
		}
	}
	return f
}

func (f family) own() []int { return slices.Clone(f[os.Getpid()]) }

// signal reaches these processes and all their descendants.
func (f family) signal(tops []int, signal syscall.Signal) {
	for todo := slices.Clone(tops); len(todo) > 0; todo = append(todo[1:], f[todo[0]]...) {
		_ = syscall.Kill(todo[0], signal) // it may have just exited
	}
}
