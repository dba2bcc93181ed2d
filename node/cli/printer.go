package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"bigc/node/api"
)

// maxHeld is the most of one stream that is held back, as an unfinished line or as a likely repeat.
const maxHeld = 64 << 20

// printer merges the records of a job's logs into stdout and stderr. One task's
// bytes pass unchanged. Those of several pass in whole lines.
type printer struct {
	env  *Env
	only *int // the one task to print

	mu        sync.Mutex
	byLine    bool
	abandoned map[uint64]bool
	speakers  map[uint64]*speaker // by attempt, until its end
	history   history
	batch     [2][]byte
	failed    error // of writing
	lost      error // the first reason that what was printed is not all there was
}

// speaker is one attempt's stdout and stderr.
type speaker struct {
	task    int
	said    *said
	partial [2][]byte
	repeat  [2]repeat
}

func newPrinter(env *Env) *printer {
	return &printer{env: env, abandoned: map[uint64]bool{}, speakers: map[uint64]*speaker{}}
}

func (p *printer) learn(progress api.JobProgress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byLine = progress.Job.Tasks.Total > 1 && p.only == nil
	for _, attempt := range progress.Abandoned {
		p.abandoned[attempt] = true
		delete(p.speakers, attempt)
	}
}

// print writes a page. After one failure to write, it keeps returning that.
func (p *printer) print(page api.JobLogPage) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if page.Missed > 0 {
		p.lost = cmp.Or(p.lost, fmt.Errorf("%d bytes of its log are no longer kept (for large output, use --output)", page.Missed))
	}
	for _, r := range page.Records {
		stream := 0
		if r.Stderr {
			stream = 1
		}
		switch s := p.speaker(r); {
		case s == nil:
		case len(r.Data) == 0:
			p.end(r.Attempt)
		case p.byLine:
			p.gather(s, stream, r.Data)
		default:
			p.say(s, stream, r.Data)
		}
	}
	return p.write()
}

// speaker returns the attempt that r is from, or nil if its output is not wanted.
func (p *printer) speaker(r api.JobLogRecord) *speaker {
	if p.abandoned[r.Attempt] || p.only != nil && r.Task != *p.only {
		return nil
	}
	if s := p.speakers[r.Attempt]; s != nil {
		return s
	}
	earlier := p.history.of(r.Task)
	if earlier.attempt > r.Attempt {
		return nil
	}
	delete(p.speakers, earlier.attempt)
	s := &speaker{task: r.Task, said: p.history.begin(r.Task, r.Attempt)}
	for stream, printed := range earlier.streams {
		s.repeat[stream].expected = printed
	}
	p.speakers[r.Attempt] = s
	return s
}

func (p *printer) gather(s *speaker, stream int, data []byte) {
	line := &s.partial[stream]
	if cut := bytes.LastIndexByte(data, '\n') + 1; cut > 0 {
		p.say(s, stream, append(*line, data[:cut]...))
		*line, data = nil, data[cut:]
	}
	if *line = append(*line, data...); len(*line) > maxHeld {
		p.lost = cmp.Or(p.lost, fmt.Errorf("a line of over %d MiB was broken up (for such output, use --output)", maxHeld>>20))
		p.endLine(s, stream)
	}
}

// endLine gives an unfinished line the newline that keeps it apart from the next task's.
func (p *printer) endLine(s *speaker, stream int) {
	if len(s.partial[stream]) > 0 {
		p.say(s, stream, append(s.partial[stream], '\n'))
		s.partial[stream] = nil
	}
}

func (p *printer) end(attempt uint64) {
	s := p.speakers[attempt]
	for stream := range s.partial {
		p.endLine(s, stream)
		p.say(s, stream, nil)
	}
	delete(p.speakers, attempt)
}

// say prints data, less what an earlier attempt has printed. Nil data ends the stream.
func (p *printer) say(s *speaker, stream int, data []byte) {
	fresh, differs := s.repeat[stream].pass(data, &s.said.streams[stream])
	if differs {
		p.emit(1, fmt.Appendf(nil, "bigc: the output of task %d starts again here, after what an earlier attempt printed\n", s.task))
	}
	p.emit(stream, fresh)
}

// emit batches writes to one stream, keeping their order with the other's.
func (p *printer) emit(stream int, data []byte) {
	if len(data) > 0 && len(p.batch[1-stream]) > 0 {
		_ = p.write()
	}
	p.batch[stream] = append(p.batch[stream], data...)
}

func (p *printer) write() error {
	for stream, w := range []io.Writer{p.env.Stdout, p.env.Stderr} {
		if p.failed == nil && len(p.batch[stream]) > 0 {
			_, p.failed = w.Write(p.batch[stream])
		}
		p.batch[stream] = p.batch[stream][:0]
	}
	return p.failed
}

// flush prints what is held back for attempts that have not ended.
func (p *printer) flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, attempt := range slices.Sorted(maps.Keys(p.speakers)) {
		p.end(attempt)
	}
	return p.write()
}

// note prints a line of bigc's own.
func (p *printer) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.emit(1, fmt.Appendf(nil, "bigc: "+format+"\n", args...))
	_ = p.write()
}

func (p *printer) lose(why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lost = cmp.Or(p.lost, why)
}
