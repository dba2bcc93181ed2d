// Package cli is the commands. Each is a kong struct with a Run method, and talks to
// a node only through the API. Results go to stdout, and progress to stderr.
package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"bigc/node/api"
)

// Globals are the flags that every command takes.
type Globals struct {
	Addr       string `env:"BIGC_ADDR" default:"127.0.0.1" placeholder:"HOST" help:"Any node of the cluster."`
	PortOffset int    `env:"BIGC_PORT_OFFSET" placeholder:"N" help:"Add N to every port."`
	As         string `env:"BIGC_AS" placeholder:"USER" help:"Act as another user. For superusers and listed service accounts."`
}

// Env is what a command runs in.
type Env struct {
	Globals
	Client         *api.Client
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	literal bool // paths are not patterns
}

// Execute runs the command that was parsed, and returns the exit status. Its context
// ends at the first interrupt; a second one ends the process.
func Execute(parsed *kong.Context, globals Globals) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	parsed.BindTo(ctx, (*context.Context)(nil))
	parsed.Bind(globals)
	// Only a command that asks for an Env needs the client's settings to be right.
	err := errors.Join(
		parsed.BindSingletonProvider(func() (*Env, error) { return newEnv(globals, wantsLiteral(parsed)) }),
		parsed.BindToProvider(func(env *Env) *api.Client { return env.Client }),
	)
	if err == nil {
		err = parsed.Run()
	}
	if status, ok := errors.AsType[ExitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return 128 + int(syscall.SIGINT)
	}
	for _, err := range separate(err) {
		fmt.Fprintln(os.Stderr, "bigc:", Text(strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	return 1
}

// untilHangUp lets a command clean up when its terminal closes.
func untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return ctx, func() {}
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

func newEnv(g Globals, literal bool) (*Env, error) {
	login := os.Getenv("USER")
	if u, err := user.Current(); err == nil {
		login = u.Username
	}
	client, err := api.NewClient(api.Options{
		Addr: cmp.Or(g.Addr, "127.0.0.1"), PortOffset: g.PortOffset, Token: os.Getenv("BIGC_TOKEN"), User: g.As, Login: login,
	})
	return &Env{Globals: g, Client: client, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, literal: literal}, err
}

// ExitStatus ends a command with this status and no message.
type ExitStatus int

func (s ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// Report gives a command the --json flag.
type Report struct {
	JSON bool `help:"Print JSON."`
}

// Print writes v as JSON if that was asked for. Otherwise text writes for people,
// with tabs between the columns that are to be lined up.
func (r Report) Print(env *Env, v any, text func(w io.Writer)) error {
	if r.JSON {
		out := json.NewEncoder(inertJSON{env.Stdout})
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		return out.Encode(v)
	}
	out := bufio.NewWriter(env.Stdout) // a tabwriter writes each cell by itself
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	text(w)
	return cmp.Or(w.Flush(), out.Flush())
}

// inertJSON escapes the control characters that JSON allows and a terminal acts on.
// Each write must hold whole characters.
type inertJSON struct{ io.Writer }

func (w inertJSON) Write(text []byte) (int, error) {
	var out []byte
	for rest := text; len(rest) > 0; {
		at := bytes.IndexFunc(rest, func(r rune) bool { return r > '~' && unicode.IsControl(r) })
		if at < 0 {
			out = append(out, rest...)
			break
		}
		r, size := utf8.DecodeRune(rest[at:])
		out, rest = fmt.Appendf(append(out, rest[:at]...), `\u%04x`, r), rest[at+size:]
	}
	_, err := w.Writer.Write(out)
	return len(text), err
}

// Text escapes whatever in s a terminal would act on instead of showing.
func Text(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if (r == utf8.RuneError && size == 1) || !unicode.IsGraphic(r) {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Size is a number of bytes, written as 512K, 1M or 2.5GiB. K is 1024 however it is spelt.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	spelt := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(string(text))), "b"), "i")
	if strings.ContainsAny(spelt, "kmgtp") {
		spelt += "i"
	}
	n, err := humanize.ParseBytes(spelt)
	// "1,5G" would be read as fifteen.
	if err != nil || n >= 1<<62 || strings.Contains(spelt, ",") {
		return fmt.Errorf("%q is not a size: write one like 512K, 64M or 1.5G", text)
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }
