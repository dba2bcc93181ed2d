package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// FSCat writes files to stdout.
type FSCat struct {
	Paths []filePath `arg:"" name:"path" sep:"none" help:"The files, in order."`
}

// Help is shown by --help.
func (*FSCat) Help() string { return "Example:\n    bigc fs cat '/data/counts/part-*' | sort" }

// Run implements the command.
func (c *FSCat) Run(ctx context.Context, env *Env) error {
	paths, unmatched := expand(ctx, env, c.Paths)
	return joinFailures(unmatched, cat(ctx, env, paths))
}

func cat(ctx context.Context, env *Env, paths []string) error {
	dieOnInterrupt()
	from, out := clusterSource{env}, bufio.NewWriterSize(env.Stdout, 64<<10)
	files := make([]entry, len(paths))
	for i, p := range paths {
		files[i].Path = p
	}
	var all failures
	for len(files) > 0 {
		loaded, err := from.load(ctx, files[:min(len(files), api.MaxBatchFiles)])
		for i := 0; i < len(loaded) && !hopeless(err); i++ {
			switch err = nil; {
			case loaded[i].Err != nil:
				err = advise(loaded[i].Err, fault.IsDirectory, "name the files in it, which `bigc fs ls` shows")
			case !loaded[i].Skipped:
				_, _ = out.Write(loaded[i].Data) // Flush repeats the error
			case out.Flush() == nil:
				_, err = copyRange(ctx, env, files[i].Path, 0, api.Rest)
			}
			all = all.with(err)
		}
		if len(loaded) == 0 {
			all = all.with(err)
		}
		if failed := out.Flush(); failed != nil || len(loaded) == 0 || hopeless(err) {
			return joinFailures(all, failed)
		}
		files = files[len(loaded):]
	}
	return joinFailures(all)
}

// copyRange writes part of a file to stdout.
func copyRange(ctx context.Context, env *Env, p string, offset, length int64) (int64, error) {
	d, err := clusterSource{env}.openRange(ctx, p, offset, length)
	if err != nil {
		return 0, err
	}
	defer d.Close()
	return api.Copy(env.Stdout, d)
}

// Excerpt is how much of which files head and tail show.
type Excerpt struct {
	Paths []filePath `arg:"" name:"path" sep:"none" help:"The files. With several, each gets a heading."`
	Lines uint32     `short:"n" default:"10" placeholder:"N" help:"This many lines. Default: ${default}."`
	Bytes *Size      `short:"c" placeholder:"SIZE" help:"This many bytes instead."`

	several bool
	shown   string
}

// each calls show for every file.
func (e *Excerpt) each(ctx context.Context, env *Env, show func(path string) error) error {
	dieOnInterrupt()
	paths, unmatched := expand(ctx, env, e.Paths)
	e.several = len(paths) > 1
	return joinFailures(unmatched, inTurn(paths, show))
}

func (e *Excerpt) heading(env *Env, p string) {
	if !e.several || p == e.shown {
		return
	}
	if e.shown != "" {
		fmt.Fprintln(env.Stdout)
	}
	fmt.Fprintf(env.Stdout, "==> %s <==\n", Text(p))
	e.shown = p
}

// Lines are looked for in pieces that start small and grow. Each is read to its end,
// where its checksum is.
const (
	firstPiece   = 16 << 10
	largestPiece = 8 << 20
)

func readRange(ctx context.Context, env *Env, p string, offset, length int64) ([]byte, *download, error) {
	d, err := clusterSource{env}.openRange(ctx, p, offset, length)
	if err != nil {
		return nil, nil, err
	}
	defer d.Close()
	data, err := io.ReadAll(d)
	return data, d, err
}

// FSHead shows the start of files.
type FSHead struct{ Excerpt }

// Help is shown by --help.
func (*FSHead) Help() string { return "Example:\n    bigc fs head -n 3 /data/sales.csv" }

// Run implements the command.
func (c *FSHead) Run(ctx context.Context, env *Env) error {
	return c.each(ctx, env, func(p string) error {
		if c.heading(env, p); c.Bytes != nil {
			_, err := copyRange(ctx, env, p, 0, int64(*c.Bytes))
			return err
		}
		for lines, offset, piece := c.Lines, int64(0), int64(firstPiece); ; offset, piece = offset+piece, min(4*piece, largestPiece) {
			data, _, err := readRange(ctx, env, p, offset, piece)
			if err != nil {
				return err
			}
			end := 0
			for ; end < len(data) && lines > 0; end++ {
				if data[end] == '\n' {
					lines--
				}
			}
			if _, err := env.Stdout.Write(data[:end]); err != nil || lines == 0 || int64(len(data)) < piece {
				return err
			}
		}
	})
}

