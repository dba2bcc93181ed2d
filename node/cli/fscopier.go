package cli

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// copier moves trees from a source to a sink, each the cluster or the local disk.
// Large files go in streams, and small ones in batches.
type copier struct {
	flags    CopyFlags
	from     copySource
	to       copySink
	progress *progress

	dirs  [][]entry // by depth
	files []entry
}

// entry is a file or directory to copy. Its Size is unknownSize for a pipe or a device.
type entry struct {
	api.FileInfo
	to string
	// named is set if it was on the command line, and not found in a directory.
	named bool
}

const unknownSize = -1

type copySource interface {
	describe(ctx context.Context, path string) (api.FileInfo, error)
	// walk visits all that is below dir, each directory before its entries.
	walk(ctx context.Context, dir string, visit func(info api.FileInfo, relative string)) error
	// load reads the first of some small files, as many as fit in a batch.
	load(ctx context.Context, files []entry) ([]api.SmallFile, error)
	open(ctx context.Context, file entry) (io.ReadCloser, error)
}

// A copySink gives a file its name only when it has all of it.
type copySink interface {
	mkdir(ctx context.Context, dir entry) error
	store(ctx context.Context, files []entry, contents []api.Contents) ([]error, error)
	write(ctx context.Context, file entry, data io.Reader) error
	// preserve sets a directory's mode and time, once nothing more goes into it.
	preserve(ctx context.Context, dir entry) error
}

func newCopier(env *Env, flags CopyFlags, from copySource, to copySink) *copier {
	return &copier{flags: flags, from: from, to: to, progress: newProgress(env.Stderr, flags.Quiet)}
}

const (
	// loadsAtOnce is how many streams and batches are on their way.
	loadsAtOnce = 16
	batchFiles  = 250
)

// run copies the sources into dest, or the only one to dest.
func (c *copier) run(ctx context.Context, sources []string, dest string, into bool) (failed error) {
	if err := distinctNames(sources); err != nil {
		return err
	}
	stop := c.progress.show()
	defer func() { stop(failed == nil) }()
	planErr := c.plan(ctx, sources, dest, into)
	if hopeless(planErr) {
		return planErr
	}
	if err := c.distinctTargets(); err != nil {
		return err
	}
	if planErr = joinFailures(planErr, c.makeDirs(ctx)); hopeless(planErr) {
		return planErr
	}
	err := atOnce(loadsAtOnce, pack(c.files), func(_ int, load []entry) error { return c.move(ctx, load) })
	if c.flags.Preserve && !hopeless(err) {
		for _, level := range slices.Backward(c.dirs) {
			err = joinFailures(err, atOnce(callsAtOnce, level, func(_ int, dir entry) error { return c.to.preserve(ctx, dir) }))
		}
	}
	return joinFailures(planErr, err)
}

// plan finds all there is to copy before any is, so that a copy into its own source ends.
func (c *copier) plan(ctx context.Context, sources []string, dest string, into bool) error {
	tops, err := gather(sources, func(source string) (entry, error) {
		info, err := c.from.describe(ctx, source)
		top := entry{info, path.Clean(dest), true}
		if name := path.Base(source); into && name != ".." {
			top.to = path.Join(dest, name)
		}
		if err == nil && info.Dir && !c.flags.Recursive {
			err = fault.IsDirectory.Errorf("%s is a directory: use -r to copy all that it holds", source)
		}
		return top, err
	})
	if hopeless(err) {
		return err
	}
	return joinFailures(err, inTurn(tops, func(top entry) error {
		if c.add(top, 0); !top.Dir {
			return nil
		}
		return c.from.walk(ctx, top.Path, func(info api.FileInfo, relative string) {
			c.add(entry{FileInfo: info, to: path.Join(top.to, relative)}, 1+strings.Count(relative, "/"))
		})
	}))
}

