package keeper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"bigc/sched/joblog"
	"bigc/sched/task"
)

// streams is a task's stdin, stdout and stderr. Stdin is a file that was whole
// before the task started, so no failure can look to it like the end of its input.
type streams struct {
	theirs         [3]*os.File
	stdout, stderr *os.File // the keeper's ends of the pipes

	spool  *Spool // where stdout goes, if not to the log
	digest Digest
	log    *joblog.Writer
	err    error // of writing to spool
	pumps  sync.WaitGroup
}

func openStreams(dir Dir, spec *task.Spec) (*streams, error) {
	s, stdin := new(streams), os.DevNull
	if spec.Input != nil {
		stdin = dir.Stdin(spec.Attempt)
	}
	var errs [4]error
	s.theirs[0], errs[0] = os.Open(stdin)
	s.stdout, s.theirs[1], errs[1] = os.Pipe()
	s.stderr, s.theirs[2], errs[2] = os.Pipe()
	if spec.Output != nil {
		s.spool, errs[3] = dir.Create(dir.Stdout(spec.Attempt))
	}
	if err := errors.Join(errs[:]...); err != nil {
		closeAll(s.theirs[:]...)
		s.close()
		return nil, err
	}
	return s, nil
}

// pump starts copying the task's output. It calls failed if that cannot be kept.
func (s *streams) pump(log *joblog.Writer, failed func(error)) {
	s.log = log
	s.pumps.Go(func() { drain(s.stderr, func(data []byte) { log.Write(joblog.Stderr, data) }) })
	s.pumps.Go(func() {
		drain(s.stdout, func(data []byte) {
			if s.spool == nil {
				log.Write(joblog.Stdout, data)
			} else if s.err == nil {
				if _, err := io.MultiWriter(s.spool, &s.digest).Write(data); err != nil {
					s.err = fmt.Errorf("keep its output: %w", err)
					failed(s.err)
				}
			}
		})
	})
}

// finish takes what the task left in its pipes. It does not wait for them to
// close, since a daemon that left the task's group may hold them for ever.
func (s *streams) finish() (logEnd int64, output Digest, err error) {
	_ = s.stdout.SetReadDeadline(time.Now())
	_ = s.stderr.SetReadDeadline(time.Now())
	s.pumps.Wait()
	s.close()
	return s.log.Close(), s.digest, s.err
}

func (s *streams) close() {
	closeAll(s.stdout, s.stderr)
	if s.spool != nil {
		s.err = errors.Join(s.err, s.spool.Close())
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // harmless on nil
	}
}

const (
	readSize = 64 << 10
	maxPipe  = 16 << 20 // more than a pipe holds
)

// A quiet task holds no buffer.
var buffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// drain passes on what comes through a pipe until it closes, or until its
// deadline has passed and it is empty.
func drain(pipe *os.File, sink func([]byte)) {
	raw, _ := pipe.SyscallConn()
	move := func(fd uintptr) (int, error) {
		buf := buffers.Get().(*[readSize]byte)
		defer buffers.Put(buf)
		n, err := syscall.Read(int(fd), buf[:])
		if n > 0 {
			sink(buf[:n])
		}
		return n, err
	}
	n := 1
	for n > 0 && raw.Read(func(fd uintptr) bool {
		var err error
		n, err = move(fd)
		return !errors.Is(err, syscall.EAGAIN)
	}) == nil {
	}
	_ = raw.Control(func(fd uintptr) {
		for left := maxPipe; n != 0 && left > 0; left -= n {
			if n, _ = move(fd); n < 0 {
				return
			}
		}
	})
}
