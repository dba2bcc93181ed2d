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

// maxLine is the longest line that is held back until it is whole.
const maxLine = 64 << 20

// printer merges the records of a job's logs into stdout and stderr. One task's
// bytes pass unchanged. Those of several pass in whole lines.
type printer struct {
	env  *Env
	only *int // the one task to print

	mu        sync.Mutex
	byLine    bool
	abandoned map[uint64]bool
	partial   map[uint64]*[2][]byte // by attempt: the unfinished lines of stdout and stderr
	batch     [2][]byte
	failed    error // of writing
	lost      error // the first reason that what was printed is not all there was
}

func newPrinter(env *Env) *printer {
	return &printer{env: env, abandoned: map[uint64]bool{}, partial: map[uint64]*[2][]byte{}}
}

func (p *printer) learn(progress api.JobProgress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byLine = progress.Job.Tasks.Total > 1 && p.only == nil
	for _, attempt := range progress.Abandoned {
		p.abandoned[attempt] = true
		delete(p.partial, attempt)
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
		switch {
		case p.abandoned[r.Attempt] || p.only != nil && r.Task != *p.only:
		case !p.byLine:
			p.emit(stream, r.Data)
		case len(r.Data) == 0:
			p.endLines(r.Attempt)
		default:
			p.gather(r.Attempt, stream, r.Data)
		}
	}
	return p.write()
}

func (p *printer) gather(attempt uint64, stream int, data []byte) {
	if p.partial[attempt] == nil {
		p.partial[attempt] = new([2][]byte)
	}
	line := &p.partial[attempt][stream]
	if cut := bytes.LastIndexByte(data, '\n') + 1; cut > 0 {
		p.emit(stream, *line, data[:cut])
		*line, data = nil, data[cut:]
	}
	if *line = append(*line, data...); len(*line) > maxLine {
		p.lost = cmp.Or(p.lost, fmt.Errorf("a line of over %d MiB was broken up (for such output, use --output)", maxLine>>20))
		p.endLines(attempt)
	}
}

// endLines gives an attempt's last lines the newline that keeps them apart from the next task's.
func (p *printer) endLines(attempt uint64) {
	if lines := p.partial[attempt]; lines != nil {
		for stream, line := range lines {
			if len(line) > 0 {
				p.emit(stream, line, []byte{'\n'})
			}
		}
		delete(p.partial, attempt)
	}
}

// emit batches writes to one stream, keeping their order with the other's.
func (p *printer) emit(stream int, pieces ...[]byte) {
	if len(p.batch[1-stream]) > 0 {
		_ = p.write()
	}
	for _, piece := range pieces {
		p.batch[stream] = append(p.batch[stream], piece...)
	}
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

// flush prints the lines of attempts that have not ended.
func (p *printer) flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, attempt := range slices.Sorted(maps.Keys(p.partial)) {
		p.endLines(attempt)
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
