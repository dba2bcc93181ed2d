package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
	"bigc/node/api"
)

// ZK groups the commands on the znode tree.
type ZK struct {
	Ls     ZKLs     `cmd:"" help:"List a znode's children."`
	Get    ZKGet    `cmd:"" help:"Print a znode's data."`
	Set    ZKSet    `cmd:"" help:"Replace a znode's data."`
	Create ZKCreate `cmd:"" help:"Make a znode, and print its path."`
	Rm     ZKRm     `cmd:"" help:"Delete a znode."`
	Stat   ZKStat   `cmd:"" help:"Show a znode's versions, times and size."`
	Watch  ZKWatch  `cmd:"" help:"Print changes as they happen."`
	GetACL ZKGetACL `cmd:"" name:"getacl" help:"Print a znode's ACL."`
	SetACL ZKSetACL `cmd:"" name:"setacl" help:"Replace a znode's ACL."`
	Lock   ZKLock   `cmd:"" help:"Run a command while holding a lock."`
	Elect  ZKElect  `cmd:"" help:"Run a command whenever this process is the leader."`
	Holder ZKHolder `cmd:"" help:"Say who holds a lock, or leads an election."`
	Export ZKExport `cmd:"" help:"Write a subtree to stdout."`
	Import ZKImport `cmd:"" help:"Add znodes from an export, or from a running ZooKeeper."`
	User   ZKUser   `cmd:"" help:"Manage the users that clients log in as with SASL."`
	Guard  ZKGuard  `cmd:"" hidden:""`
}

// Help is shown by --help.
func (*ZK) Help() string {
	return "For znodes with digest ACLs, set BIGC_ZK_AUTH to user:password, one to a line."
}

// Validate is called by the parser. All that precedes the colon goes into ACLs in clear, so
// a password on its own must not get that far. The error does not repeat it.
func (*ZK) Validate() error {
	for i, credentials := range zkCredentials() {
		if !strings.Contains(credentials, ":") || !utf8.ValidString(credentials) {
			return fault.Invalid.Errorf("entry %d of BIGC_ZK_AUTH is not user:password in UTF-8: correct it, or unset the variable", i+1)
		}
	}
	return nil
}

// zkCredentials passes over blank lines, and the byte order mark of a file that the lines came from.
func zkCredentials() (all []string) {
	for line := range strings.FieldsFuncSeq(os.Getenv("BIGC_ZK_AUTH"), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimPrefix(line, "\ufeff"); strings.TrimSpace(line) != "" {
			all = append(all, line)
		}
	}
	return all
}

func zkTarget(path string) api.ZKTarget { return api.ZKTarget{Path: path, Auth: zkCredentials()} }

// ZKStat prints a stat.
type ZKStat struct {
	Report
	Path string `arg:"" help:"The znode."`
}

// Help is shown by --help.
func (*ZKStat) Help() string { return "Example:\n    bigc zk stat /app/config" }

// Run implements the command.
func (c *ZKStat) Run(ctx context.Context, env *Env) error {
	page, err := api.ZKWalk.Call(ctx, env.Client, api.ZKWalkRequest{ZKTarget: zkTarget(c.Path), Whole: true, Alone: true})
	if err != nil {
		return err
	}
	z := page.Znodes[0]
	z.Data = nil
	s, kind := z.Stat, "persistent"
	switch {
	case s.EphemeralOwner != 0:
		kind = fmt.Sprintf("ephemeral, of session %#x", s.EphemeralOwner)
	case z.Container:
		kind = "container"
	case z.TTLMillis != 0:
		kind = fmt.Sprint("TTL of ", time.Duration(z.TTLMillis)*time.Millisecond)
	}
	return c.Print(env, z, func(w io.Writer) {
		fmt.Fprintf(w, "type\t%s\nbytes\t%d\nchildren\t%d\nnext sequence\t%d\n", kind, s.DataLength, s.NumChildren, z.Sequence)
		fmt.Fprintf(w, "created\t%s\nmodified\t%s\n", s.Ctime.Local().Format(time.RFC3339), s.Mtime.Local().Format(time.RFC3339))
		fmt.Fprintf(w, "version\t%d\ncversion\t%d\naversion\t%d\n", s.Version, s.Cversion, s.Aversion)
		fmt.Fprintf(w, "czxid\t%#x\nmzxid\t%#x\npzxid\t%#x\n", s.Czxid, s.Mzxid, s.Pzxid)
	})
}

// ZKGet prints data.
type ZKGet struct {
	Report
	Path string `arg:"" help:"The znode."`
}

// Help is shown by --help.
func (*ZKGet) Help() string {
	return "A file or a pipe gets the exact bytes; a terminal gets them escaped. --json gives base64, and the stat.\n\n" +
		"Example:\n    bigc zk get /app/config > config.bin"
}

