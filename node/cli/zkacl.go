package cli

import (
	"context"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"unicode"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// ZKGetACL prints an ACL.
type ZKGetACL struct {
	Report
	Path string `arg:"" help:"The znode."`
}

// Help is shown by --help.
func (*ZKGetACL) Help() string { return "Example:\n    bigc zk getacl /app/config" }

// Run implements the command.
func (c *ZKGetACL) Run(ctx context.Context, env *Env) error {
	acl, err := api.ZKGetACL.Call(ctx, env.Client, zkTarget(c.Path))
	if err != nil {
		return err
	}
	return c.Print(env, acl, func(w io.Writer) {
		for _, grant := range acl.ACL {
			fmt.Fprintln(w, Text(grant.String()))
		}
	})
}

// ZKSetACL replaces an ACL.
type ZKSetACL struct {
	Report
	Path      string   `arg:"" help:"The znode."`
	ACL       []string `arg:"" help:"Entries of the form scheme:id:perms, with spaces or commas between them."`
	IfVersion *int32   `placeholder:"N" help:"Fail unless the znode's aversion is N."`
}

// Help is shown by --help.
func (*ZKSetACL) Help() string {
	return `The letters of perms are c and d to create and delete children, r to read, w to write,
and a to set the ACL. The entry auth::PERMS stands for the users in BIGC_ZK_AUTH.

Examples:
    bigc zk setacl /app/config auth::cdrwa world:anyone:r
    bigc zk setacl /app/config ip:10.0.0.0/8:r,sasl:kafka:cdrwa`
}

// Run implements the command.
func (c *ZKSetACL) Run(ctx context.Context, env *Env) error {
	acl, err := parseACL(c.ACL...)
	if err != nil {
		return err
	}
	written, err := api.ZKSetACL.Call(ctx, env.Client, api.ZKSetACLRequest{ZKTarget: zkTarget(c.Path), ACL: acl, Version: c.IfVersion})
	if err != nil {
		return err
	}
	return c.Print(env, written, func(io.Writer) {})
}

// parseACL reads what a user typed. The tree would take a password for a hash, and keep it in clear.
func parseACL(args ...string) (acl api.ZKGrants, _ error) {
	// An id may hold colons, so two entries that were left joined would pass for one.
	entries := strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(entries) == 0 {
		return nil, fault.Invalid.Errorf("the ACL is empty: give at least one entry, such as world:anyone:r")
	}
	for _, entry := range entries {
		var g api.ZKGrant
		if err := g.UnmarshalText([]byte(entry)); err != nil {
			return nil, err
		}
		if g.Scheme == "auth" && g.ID != "" {
			return nil, fault.Invalid.Errorf("an auth entry names no one: put user:password in BIGC_ZK_AUTH, and write auth::PERMS")
		}
		if g.Scheme == "sasl" && strings.ContainsAny(g.ID, ";|") && strings.Contains(g.ID, ":") {
			return nil, fault.Invalid.Errorf("put commas or spaces between the entries of an ACL")
		}
		_, hash, _ := strings.Cut(g.ID, ":")
		if sum, err := base64.StdEncoding.DecodeString(hash); g.Scheme == "digest" && (err != nil || len(sum) != sha1.Size) {
			return nil, fault.Invalid.Errorf("a digest entry takes user:hash, not a password: put user:password in BIGC_ZK_AUTH, and write auth::PERMS")
		}
		acl = append(acl, g)
	}
	return acl, nil
}
