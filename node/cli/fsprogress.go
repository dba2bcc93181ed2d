package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"
)

// terminalWidth returns 0 if w is not a terminal.
func terminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
		return 80
	}
	return 0
}

// progress is a bar on a terminal for a copy that takes a while.
type progress struct {
	out   io.Writer
	quiet bool

	files, bytes         atomic.Int64 // that are expected
	doneFiles, doneBytes atomic.Int64
	endless              atomic.Bool // some file's size is unknown
}

func newProgress(out io.Writer, quiet bool) *progress { return &progress{out: out, quiet: quiet} }

func (p *progress) expect(size int64) {
	p.files.Add(1)
	p.bytes.Add(max(size, 0))
	if size == unknownSize {
		p.endless.Store(true)
	}
}

// finish accounts for a file of which so many bytes were counted on their way. One that
// was not copied drops out of the totals.
func (p *progress) finish(size, counted int64, copied bool) {
	if copied {
		p.doneFiles.Add(1)
		p.doneBytes.Add(max(size-counted, 0))
		return
	}
	p.files.Add(-1)
	p.bytes.Add(-max(size, 0))
	p.doneBytes.Add(-counted)
}

type countingReader struct {
	io.Reader
	progress *progress
	count    atomic.Int64
}

func (r *countingReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	r.count.Add(int64(n))
	r.progress.doneBytes.Add(int64(n))
	return n, err
}

// redrawEvery is also how long a copy may take and show nothing.
const redrawEvery = 200 * time.Millisecond

// show draws the bar until stop is called, and then puts a summary in its place.
func (p *progress) show() (stop func(complete bool)) {
	if p.quiet || terminalWidth(p.out) == 0 {
		return func(bool) {}
	}
	began, end := time.Now(), make(chan bool)
	go func() {
		defer close(end)
		for drawn := false; ; {
			select {
			case <-time.After(redrawEvery):
				// What is being typed into stdin must not be drawn over.
				if !p.endless.Load() || !term.IsTerminal(int(os.Stdin.Fd())) {
					drawn = true
					fmt.Fprint(p.out, "\r", p.line(time.Since(began), terminalWidth(p.out)-1), ansi.EraseLineRight)
				}
			case complete := <-end:
				if drawn {
					fmt.Fprint(p.out, "\r", p.summary(time.Since(began), complete), ansi.EraseLineRight, "\n")
				}
				return
			}
		}
	}()
	return func(complete bool) {
		end <- complete
		<-end
	}
}

func (p *progress) rate(elapsed time.Duration) Size {
	return Size(float64(p.doneBytes.Load()) / elapsed.Seconds())
}

func (p *progress) summary(elapsed time.Duration, complete bool) string {
	lead := "Copied"
	if !complete {
		lead = "Incomplete: copied"
	}
	return fmt.Sprintf("%s %s, %s, in %s (%s/s).", lead, english.Plural(int(p.doneFiles.Load()), "file", ""),
		Size(p.doneBytes.Load()), elapsed.Round(100*time.Millisecond), p.rate(elapsed))
}

// fileCost is how many bytes take as long to copy as a file does on top of its own.
const fileCost = 32 << 10

func (p *progress) line(elapsed time.Duration, width int) string {
	done, total, doneFiles, files := p.doneBytes.Load(), p.bytes.Load(), p.doneFiles.Load(), p.files.Load()
	if files == 0 {
		return ansi.Truncate("Preparing...", width, "")
	}
	if p.endless.Load() {
		return ansi.Truncate(fmt.Sprintf("%s  %s/s", Size(done), p.rate(elapsed)), width, "")
	}
	share := min(max(float64(done+doneFiles*fileCost)/float64(max(1, total+files*fileCost)), 0), 1)
	text := fmt.Sprintf("%3d%%  %s/%s  %s/s", int(100*share), Size(done), Size(total), p.rate(elapsed))
	if files > 1 {
		text += fmt.Sprintf("  %d/%d files", doneFiles, files)
	}
	if share > 0.001 {
		text += fmt.Sprintf("  %s left", time.Duration(float64(elapsed)*(1-share)/share).Round(time.Second))
	}
	if cells := min(width-62, 40); cells >= 5 {
		filled := int(share * float64(cells))
		text = strings.Repeat("█", filled) + strings.Repeat("░", cells-filled) + " " + text
	}
	return ansi.Truncate(text, width, "")
}
