package keeper

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bigc/sched/frame"
)

// answerWait bounds how long a keeper may take to answer, or to stop its tasks.
const answerWait = stopGrace + 10*time.Second

// Connect returns a connection to the keeper of dir, and what it holds. If none
// runs, it starts one with command and dir as arguments, which must call Main.
func Connect(dir Dir, command []string) (*Conn, *Inventory, error) {
	if raw, err := dial(dir); err == nil {
		// A keeper that was just leaving hangs up instead.
		if conn, inventory, err := greet(raw); err == nil {
			return conn, inventory, nil
		}
	}
	raw, err := spawn(dir, command)
	if err != nil {
		return nil, nil, fmt.Errorf("start the keeper: %w", err)
	}
	conn, inventory, err := greet(raw)
	if err != nil {
		return nil, nil, fmt.Errorf("the keeper did not answer (see %s): %w", dir.stderr(), err)
	}
	return conn, inventory, nil
}

// Shutdown ends the keeper of dir and its tasks, if there is one, and waits for
// that. Their node must have stopped. If it starts again, the tasks are rerun.
func Shutdown(dir Dir) error {
	raw, err := dial(dir)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	} else if err != nil {
		return err
	}
	_ = raw.SetDeadline(time.Now().Add(answerWait))
	conn := frame.NewConn[Report, Order](raw)
	defer conn.Close()
	conn.Send(Order{Quit: true})
	for err == nil {
		_, err = conn.Receive()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the tasks under %s have not ended %v after being told to", dir, answerWait)
	}
	return nil
}

func dial(dir Dir) (conn net.Conn, err error) {
	err = dir.atSocket(func(path string) (err error) {
		conn, err = net.DialTimeout("unix", path, answerWait)
		return err
	})
	return conn, err
}

func greet(raw net.Conn) (*Conn, *Inventory, error) {
	conn := frame.NewConn[Report, Order](raw)
	_ = raw.SetDeadline(time.Now().Add(answerWait))
	first, err := conn.Receive()
	if err == nil && first.Inventory == nil {
		err = errors.New("it sent no inventory")
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	_ = raw.SetDeadline(time.Time{})
	return conn, first.Inventory, nil
}

// spawn starts a keeper whose stdin is its first connection, so that nobody
// polls for a socket. It has a session of its own, and none of the node's
// environment or files.
func spawn(dir Dir, command []string) (net.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|closeOnExec, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "node")
	defer ours.Close()
	defer theirs.Close()
	stderr, err := os.OpenFile(dir.stderr(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Args = append(cmd.Args, string(dir))
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = "/", []string{}, theirs, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }()
	return net.FileConn(ours)
}
