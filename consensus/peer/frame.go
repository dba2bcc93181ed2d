package peer

import (
	"bufio"
	"encoding/binary"
	"io"

	"bigc/consensus/fault"
)

// MaxFrame bounds one message between nodes.
const MaxFrame = 32 << 20

// WriteFrame buffers parts as one length-prefixed message. An error shows at the Flush.
func WriteFrame(w *bufio.Writer, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	_, _ = w.Write(binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(size)))
	for _, part := range parts {
		_, _ = w.Write(part)
	}
}

// ReadFrame reads one message, into buf if it fits.
func ReadFrame(r *bufio.Reader, buf []byte) ([]byte, error) {
	head, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(head))
	if size > MaxFrame {
		return nil, tooLarge(size)
	}
	_, _ = r.Discard(4)
	if cap(buf) < size {
		buf = make([]byte, size)
	}
	_, err = io.ReadFull(r, buf[:size])
	return buf[:size], err
}

func tooLarge(size int) error {
	return fault.TooLarge.Errorf("a message of %d bytes is over the limit of %d between nodes", size, MaxFrame)
}
