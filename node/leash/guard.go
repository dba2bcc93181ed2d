package leash

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// Guard is the guard process's whole work. It returns the command's status.
func Guard(args []string) (status int, err error) {
	syscall.CloseOnExec(ordersFD)
	syscall.CloseOnExec(reportsFD)
	orders, reports := readOrders(os.NewFile(ordersFD, "orders")), os.NewFile(reportsFD, "reports")
	report := func(what ...byte) { _, _ = reports.Write(what) } // the holder may be gone
	lease := (<-orders).Lease
	if lease.Stop.Left() <= 0 {
		report(wasCut, allGone)
		return 0, nil
	}
	command, err := startCommand(args)
	if err != nil {
		return 0, err
	}
	exited := make(chan syscall.WaitStatus, 1)
	gone := reap(command.Pid, exited)

	// However the command ends, what it started must not go on without the lease.
	grace := time.Duration(lease.Kill - lease.Stop)
	for running := true; running; {
		select {
		case s := <-exited:
			exited <- s
			running = false
		case <-time.After(lease.Stop.Left()):
			report(wasCut)
			running = false
		case o, open := <-orders:
			switch {
			case !open:
				running = false
			case o.Signal != 0:
				_ = command.Signal(syscall.Signal(o.Signal)) // it may have just exited
			default:
				lease = o.Lease
			}
		}
	}
	signalDescendants(syscall.SIGTERM)
	select {
	case <-gone:
	case <-time.After(min(grace, lease.Kill.Left())):
		killDescendants(gone)
	}
	report(allGone)
	return shellStatus(<-exited), nil
}

func readOrders(from *os.File) <-chan order {
	orders := make(chan order)
	go func() {
		defer close(orders)
		for o := (order{}); binary.Read(from, binary.NativeEndian, &o) == nil; {
			orders <- o
		}
	}()
	return orders
}

// startCommand leaves the command in the holder's process group, where the terminal is
// its own, and takes the guard out of it, so that a signal to the whole job spares the guard.
// It leaves the session too. A parent in another group of it would tie an orphaned job, such
// as cron's, to the session, and the kernel would hang up on the job's stopped processes when the tie ended.
func startCommand(args []string) (*os.Process, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	for _, s := range Passed {
		if !signal.Ignored(s) { // nohup must reach the command
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	runtime.LockOSThread() // the command dies with the thread that starts it
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, diesWithGuard()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := syscall.Setsid(); err != nil {
		return nil, fmt.Errorf("leave the session: %w", err)
	}
	return cmd.Process, nil
}
