package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"runtime"
	"sync"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// message is a request, its reply, or (with no method) a caller's cancellation. Its
// frame has the id in 8 bytes, the method's length in one, the method and the body.
type message struct {
	id     uint64
	method string
	body   []byte
}

const (
	messageHeader = 9
	// failure is the method of a reply whose body is a fault.Error.
	failure = "!"
)

func reply(id uint64, body []byte, err error) message {
	if err != nil {
		return message{id, failure, state.Encode(fault.Flatten(err))}
	}
	return message{id: id, body: body}
}

// result is the reverse of reply.
func (m message) result() ([]byte, error) {
	if m.method != failure {
		return m.body, nil
	}
	failed := new(fault.Error)
	if err := state.Decode(m.body, failed); err != nil {
		return nil, err
	}
	return nil, failed
}

func (m message) size() int { return messageHeader + len(m.method) + len(m.body) }

// write buffers m. An error shows at the Flush.
func (m message) write(w *bufio.Writer) {
	head := binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(m.size()))
	head = append(binary.BigEndian.AppendUint64(head, m.id), byte(len(m.method)))
	_, _ = w.Write(append(head, m.method...))
	_, _ = w.Write(m.body)
}

func readMessage(r *bufio.Reader) (message, error) {
	frame, err := ReadFrame(r, nil)
	if err != nil {
		return message{}, err
	}
	if len(frame) < messageHeader || len(frame) < messageHeader+int(frame[messageHeader-1]) {
		return message{}, fault.Corrupt.Errorf("a call's frame ends within its header")
	}
	end := messageHeader + int(frame[messageHeader-1])
	return message{binary.BigEndian.Uint64(frame), string(frame[messageHeader:end]), frame[end:]}, nil
}

// wire moves messages over one connection. Sends that arrive together share a write.
type wire struct {
	ctx  context.Context // ends, with the cause, when the connection does
	fail context.CancelCauseFunc
	out  chan message
}

func newWire(ctx context.Context) wire {
	w := wire{out: make(chan message, 256)}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	return w
}

func (w wire) send(ctx context.Context, m message) error {
	if size := m.size(); size > MaxFrame {
		return tooLarge(size)
	}
	select {
	case w.out <- m:
		return nil
	default:
	}
	select {
	case w.out <- m:
		return nil
	case <-w.ctx.Done():
		return nil // whoever waits for a reply learns of it there
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run passes each message that arrives to got, until the connection fails.
func (w wire) run(conn net.Conn, got func(message)) {
	var writer sync.WaitGroup
	defer writer.Wait()
	context.AfterFunc(w.ctx, func() { conn.Close() })
	writer.Go(func() {
		buffered := bufio.NewWriterSize(conn, 16<<10)
		for {
			select {
			case m := <-w.out:
				m.write(buffered)
				runtime.Gosched() // others that were woken with the sender are about to send too
				for len(w.out) > 0 {
					(<-w.out).write(buffered)
				}
				if err := buffered.Flush(); err != nil {
					w.fail(err)
				}
			case <-w.ctx.Done():
				return
			}
		}
	})
	for r := bufio.NewReaderSize(conn, 16<<10); ; {
		m, err := readMessage(r)
		if err != nil {
			w.fail(err)
			return
		}
		got(m)
	}
}
