package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// ZKUser groups the commands on SASL users.
type ZKUser struct {
	Add ZKUserAdd `cmd:"" help:"Add a user, or change its password."`
	Ls  ZKUserLs  `cmd:"" help:"List the users."`
	Rm  ZKUserRm  `cmd:"" help:"Remove a user. Connections that have logged in stay."`
}

// ZKUserAdd sets a user's password.
type ZKUserAdd struct {
	Name string `arg:"" help:"The name that sasl entries of an ACL give."`
}

// Help is shown by --help.
func (*ZKUserAdd) Help() string {
	return "The password is asked for, or read from stdin.\n\nExample:\n    bigc zk user add kafka < kafka.password"
}

// Run implements the command.
func (c *ZKUserAdd) Run(ctx context.Context, env *Env) error {
	const most = 1024
	dieOnInterrupt()
	var text []byte
	var err error
	if in, ok := env.Stdin.(*os.File); ok && term.IsTerminal(int(in.Fd())) {
		text, err = askPassword(in, env.Stderr)
	} else {
		text, err = io.ReadAll(io.LimitReader(asText(env.Stdin), most+1))
	}
	if err != nil {
		return fmt.Errorf("read the password: %w", err)
	}
	password := strings.Trim(string(text), "\r\n")
	if len(text) > most || strings.ContainsAny(password, "\r\n\x00") || !utf8.ValidString(password) {
		return fault.Invalid.Errorf("give the password as one line of UTF-8, of at most %d bytes", most)
	}
	_, err = api.ZKUserAdd.Call(ctx, env.Client, api.ZKUser{Name: c.Name, Password: password})
	return err
}

// askPassword reads in raw mode, so that Ctrl-C too leaves the terminal as it was.
func askPassword(in *os.File, out io.Writer) ([]byte, error) {
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, err
	}
	defer term.Restore(int(in.Fd()), before) //nolint:errcheck // nothing more could be done
	password, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, out}, "").ReadPassword("Password: ")
	return []byte(password), err
}

// ZKUserLs lists users.
type ZKUserLs struct{ Report }

// Help is shown by --help.
func (*ZKUserLs) Help() string { return "Example:\n    bigc zk user ls" }

// Run implements the command.
func (c *ZKUserLs) Run(ctx context.Context, env *Env) error {
	names, err := api.ZKUserList.Call(ctx, env.Client, api.None{})
	if err != nil {
		return err
	}
	return c.printNames(env, names)
}

// ZKUserRm removes a user.
type ZKUserRm struct {
	Name string `arg:"" help:"The user."`
}

// Help is shown by --help.
func (*ZKUserRm) Help() string { return "Example:\n    bigc zk user rm kafka" }

// Run implements the command.
func (c *ZKUserRm) Run(ctx context.Context, env *Env) error {
	_, err := api.ZKUserRemove.Call(ctx, env.Client, api.ZKUser{Name: c.Name})
	return err
}
