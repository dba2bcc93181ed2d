package peer

import (
	"io"
	"net"
	"syscall"
	"unsafe"
)

// Direct returns a TCP connection whose reads and writes do not tell Go's scheduler of their
// system calls. They never block, yet the scheduler would wake its monitor thread to time
// each, and hand the processor to another thread after 20 µs. Any other conn comes back as it is.
func Direct(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	return &direct{tcp, raw}
}

type direct struct {
	*net.TCPConn
	raw syscall.RawConn
}

// maxDirect bounds how long one call can hold up the garbage collector.
const maxDirect = 256 << 10

func (d *direct) Read(p []byte) (int, error) {
	n, err := d.move(d.raw.Read, syscall.SYS_READ, "read", p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (d *direct) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		n, err := d.move(d.raw.Write, syscall.SYS_WRITE, "write", p[written:])
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

func (d *direct) move(when func(func(fd uintptr) bool) error, call uintptr, op string, p []byte) (int, error) {
	var result struct {
		n     uintptr
		errno syscall.Errno
	}
	if err := when(func(fd uintptr) bool {
		result.n, _, result.errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(min(len(p), maxDirect)))
		return result.errno != syscall.EAGAIN
	}); err != nil {
		return 0, err
	}
	if result.errno != 0 {
		return 0, &net.OpError{Op: op, Net: "tcp", Source: d.LocalAddr(), Addr: d.RemoteAddr(), Err: result.errno}
	}
	return int(result.n), nil
}
