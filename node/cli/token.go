package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"bigc/node/api"
)

// Token groups the commands about tokens. They are for superusers.
type Token struct {
	Create TokenCreate `cmd:"" help:"Make a token, and print it alone on stdout."`
	Ls     TokenLs     `cmd:"" help:"List the tokens that are valid."`
	Revoke TokenRevoke `cmd:"" help:"End a token."`
}

// TokenCreate makes a token.
type TokenCreate struct {
	Join bool           `xor:"kind" required:"" help:"A token that adds hosts. It is as good as root on every node."`
	User string         `xor:"kind" required:"" placeholder:"NAME" help:"A token that speaks for this user from any host."`
	TTL  *time.Duration `name:"ttl" help:"How long it is good for. Default: 24h to join, 2160h (90 days) for a user."`
}

// Help is shown by --help.
func (*TokenCreate) Help() string {
	return "Examples:\n    bigc token create --join\n    bigc token create --user alice --ttl 8h"
}

// Run implements the command.
func (c *TokenCreate) Run(ctx context.Context, env *Env) error {
	ttl := 24 * time.Hour
	if !c.Join {
		if c.User == "" {
			return fmt.Errorf("--user needs a name")
		}
		ttl *= 90
	}
	if c.TTL != nil {
		ttl = *c.TTL
	}
	token, err := api.TokenCreate.Call(ctx, env.Client, api.TokenRequest{User: c.User, TTL: ttl})
	if err != nil {
		return err
	}
	if c.Join {
		fmt.Fprintf(env.Stderr, "To add a host, run this on it as root. Put BIGC_RACK=NAME before the last word to name its rack.\n\n  %s\n\n",
			Text(token.Origin.JoinLine(token.Secret)))
	}
	_, err = fmt.Fprintln(env.Stdout, token.Secret)
	return err
}

// TokenLs lists tokens.
type TokenLs struct{ Report }

// Help is shown by --help.
func (*TokenLs) Help() string { return "Example:\n    bigc token ls" }

// Run implements the command.
func (c *TokenLs) Run(ctx context.Context, env *Env) error {
	tokens, err := api.TokenList.Call(ctx, env.Client, api.None{})
	if err != nil {
		return err
	}
	return c.Print(env, tokens, func(w io.Writer) {
		fmt.Fprintln(w, "ID\tKIND\tUSER\tCREATED\tEXPIRES")
		for _, t := range tokens {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", t.ID, t.Kind, cmp.Or(Text(t.User), "-"),
				t.Created.Local().Format(time.DateTime), t.Expires.Local().Format(time.DateTime))
		}
	})
}

// TokenRevoke ends a token.
type TokenRevoke struct {
	ID string `arg:"" help:"From token ls."`
}

// Help is shown by --help.
func (*TokenRevoke) Help() string {
	return "Nodes that joined with the token stay members.\n\nExample:\n    bigc token revoke 3f9a0c51d2e7"
}

// Run implements the command.
func (c *TokenRevoke) Run(ctx context.Context, env *Env) error {
	_, err := api.TokenRevoke.Call(ctx, env.Client, c.ID)
	return err
}
