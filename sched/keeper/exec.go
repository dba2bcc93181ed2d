package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"bigc/sched/task"
)

const sandboxVariable = "BIGC_SANDBOX="

// execute starts a task's command in its sandbox, as the given account.
func execute(spec *task.Spec, as *Account, sandbox *os.File, stdio [3]*os.File) (pid int, err error) {
	attr := &syscall.ProcAttr{
		// The child drops its privileges first, and may then be unable to pass
		// through the sandbox's parents.
		Dir:   byDescriptor(sandbox),
		Env:   append(spec.Env, sandboxVariable+sandbox.Name()),
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
		Sys:   childAttributes(),
	}
	if as != nil {
		attr.Sys.Credential = &syscall.Credential{Uid: as.UID, Gid: as.GID, Groups: as.Groups}
		// Only its owner can open a pipe again, as `echo >/dev/stderr` does.
		for _, f := range []*os.File{sandbox, stdio[0], stdio[1], stdio[2]} {
			if f.Name() == os.DevNull {
				continue
			}
			if err := f.Chown(int(as.UID), int(as.GID)); err != nil {
				return 0, err
			}
		}
	}
	// As execvp does, go on past a file that this user may not run.
	refusal := syscall.ENOENT
	for _, path := range candidates(spec.Args[0], spec.Env) {
		pid, err := syscall.ForkExec(path, spec.Args, attr)
		errno, _ := errors.AsType[syscall.Errno](err)
		switch errno { // the rest are the node's trouble
		case syscall.ENOENT, syscall.ENOTDIR:
		case syscall.EACCES:
			refusal = errno
		case syscall.ENOEXEC, syscall.E2BIG, syscall.ELOOP, syscall.ENAMETOOLONG:
			return 0, &commandError{spec.Args[0], errno}
		default:
			return pid, err
		}
	}
	return 0, &commandError{spec.Args[0], refusal}
}

// candidates returns the files that name could mean, in order.
func candidates(name string, env []string) (paths []string) {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	for _, variable := range env {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			for _, dir := range filepath.SplitList(dirs) {
				if path := filepath.Join(dir, name); filepath.IsAbs(path) && syscall.Access(path, 0) == nil {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// commandError says that the command itself cannot be run.
type commandError struct {
	name  string
	errno syscall.Errno
}

func (e *commandError) Error() string {
	switch {
	case e.errno == syscall.ENOENT && strings.HasPrefix(e.name, "."):
		return fmt.Sprintf("%.200q: command not found (a task starts in an empty directory: give a path that every node has)", e.name)
	case e.errno == syscall.ENOENT:
		return fmt.Sprintf("%.200q: command not found (it must be installed on every node; for shell syntax, use sh -c)", e.name)
	case e.errno == syscall.ENOEXEC:
		return fmt.Sprintf("%.200q: cannot be run: %v (a script needs a first line such as #!/bin/sh)", e.name, e.errno)
	}
	return fmt.Sprintf("%.200q: cannot be run: %v", e.name, e.errno)
}

func (e *commandError) status() int {
	if e.errno == syscall.ENOENT {
		return 127
	}
	return 126
}
