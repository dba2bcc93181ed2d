package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"bigc/consensus/fault"
	"bigc/node"
	"bigc/node/api"
)

// Backup saves the cluster's state.
type Backup struct {
	File  string `arg:"" type:"path" help:"Where to write it."`
	Force bool   `short:"f" help:"Replace the file if it exists."`
}

// Help is shown by --help.
func (*Backup) Help() string {
	return `A backup holds znodes, the names and places of files, jobs, tokens and the cluster's
keys. It does not hold the contents of files. The cluster goes on serving meanwhile.

Example:
    bigc backup /mnt/safe/bigc-monday.zip`
}

// Run implements the command.
func (c *Backup) Run(ctx context.Context, env *Env) error {
	if c.File == "-" {
		return fault.Invalid.Errorf("a backup is checked once it is written, so it cannot go to stdout: name a file")
	}
	if info, err := os.Lstat(c.File); err == nil && !info.Mode().IsRegular() {
		return fault.Invalid.Errorf("%s is not a plain file: name one to write the backup to", c.File)
	} else if err == nil && !c.Force {
		return fault.Exists.Errorf("%s exists: choose another name, or replace it with -f", c.File)
	}
	f, err := renameio.NewPendingFile(c.File, renameio.WithTempDir(filepath.Dir(c.File)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", c.File, err)
	}
	defer f.Cleanup() //nolint:errcheck // nothing is left to remove after success
	resp, err := env.Client.Stream(ctx, http.MethodGet, api.BackupPath, nil, nil, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	size, err := io.Copy(f, resp.Body)
	if err != nil {
		return fmt.Errorf("the backup broke off, and %s was not written (%w): try again", c.File, err)
	}
	backup, err := node.OpenBackup(f.Name())
	if err != nil {
		return err
	}
	backup.Close()
	if err := f.CloseAtomicallyReplace(); err != nil {
		return err
	}
	fmt.Fprintf(env.Stderr, "Wrote %s (%s). It holds the metadata and keys of cluster %s, and NOT the contents of files.\n"+
		"Guard it as you would a root password.\n", Text(c.File), Size(size), backup.Cluster)
	return nil
}

// Restore brings a cluster back.
type Restore struct {
	File      string     `arg:"" optional:"" type:"path" help:"A backup. Without it, this node's own copy of the state is used."`
	Dir       string     `env:"BIGC_DIR" required:"" type:"path" placeholder:"DIR" help:"A stopped node's data directory. With a backup it may be empty."`
	Bind      netip.Addr `env:"BIGC_BIND" placeholder:"IP" help:"As for serve."`
	Advertise netip.Addr `env:"BIGC_ADVERTISE" placeholder:"IP" help:"As for serve."`
	Rack      string     `env:"BIGC_RACK" placeholder:"NAME" help:"As for serve."`
}

// Help is shown by --help.
func (*Restore) Help() string {
	return `Use it when the quorum is lost for good, on one node only, while that node is stopped.
The node becomes the only voter. Start it, then the others: they drop their old state
for this one, and keep their blocks. It is refused while the cluster has a quorum.

Examples:
    bigc restore --dir /var/lib/bigc
    bigc restore --dir /var/lib/bigc /mnt/safe/bigc-monday.zip`
}

// Run implements the command.
func (c *Restore) Run(ctx context.Context, globals Globals) (err error) {
	var backup *node.Backup
	source := "its own copy of the state"
	if c.File != "" {
		if backup, err = node.OpenBackup(c.File); err != nil {
			return err
		}
		defer backup.Close()
		source = "the backup of " + Text(backup.Taken)
	}
	self, err := node.Restore(ctx, c.Dir, node.Place{Bind: c.Bind, Advertise: c.Advertise, PortOffset: globals.PortOffset, Rack: c.Rack}, backup)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Restored %s from %s. It is now the only voter.\n"+
		"Start this node first, then the others. Then run `bigc fs fsck /`, and `bigc node remove` for each node that is gone.\n", self.Node.IP, source)
	return nil
}

// FSPurge deletes what a restore left without a file.
type FSPurge struct {
	Yes bool `help:"Delete them. Without it they are only counted."`
}

// Help is shown by --help.
func (*FSPurge) Help() string {
	return `After a restore, the blocks of files that are newer than the backup stay on disk, in
case a later backup turns up. This frees their space.

Example:
    bigc fs purge --yes`
}

// Run implements the command.
func (c *FSPurge) Run(ctx context.Context, env *Env) error {
	count, err := api.FSPurge.Call(ctx, env.Client, c.Yes)
	switch {
	case err != nil:
	case c.Yes:
		_, err = fmt.Fprintf(env.Stdout, "%d replicas are being deleted.\n", count)
	default:
		_, err = fmt.Fprintf(env.Stdout, "%d replicas from before a restore belong to no file. --yes deletes them.\n", count)
	}
	return err
}