// FSTail shows the end of files.
type FSTail struct {
	Excerpt
	Follow bool `short:"f" help:"Go on showing what is added, until interrupted."`
}

// Help is shown by --help.
func (*FSTail) Help() string {
	return `With -f it follows the name: a file that is replaced or truncated is shown again from
its start. It waits through failovers.

Example:
    bigc fs tail -f /logs/app.log`
}

// followed is how far a file has been shown.
type followed struct {
	path, file string
	offset     int64
	shorter    bool   // than that, at the last look
	trouble    string // the last that was told
}

const followEvery = 200 * time.Millisecond

// Run implements the command.
func (c *FSTail) Run(ctx context.Context, env *Env) error {
	var files []*followed
	err := c.each(ctx, env, func(p string) error {
		f, err := c.start(ctx, env, p)
		if err == nil {
			files = append(files, f)
			c.heading(env, p)
			err = c.advance(ctx, env, f)
		}
		return err
	})
	if !c.Follow || len(files) == 0 || hopeless(err) {
		return err
	}
	for _, failure := range (failures{}).with(err) {
		fmt.Fprintln(env.Stderr, "bigc:", Text(failure.Error()))
	}
	for err = nil; err == nil; {
		time.Sleep(followEvery)
		err = inTurn(files, func(f *followed) error { return c.poll(ctx, env, f) })
	}
	return err
}

// start finds where the last lines begin.
func (c *FSTail) start(ctx context.Context, env *Env, p string) (*followed, error) {
	_, d, err := readRange(ctx, env, p, 0, 0)
	if err != nil {
		return nil, err
	}
	f := &followed{path: p, file: d.File, offset: d.Size}
	if c.Bytes != nil {
		f.offset = max(0, d.Size-int64(*c.Bytes))
		return f, nil
	}
	// The last byte belongs to the last line, even if it is a newline.
	for lines, end, piece := c.Lines, d.Size-1, int64(firstPiece); lines > 0; piece = min(4*piece, largestPiece) {
		if f.offset = max(0, end-piece); end <= 0 {
			break
		}
		data, _, err := readRange(ctx, env, p, f.offset, end-f.offset)
		if err != nil {
			return nil, err
		}
		for at := bytes.LastIndexByte(data, '\n'); at >= 0; at = bytes.LastIndexByte(data[:at], '\n') {
			if lines--; lines == 0 {
				f.offset += int64(at) + 1
				break
			}
		}
		end = f.offset
	}
	return f, nil
}

// advance shows what the file has beyond f.offset.
func (c *FSTail) advance(ctx context.Context, env *Env, f *followed) error {
	d, err := clusterSource{env}.openRange(ctx, f.path, f.offset, api.Rest)
	if err != nil {
		return err
	}
	defer d.Close()
	// The replicas of a file that is being written differ for a moment, so it takes two looks.
	shorter := f.shorter && d.Size < f.offset
	if f.shorter = d.Size < f.offset; d.File != f.file || shorter {
		fmt.Fprintf(env.Stderr, "bigc: %s was replaced or truncated, and is shown from its start\n", Text(f.path))
		f.file, f.offset = d.File, 0
		return c.advance(ctx, env, f)
	}
	if d.Size > f.offset {
		c.heading(env, f.path)
	}
	n, err := api.Copy(env.Stdout, d)
	f.offset += n
	return err
}

// poll is advance for a file that may come back, on a cluster that may.
func (c *FSTail) poll(ctx context.Context, env *Env, f *followed) error {
	err := c.advance(ctx, env, f)
	if err == nil || !fault.Passing(err) && !errors.Is(err, fault.NotFound) && !errors.Is(err, errUnreadable) {
		f.trouble = ""
		return err
	}
	if f.trouble != err.Error() {
		f.trouble = err.Error()
		fmt.Fprintf(env.Stderr, "bigc: still following, after this: %s\n", Text(f.trouble))
	}
	return nil
}
