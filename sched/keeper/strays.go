package keeper

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A task's process group is not all that it started: timeout(1) and shells with job
// control make groups of their own, and a daemon makes a session.

// killOrphans kills the processes that fell to the keeper when their parents died,
// but for those that may be a running task's. It reports whether there were any.
// What they leave behind falls to the keeper in turn.
func (k *keeper) killOrphans() (found bool) {
	k.orphaned = false
	self := os.Getpid()
	for _, pid := range processes() {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		var state string
		var parent, group, session int
		_, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &group, &session)
		if err != nil || parent != self || group <= 1 || k.mayBeRunning(pid, session) {
			continue
		}
		// A child keeps its ids until it is reaped, so they are no one else's.
		found = syscall.Kill(-group, syscall.SIGKILL) == nil || found
	}
	clear(k.endedSessions)
	return found
}

// mayBeRunning reports whether a process may be part of a task that still runs.
func (k *keeper) mayBeRunning(pid, session int) bool {
	if k.children[session] != nil {
		return true
	}
	if k.endedSessions[session] {
		return false
	}
	sandbox := sandboxOf(pid)
	for _, p := range k.children {
		if sandbox == "" || sandbox == k.dir.sandbox(p.spec.Attempt) {
			return true
		}
	}
	return false
}

// killDescendants is the keeper's last act. It gives up on what will not die.
func (k *keeper) killDescendants() {
	for deadline := time.Now().Add(stopGrace); k.killOrphans() && time.Now().Before(deadline); k.reap() {
		time.Sleep(time.Millisecond)
	}
}

// killStrays kills what descends from the tasks of a keeper that died. A recorded
// pid may be another's by now, so it goes by the environment.
func killStrays(dir Dir) {
	for _, pid := range processes() {
		if filepath.Dir(sandboxOf(pid)) == dir.sandboxes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// sandboxOf returns the sandbox that a process's environment names, if any.
func sandboxOf(pid int) string {
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	for variable := range bytes.SplitSeq(env, []byte{0}) {
		if sandbox, ok := bytes.CutPrefix(variable, []byte(sandboxVariable)); ok {
			return string(sandbox)
		}
	}
	return ""
}

func processes() []int {
	pids, _ := numbered[int]("/proc")
	return pids
}
