// Package leash runs a command that must not outlive a lease.
//
// Between the holder of the lease and the command stands a guard process, which is
// told each new end of the lease. It stops the command and all its descendants by
// then, even if the holder is frozen or killed. If the guard is killed instead, they
// fall to the holder, which kills them. So the holder must start no other children meanwhile.
package leash

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Leash is the holder's end.
type Leash struct {
	orders *os.File
	ended  chan Ending
}

// Ending is how a command ended.
type Ending struct {
	// Status is as a shell reports it.
	Status int
	// Cut is set if the command was stopped because its lease was over.
	Cut bool
}

// Lease says when the processes are asked to stop, and when they are killed.
type Lease struct{ Stop, Kill Instant }

// Instant is a time that means the same to every process of this host.
type Instant time.Duration

// Now returns the current Instant.
func Now() Instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for an unknown clock
	return Instant(now.Nano())
}

// Add returns the Instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Left returns how long it is until i.
func (i Instant) Left() time.Duration { return time.Duration(i - Now()) }

// order is a signal for the command or, if that is zero, a new lease.
type order struct {
	Lease
	Signal int64
}

// The guard's descriptors.
const (
	ordersFD = 3 + iota
	reportsFD
)

// What the guard reports, in a byte each.
const (
	wasCut  = iota // the lease was over
	allGone        // no descendant is left
)

// Start runs guard, a program that calls Guard, on this process's standard streams.
func Start(guard *exec.Cmd, lease Lease) (*Leash, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	guardOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer guardOrders.Close()
	reports, guardReports, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer guardReports.Close()
	guard.Stdin, guard.Stdout, guard.Stderr, guard.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{guardOrders, guardReports}
	l := &Leash{orders, make(chan Ending, 1)}
	l.Extend(lease)
	// A shell hands down children of its own, such as the reader in `> >(gzip > log.gz)`.
	inherited := readFamily().own()
	if err := guard.Start(); err != nil {
		return nil, fmt.Errorf("start the command's guard: %w", err)
	}
	go func() {
		defer orders.Close()
		defer reports.Close()
		_ = guard.Wait() // the status is kept
		said, _ := io.ReadAll(reports)
		if !slices.Contains(said, allGone) {
			killOrphans(inherited)
		}
		l.ended <- Ending{shellStatus(guard.ProcessState.Sys().(syscall.WaitStatus)), slices.Contains(said, wasCut)}
	}()
	return l, nil
}

// Extend replaces the lease, unless it is over already.
func (l *Leash) Extend(lease Lease) { l.send(order{Lease: lease}) }

// Signal passes a signal to the command.
func (l *Leash) Signal(signal syscall.Signal) { l.send(order{Signal: int64(signal)}) }

// Ended yields once, when the command and all its descendants are gone.
func (l *Leash) Ended() <-chan Ending { return l.ended }

func (l *Leash) send(o order) {
	_ = binary.Write(l.orders, binary.NativeEndian, o) // it fails once the guard has ended
}

func shellStatus(s syscall.WaitStatus) int {
	if s.Signaled() {
		return 128 + int(s.Signal())
	}
	return s.ExitStatus()
}
