package cli

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/bmatcuk/doublestar/v4"

	"bigc/consensus/fault"
	"bigc/node/api"
)

func isPattern(s string) bool { return strings.ContainsAny(s, `*?[{\`) }

// wantsLiteral finds FS.Literal, which a command's Run has no other way to.
func wantsLiteral(parsed *kong.Context) bool {
	return slices.ContainsFunc(parsed.Flags(), func(f *kong.Flag) bool { return f.Name == "literal" && f.Target.Bool() })
}

// expand replaces each pattern by the paths that it matches. Its failures are those of
// patterns that match nothing, and of directories that could not be searched.
func expand[T ~string](ctx context.Context, env *Env, patterns []T) (paths []string, _ error) {
	err := inTurn(patterns, func(pattern T) error {
		matches, err := glob(ctx, env, string(pattern))
		paths = append(paths, matches...)
		return err
	})
	if hopeless(err) {
		return nil, err
	}
	return paths, err
}

// eachMatch calls do for one path after another.
func eachMatch[T ~string](ctx context.Context, env *Env, patterns []T, do func(path string) error) error {
	paths, err := expand(ctx, env, patterns)
	return joinFailures(err, inTurn(paths, do))
}

// changeMatches takes the patterns in turn, and all that one matches at once: those
// lie at one depth, so none is within another. As in a shell, all are expanded first,
// or a name that has just been removed would be taken for a pattern.
func changeMatches(ctx context.Context, env *Env, patterns []filePath, change func(path string) error) error {
	var matches [][]string
	unmatched := inTurn(patterns, func(pattern filePath) error {
		paths, err := glob(ctx, env, string(pattern))
		matches = append(matches, paths)
		return err
	})
	if hopeless(unmatched) {
		return unmatched
	}
	return joinFailures(unmatched, inTurn(matches, func(paths []string) error {
		return atOnce(callsAtOnce, paths, func(_ int, p string) error { return change(p) })
	}))
}

// gatherMatches asks about every match.
func gatherMatches[T any](ctx context.Context, env *Env, patterns []filePath, ask func(path string) (T, error)) ([]T, error) {
	paths, unmatched := expand(ctx, env, patterns)
	answers, err := gather(paths, ask)
	return answers, joinFailures(unmatched, err)
}

func glob(ctx context.Context, env *Env, pattern string) ([]string, error) {
	if env.literal || !isPattern(pattern) {
		return []string{pattern}, nil
	}
	found := []string{"."}
	if path.IsAbs(pattern) {
		found[0] = "/"
	}
	var trouble failures
	names := strings.Split(strings.TrimPrefix(path.Clean(pattern), "/"), "/")
	for i, name := range names {
		needDir := i < len(names)-1 || strings.HasSuffix(pattern, "/")
		matches := make([][]string, len(found))
		err := atOnce(callsAtOnce, found, func(i int, dir string) (err error) {
			matches[i], err = matchIn(ctx, env, dir, name, needDir)
			return unlessGone(err)
		})
		if trouble, found = trouble.with(err), nil; hopeless(err) {
			return nil, err
		}
		for _, m := range matches {
			found = append(found, m...)
		}
	}
	if len(found) == 0 && len(trouble) == 0 {
		return nil, fault.NotFound.Errorf("%s: nothing matches", pattern)
	}
	return found, joinFailures(trouble)
}

// matchIn returns the entries of dir that name stands for. If there is one of exactly
// that name it is the only one, so that every file can be named as it is listed.
func matchIn(ctx context.Context, env *Env, dir, name string, needDir bool) (matches []string, _ error) {
	literal, err := stat(ctx, env, path.Join(dir, name))
	switch {
	case err == nil && (literal.Dir || !needDir):
		return []string{literal.Path}, nil
	case err == nil:
		return nil, nil
	case !isPattern(name) || hopeless(err) || errors.Is(err, fault.Denied):
		return nil, err
	case !doublestar.ValidatePattern(name):
		return nil, nil // as in a shell, it can only be a name
	}
	err = eachPage(ctx, env, api.FSListRequest{Path: dir}, func(entries []api.FileInfo) error {
		for _, entry := range entries {
			if (entry.Dir || !needDir) && matchName(name, path.Base(entry.Path)) {
				matches = append(matches, entry.Path)
			}
		}
		return nil
	})
	return matches, err
}

// matchName wants a leading dot spelt out, as a shell does. That keeps * off the trash.
func matchName(pattern, name string) bool {
	return (!strings.HasPrefix(name, ".") || strings.HasPrefix(pattern, ".")) && doublestar.MatchUnvalidated(pattern, name)
}