func (c *copier) add(e entry, depth int) {
	if !e.Dir {
		c.files = append(c.files, e)
		return
	}
	for len(c.dirs) <= depth {
		c.dirs = append(c.dirs, nil)
	}
	c.dirs[depth] = append(c.dirs[depth], e)
}

// distinctTargets refuses a plan in which DIR/. holds a namesake of another source's file.
func (c *copier) distinctTargets() error {
	sources := map[string]string{}
	for _, file := range c.files {
		if other, taken := sources[file.to]; taken {
			return sameName(other, file.Path)
		}
		sources[file.to] = file.Path
	}
	return nil
}

// makeDirs drops from the plan what it could not make, with all that is below.
func (c *copier) makeDirs(ctx context.Context) (err error) {
	var failed sync.Map
	orphan := func(e entry) bool {
		_, itself := failed.Load(e.to)
		_, parent := failed.Load(path.Dir(e.to))
		return itself || parent
	}
	for depth := 0; depth < len(c.dirs) && !hopeless(err); depth++ {
		err = joinFailures(err, atOnce(callsAtOnce, c.dirs[depth], func(_ int, dir entry) (err error) {
			if !orphan(dir) {
				err = c.to.mkdir(ctx, dir)
			}
			if err != nil || orphan(dir) {
				failed.Store(dir.to, true)
			}
			return err
		}))
		c.dirs[depth] = slices.DeleteFunc(c.dirs[depth], orphan)
	}
	c.files = slices.DeleteFunc(c.files, orphan)
	for _, file := range c.files {
		c.progress.expect(file.Size)
	}
	return err
}

func (e entry) small() bool { return e.Size != unknownSize && e.Size <= api.MaxSmall }

// pack divides files into loads: a large one alone, or a batch of small ones. It reorders them.
func pack(files []entry) (loads [][]entry) {
	small := files[:0]
	for _, file := range files {
		if file.small() {
			small = append(small, file)
		} else {
			loads = append(loads, []entry{file})
		}
	}
	for len(small) > 0 {
		count, size := 0, int64(0)
		for count < min(len(small), batchFiles) && size+small[count].Size <= api.MaxBatchBytes {
			count, size = count+1, size+small[count].Size
		}
		loads, small = append(loads, small[:count]), small[count:]
	}
	return loads
}

func (c *copier) move(ctx context.Context, files []entry) error {
	if !files[0].small() {
		return c.stream(ctx, files[0])
	}
	loaded, err := c.from.load(ctx, files)
	if err != nil {
		return err
	}
	var all failures
	var whole []entry
	var contents []api.Contents
	left := slices.Clone(files[len(loaded):]) // they have grown since they were planned
	for i, file := range loaded {
		switch {
		case file.Err != nil:
			all = all.with(c.ended(files[i], 0, file.Err))
		case file.Skipped:
			left = append(left, files[i])
		default:
			whole, contents = append(whole, files[i]), append(contents, file.Contents)
		}
	}
	if len(whole) > 0 {
		errs, err := c.to.store(ctx, whole, contents)
		for i := 0; i < len(errs) && err == nil; i++ {
			if failure := c.ended(whole[i], 0, errs[i]); hopeless(failure) {
				err = failure
			} else {
				all = all.with(failure)
			}
		}
		if err != nil {
			return all.with(err)
		}
	}
	return joinFailures(all, inTurn(left, func(file entry) error { return c.stream(ctx, file) }))
}

func (c *copier) stream(ctx context.Context, file entry) error {
	data, err := c.from.open(ctx, file)
	if err != nil {
		return c.ended(file, 0, err)
	}
	defer data.Close()
	counted := &countingReader{Reader: data, progress: c.progress}
	err = c.to.write(ctx, file, counted)
	return c.ended(file, counted.count.Load(), err)
}

// ended accounts for a file of which so many bytes have been counted already.
func (c *copier) ended(file entry, counted int64, err error) error {
	c.progress.finish(file.Size, counted, err == nil)
	if c.flags.NoClobber && errors.Is(err, fault.Exists) {
		return nil
	}
	return suggestForce(err)
}
