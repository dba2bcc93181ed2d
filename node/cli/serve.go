package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/node"
	"bigc/node/api"
)

// Serve runs a node.
type Serve struct {
	Dir        string        `env:"BIGC_DIR" required:"" type:"path" placeholder:"DIR" help:"Where the node keeps its data."`
	Disk       []string      `env:"BIGC_DISK" placeholder:"DIR" help:"Keep blocks in this directory. Repeat it for each disk. Default: blocks under --dir."`
	Join       string        `env:"BIGC_JOIN" placeholder:"HOST" help:"Join the cluster of this member."`
	Token      string        `env:"BIGC_TOKEN" placeholder:"TOKEN" help:"A join token. The variable keeps it out of the process list."`
	Resume     bool          `env:"BIGC_RESUME" help:"Refuse an empty directory instead of founding a cluster in it."`
	Prepare    bool          `env:"BIGC_PREPARE" help:"Only found or join, print the address for commands on this host, and exit."`
	Bind       netip.Addr    `env:"BIGC_BIND" placeholder:"IP" help:"Listen on this address, not on all."`
	Advertise  netip.Addr    `env:"BIGC_ADVERTISE" placeholder:"IP" help:"The address that others reach this node by. Default: --bind, or the host's private address."`
	Rack       string        `env:"BIGC_RACK" placeholder:"NAME" help:"The rack or zone that this host shares its fate with."`
	Gateway    bool          `env:"BIGC_GATEWAY" help:"Be only a front door: store nothing, run nothing, never vote."`
	Trust      networks      `env:"BIGC_TRUST" placeholder:"CIDR" help:"Believe hosts in these networks about their user's name."`
	Proxy      []string      `env:"BIGC_PROXY" placeholder:"ACCOUNT=USER" help:"Let a service account act for a user."`
	LostAfter  time.Duration `env:"BIGC_LOST_AFTER" default:"1m" help:"How long a node may be down before its blocks, tasks and vote go to others."`
	ScrubEvery time.Duration `env:"BIGC_SCRUB_EVERY" default:"336h" help:"How often every replica is read through, to find damage."`
	nodeFlags

	SharedAccount bool `env:"BIGC_SHARED_ACCOUNT" help:"If the node is not root, run every user's tasks as the node's own user. Every submitter then acts as that user, a superuser of the cluster. Names that are only claimed under --trust are still refused."`
}

// nodeFlags are shared with dev.
type nodeFlags struct {
	CPUs  float64 `env:"BIGC_CPUS" name:"cpus" placeholder:"N" help:"CPUs to offer to tasks. Default: all."`
	Mem   Size    `env:"BIGC_MEM" placeholder:"SIZE" help:"Memory to offer to tasks. Default: most of the host's."`
	Debug bool    `env:"BIGC_DEBUG" help:"Log what Raft and gossip do."`
}

// networks is the value of --trust.
type networks []string

func (n networks) parse() (all []netip.Prefix, _ error) {
	for _, text := range n {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, fault.Invalid.Errorf("--trust %q: write a network as 10.0.0.0/24, and one host as 10.0.0.7/32", text)
		}
		all = append(all, network)
	}
	return all, nil
}

// Help is shown by --help.
func (*Serve) Help() string {
	return `Without --join, an empty directory founds a cluster and a used one resumes. The
directory remembers --disk, --bind, --advertise, --port-offset, --rack and
--gateway.

Examples:
    bigc serve --dir /var/lib/bigc --rack a
    BIGC_TOKEN=bigc-join-... bigc serve --dir /var/lib/bigc --rack b --join 10.0.0.1`
}

// Run runs the node until it is told to stop.
func (c *Serve) Run(ctx context.Context, globals Globals) error {
	trusted, err := c.Trust.parse()
	if err != nil {
		return err
	}
	policy := trust.Policy{Trusted: trusted, Proxies: map[string][]string{}}
	for _, pair := range c.Proxy {
		account, user, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if trust.CheckName(account) != nil || trust.CheckName(user) != nil {
			return fault.Invalid.Errorf("--proxy %q: write one account and one user, such as hue=alice, and repeat it for more", pair)
		}
		policy.Proxies[account] = append(policy.Proxies[account], user)
	}
	if c.LostAfter < time.Second || c.ScrubEvery < time.Second {
		return fault.Invalid.Errorf("--lost-after and --scrub-every must be at least 1s")
	}
	if slices.Contains(c.Disk, "") || c.Gateway && len(c.Disk) > 0 {
		return fault.Invalid.Errorf("--disk needs a directory, and a node that is not a --gateway")
	}
	cfg := node.Config{
		Dir: c.Dir, Disks: c.Disk, ScrubEvery: c.ScrubEvery,
		Join: c.Join, Token: c.Token, Resume: c.Resume, Policy: policy, LostAfter: c.LostAfter, SharedAccount: c.SharedAccount,
		Bind: c.Bind, Advertise: c.Advertise, PortOffset: globals.PortOffset, Rack: c.Rack, Gateway: c.Gateway,
	}
	if c.Prepare {
		cfg.Prepared = printLocalAddr
	}
	return c.run(ctx, slog.LevelInfo, cfg)
}

func printLocalAddr(self peer.Node) {
	if !self.IP.IsLoopback() {
		self.IP = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	fmt.Println(self.Addr(api.Port))
}

func (f nodeFlags) run(ctx context.Context, level slog.Level, cfg node.Config) error {
	if runtime.GOOS != "linux" {
		return fault.Unsupported.Errorf("nodes run on Linux: here bigc is a client, so set BIGC_ADDR and BIGC_TOKEN")
	}
	if !(f.CPUs >= 0 && f.CPUs < 1e6) {
		return fault.Invalid.Errorf("--cpus must be a positive number")
	}
	if f.Debug {
		level = slog.LevelDebug
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	if err := os.Unsetenv("BIGC_TOKEN"); err != nil { // no child of the node may see it
		return fmt.Errorf("clear BIGC_TOKEN: %w", err)
	}
	cfg.CPUs, cfg.Memory = f.CPUs, int64(f.Mem)
	err := node.Run(ctx, cfg)
	if errors.Is(err, coordinator.ErrRemoved) {
		fmt.Fprintln(os.Stderr, "bigc:", err)
		return exitRemoved
	}
	return err
}

// exitRemoved tells a service manager that starting the node again is of no use.
const exitRemoved ExitStatus = 3
