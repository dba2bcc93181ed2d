package cli

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// failures are the errors of separate paths. Each is shown on a line of its own.
type failures []error

func (f failures) Error() string   { return errors.Join(f...).Error() }
func (f failures) Unwrap() []error { return f }

func (f failures) with(errs ...error) failures {
	for _, err := range errs {
		if more, ok := err.(failures); ok { //nolint:errorlint // one that is wrapped has more to say
			f = append(f, more...)
		} else if err != nil {
			f = append(f, err)
		}
	}
	return f
}

// separate returns the failures in a command's error, which kong has wrapped.
func separate(err error) []error {
	if all, ok := errors.AsType[failures](err); ok && all.Error() == err.Error() {
		return all
	}
	return []error{err}
}

func joinFailures(errs ...error) error {
	if all := (failures{}).with(errs...); len(all) > 0 {
		return all
	}
	return nil
}

// hopeless reports whether the next path would fail as this one did.
func hopeless(err error) bool {
	return errors.Is(err, fault.Unreachable) || errors.Is(err, fault.Unavailable) || errors.Is(err, fault.Unauthenticated) ||
		errors.Is(err, context.Canceled)
}

// inTurn goes on after a failure, as coreutils do, unless the cluster is at fault.
func inTurn[T any](items []T, do func(T) error) error {
	var all failures
	for _, item := range items {
		err := do(item)
		if all = all.with(err); hopeless(err) {
			break
		}
	}
	return joinFailures(all)
}

// callsAtOnce lets calls share their commits and round trips.
const callsAtOnce = 32

// atOnce is inTurn for up to limit items at a time. The failures keep their order.
func atOnce[T any](limit int, items []T, do func(i int, item T) error) error {
	var calls errgroup.Group
	calls.SetLimit(limit)
	var stopped atomic.Bool
	errs := make([]error, len(items))
	for i := 0; i < len(items) && !stopped.Load(); i++ {
		calls.Go(func() error {
			if stopped.Load() {
				return nil
			}
			// The cluster's fault is told once.
			if err := do(i, items[i]); !hopeless(err) || !stopped.Swap(true) {
				errs[i] = err
			}
			return nil
		})
	}
	_ = calls.Wait()
	return joinFailures(errs...)
}

// gather asks about each path, and returns the answers that came, in order.
func gather[T any](paths []string, ask func(path string) (T, error)) ([]T, error) {
	answers := make([][]T, len(paths))
	err := atOnce(callsAtOnce, paths, func(i int, p string) error {
		answer, err := ask(p)
		if err == nil {
			answers[i] = []T{answer}
		}
		return err
	})
	return append([]T{}, slices.Concat(answers...)...), err
}

// eachPage visits the entries of a directory, or a file itself.
func eachPage(ctx context.Context, env *Env, req api.FSListRequest, visit func([]api.FileInfo) error) error {
	var all failures
	for {
		page, err := api.FSList.Call(ctx, env.Client, req)
		if err == nil {
			err = visit(page.Entries)
		}
		if all = all.with(err); !page.More || len(page.Entries) == 0 || hopeless(err) {
			return joinFailures(all)
		}
		req.After = path.Base(page.Entries[len(page.Entries)-1].Path)
	}
}

// walkFiles visits the entries of a directory, or a file itself, and with recursive
// all below them. It goes on past what it may not list.
func walkFiles(ctx context.Context, env *Env, req api.FSListRequest, recursive bool, visit func(api.FileInfo) error) error {
	return eachPage(ctx, env, req, func(entries []api.FileInfo) error {
		return inTurn(entries, func(entry api.FileInfo) error {
			err := visit(entry)
			if err == nil && entry.Dir && recursive {
				err = walkFiles(ctx, env, api.FSListRequest{Path: entry.Path, Blocks: req.Blocks}, true, visit)
			}
			return unlessGone(err)
		})
	})
}

// changeTree has change visit all that is below a directory, many at a time, and each
// directory before its entries.
func changeTree(ctx context.Context, env *Env, dir string, change func(api.FileInfo) error) error {
	return eachPage(ctx, env, api.FSListRequest{Path: dir}, func(entries []api.FileInfo) error {
		err := atOnce(callsAtOnce, entries, func(_ int, entry api.FileInfo) error { return unlessGone(change(entry)) })
		if hopeless(err) {
			return err
		}
		dirs := slices.DeleteFunc(entries, func(entry api.FileInfo) bool { return !entry.Dir })
		return joinFailures(err, inTurn(dirs, func(entry api.FileInfo) error { return unlessGone(changeTree(ctx, env, entry.Path, change)) }))
	})
}

// unlessGone forgives the absence of what was deleted since it was listed.
func unlessGone(err error) error {
	return joinFailures(slices.DeleteFunc((failures{}).with(err), func(err error) bool { return errors.Is(err, fault.NotFound) })...)
}

func stat(ctx context.Context, env *Env, p string) (api.FileInfo, error) {
	return api.FSStat.Call(ctx, env.Client, api.FSPath{Path: p})
}