// Run implements the command.
func (c *ZKGet) Run(ctx context.Context, env *Env) error {
	node, err := api.ZKGet.Call(ctx, env.Client, zkTarget(c.Path))
	if err != nil {
		return err
	}
	if out, ok := env.Stdout.(*os.File); !c.JSON && (!ok || !term.IsTerminal(int(out.Fd()))) {
		_, err = env.Stdout.Write(node.Data)
		return err
	}
	return c.Print(env, node, func(w io.Writer) {
		for line := range strings.Lines(string(node.Data)) {
			fmt.Fprintln(w, Text(strings.TrimSuffix(line, "\n")))
		}
	})
}

// ZKSet replaces data.
type ZKSet struct {
	Report
	Path      string    `arg:"" help:"The znode."`
	Data      znodeData `arg:"" help:"The new data, or - to read it from stdin."`
	IfVersion *int32    `placeholder:"N" help:"Fail unless the znode is at this version."`
}

// Help is shown by --help.
func (*ZKSet) Help() string {
	return "Examples:\n    bigc zk set /app/config 'retries=3'\n    bigc zk set --if-version 4 /app/config - < config.bin"
}

// Run implements the command.
func (c *ZKSet) Run(ctx context.Context, env *Env) error {
	data, err := c.Data.read(env)
	if err != nil {
		return err
	}
	written, err := api.ZKSet.Call(ctx, env.Client, api.ZKSetRequest{ZKTarget: zkTarget(c.Path), Data: data, Version: c.IfVersion})
	if err != nil {
		return err
	}
	return c.Print(env, written, func(io.Writer) {})
}

// ZKCreate makes a znode.
type ZKCreate struct {
	Report
	Path       string         `arg:"" help:"The new znode."`
	Data       znodeData      `arg:"" optional:"" help:"Its data, or - to read it from stdin."`
	Parents    bool           `short:"p" help:"Make missing parents too."`
	Sequential bool           `short:"s" help:"End the name with the parent's next sequence number."`
	Container  bool           `short:"c" help:"Have it deleted when its last child is."`
	TTL        *time.Duration `placeholder:"DURATION" help:"Have it deleted once it has no children, and has not changed for this long."`
	ACL        *string        `placeholder:"ACL" help:"Its ACL, as for setacl. Default: world:anyone:cdrwa."`
}

// Help is shown by --help.
func (*ZKCreate) Help() string {
	return "Examples:\n    bigc zk create -p /app/config 'retries=3'\n    bigc zk create -s /app/job- - < job.json"
}

// Run implements the command.
func (c *ZKCreate) Run(ctx context.Context, env *Env) error {
	data, err := c.Data.read(env)
	if err != nil {
		return err
	}
	req := api.ZKCreateRequest{ZKTarget: zkTarget(c.Path), Data: data, Parents: c.Parents, Sequential: c.Sequential, Container: c.Container}
	if c.ACL != nil {
		if req.ACL, err = parseACL(*c.ACL); err != nil {
			return err
		}
	}
	if c.TTL != nil {
		req.TTLMillis = new(c.TTL.Milliseconds())
	}
	written, err := api.ZKCreate.Call(ctx, env.Client, req)
	if err != nil {
		return err
	}
	return c.Print(env, written, func(w io.Writer) { fmt.Fprintln(w, Text(written.Path)) })
}

// ZKRm deletes.
type ZKRm struct {
	Path      string `arg:"" help:"The znode."`
	Recursive bool   `short:"r" help:"Delete all that is under it too."`
	IfVersion *int32 `placeholder:"N" help:"Fail unless the znode is at this version."`
}

// Help is shown by --help.
func (*ZKRm) Help() string { return "Example:\n    bigc zk rm -r /app" }

// Run implements the command.
func (c *ZKRm) Run(ctx context.Context, env *Env) error {
	_, err := api.ZKDelete.Call(ctx, env.Client, api.ZKDeleteRequest{ZKTarget: zkTarget(c.Path), Recursive: c.Recursive, Version: c.IfVersion})
	return err
}

// znodeData is an argument that gives a znode's data.
type znodeData string

// Decode takes the argument as it is. Kong's own decoder replaces bytes that are not UTF-8.
func (d *znodeData) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("data")
	*d = znodeData(token.String())
	return err
}

// read stops one byte past what a znode can hold, which is enough to be refused.
func (d znodeData) read(env *Env) ([]byte, error) {
	if d != "-" {
		return []byte(d), nil
	}
	dieOnInterrupt()
	data, err := io.ReadAll(io.LimitReader(env.Stdin, znode.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the data from stdin: %w", err)
	}
	return data, nil
}
