package cli

import "hash/crc64"

// A task that runs again usually starts by printing what it printed before. That
// is recognised by its length and checksum, and is not printed twice.

type fingerprint struct {
	size int
	sum  uint64
}

var ecma = crc64.MakeTable(crc64.ECMA)

func (f fingerprint) with(data []byte) fingerprint {
	return fingerprint{f.size + len(data), crc64.Update(f.sum, ecma, data)}
}

// said is what has been printed of a task's stdout and stderr, and by which attempt last.
type said struct {
	attempt uint64
	streams [2]fingerprint
}

// history remembers the tasks that most recently began to print, in two generations.
type history struct{ young, old map[int]*said }

const generation = 1 << 16

func (h *history) of(task int) said {
	for _, tasks := range []map[int]*said{h.young, h.old} {
		if s := tasks[task]; s != nil {
			return *s
		}
	}
	return said{}
}

func (h *history) begin(task int, attempt uint64) *said {
	s := &said{attempt: attempt, streams: h.of(task).streams}
	if h.young == nil || len(h.young) == generation {
		h.young, h.old = map[int]*said{}, h.young
	}
	h.young[task] = s
	return s
}

// repeat holds back the start of a stream until it can be compared with what is expected.
type repeat struct {
	expected fingerprint
	held     []byte
}

// pass returns what to print of data, where nil is the stream's end, and whether
// the stream has just proved not to be a repeat. It keeps printed up to date.
func (r *repeat) pass(data []byte, printed *fingerprint) (fresh []byte, differs bool) {
	if size := r.expected.size; size > 0 {
		if r.held = append(r.held, data...); len(r.held) < size && size <= maxHeld && data != nil {
			return nil, false
		}
		if differs = len(r.held) < size || (fingerprint{}).with(r.held[:size]) != r.expected; differs {
			data, *printed = r.held, fingerprint{}
		} else {
			data = r.held[size:]
		}
		*r = repeat{}
	}
	if printed.size <= maxHeld { // past that it will never be compared
		*printed = printed.with(data)
	}
	return data, differs
}
