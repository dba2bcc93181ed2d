package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// FSTargets are the paths whose attributes a command sets.
type FSTargets struct {
	Paths     []filePath `arg:"" name:"path" sep:"none" help:"Files or directories."`
	Recursive bool       `short:"R" help:"Also all that is below them."`
}

func (t FSTargets) each(ctx context.Context, env *Env, set func(api.FileInfo) error) error {
	return changeMatches(ctx, env, t.Paths, func(p string) error {
		info, err := stat(ctx, env, p)
		if err == nil {
			err = set(info)
		}
		if err != nil || !t.Recursive || !info.Dir {
			return err
		}
		return changeTree(ctx, env, p, set)
	})
}

// FSChmod sets permissions.
type FSChmod struct {
	Mode modeChange `arg:"" help:"In octal, where 1000 is the sticky bit, or as in go-w or u=rw,a+rX."`
	FSTargets
}

// Help is shown by --help.
func (*FSChmod) Help() string { return "Example:\n    bigc fs chmod 700 /user/alice" }

// Run implements the command.
func (c *FSChmod) Run(ctx context.Context, env *Env) error {
	return c.each(ctx, env, func(info api.FileInfo) error {
		_, err := api.FSChmod.Call(ctx, env.Client, api.FSChmodRequest{Path: info.Path, Mode: c.Mode.apply(info)})
		return err
	})
}

// FSChown sets owners.
type FSChown struct {
	Owner string `arg:"" help:"USER, USER:GROUP or :GROUP."`
	FSTargets
}

// Help is shown by --help.
func (*FSChown) Help() string {
	return "Only a superuser may change the owner.\n\nExample:\n    bigc fs chown -R alice:analysts /data/sales"
}

// Run implements the command.
func (c *FSChown) Run(ctx context.Context, env *Env) error {
	owner, group, _ := strings.Cut(c.Owner, ":")
	if owner == "" && group == "" {
		return fault.Invalid.Errorf("name an owner or a group: USER, USER:GROUP or :GROUP")
	}
	return c.each(ctx, env, func(info api.FileInfo) error {
		_, err := api.FSChown.Call(ctx, env.Client, api.FSChownRequest{Path: info.Path, Owner: owner, Group: group})
		return err
	})
}

// FSSetrep sets replication.
type FSSetrep struct {
	Replication int        `arg:"" name:"replicas" help:"From 1 to 16."`
	Paths       []filePath `arg:"" name:"path" sep:"none" help:"Files, or directories for all the files below them."`
	Recursive   bool       `short:"R" hidden:"" help:"It always is."`
}

// Help is shown by --help.
func (*FSSetrep) Help() string {
	return "Replicas are added or removed in the background; bigc fs fsck shows how far that is.\n\nExample:\n    bigc fs setrep 2 /data/archive"
}

// Run implements the command.
func (c *FSSetrep) Run(ctx context.Context, env *Env) error {
	return FSTargets{c.Paths, true}.each(ctx, env, func(info api.FileInfo) (err error) {
		if !info.Dir && info.Replication != c.Replication {
			_, err = api.FSSetReplication.Call(ctx, env.Client, api.FSReplicationRequest{Path: info.Path, Replication: c.Replication})
		}
		return err
	})
}

// FSChecksum shows checksums.
type FSChecksum struct {
	Report
	Paths     []filePath `arg:"" name:"path" sep:"none" help:"The files."`
	Composite bool       `help:"The CRC32C of the contents, which does not depend on the block size."`
}

// Help is shown by --help.
func (*FSChecksum) Help() string {
	return "It is made from the stored checksums, and equals that of hdfs dfs -checksum.\n\nExample:\n    bigc fs checksum /data/logs/access.log"
}

// Run implements the command.
func (c *FSChecksum) Run(ctx context.Context, env *Env) error {
	sums, err := gatherMatches(ctx, env, c.Paths, func(p string) (api.FileChecksum, error) {
		return api.FSChecksum.Call(ctx, env.Client, api.FSChecksumRequest{Path: p, Composite: c.Composite})
	})
	return printAll(env, c.Report, sums, err, "", func(w io.Writer, s api.FileChecksum) {
		fmt.Fprintf(w, "%s\t%s\t%s\n", Text(s.Path), Text(s.Algorithm), Text(s.Sum))
	})
}

// FSXAttr groups the commands about extended attributes.
type FSXAttr struct {
	Ls  FSXAttrLs  `cmd:"" help:"List a path's attributes."`
	Get FSXAttrGet `cmd:"" help:"Write one value to stdout, as it is."`
	Set FSXAttrSet `cmd:"" help:"Set one."`
	Rm  FSXAttrRm  `cmd:"" help:"Remove one."`
}

// Help is shown by --help.
func (*FSXAttr) Help() string { return "Example:\n    bigc fs xattr set /data/sales user.source erp" }

// FSXAttrLs lists attributes.
type FSXAttrLs struct {
	Report
	Path filePath `arg:"" help:"A file or directory."`
}

// Help is shown by --help.
func (*FSXAttrLs) Help() string {
	return "JSON has the values in base64.\n\nExample:\n    bigc fs xattr ls /data/sales"
}

// Run implements the command.
func (c *FSXAttrLs) Run(ctx context.Context, env *Env) error {
	found, err := api.FSXAttrs.Call(ctx, env.Client, api.FSXAttrRequest{Path: string(c.Path)})
	return printAll(env, c.Report, found, err, "", func(w io.Writer, x api.XAttr) {
		fmt.Fprintf(w, "%s\t%s\n", Text(x.Name), Text(string(x.Value)))
	})
}

// FSXAttrName names one attribute of a path.
type FSXAttrName struct {
	Path filePath `arg:"" help:"A file or directory."`
	Name filePath `arg:"" help:"It starts with user. or, for superusers, trusted."`
}

func (n FSXAttrName) request(value []byte) api.FSXAttrRequest {
	return api.FSXAttrRequest{Path: string(n.Path), Name: string(n.Name), Value: value}
}

// FSXAttrGet prints an attribute.
type FSXAttrGet struct{ FSXAttrName }

// Help is shown by --help.
func (*FSXAttrGet) Help() string { return "Example:\n    bigc fs xattr get /data/sales user.source" }

// Run implements the command.
func (c *FSXAttrGet) Run(ctx context.Context, env *Env) error {
	found, err := api.FSXAttrs.Call(ctx, env.Client, c.request(nil))
	for _, x := range found {
		if terminalWidth(env.Stdout) > 0 {
			x.Value = []byte(Text(string(x.Value)) + "\n")
		}
		_, err = env.Stdout.Write(x.Value)
	}
	return err
}

// FSXAttrSet sets an attribute.
type FSXAttrSet struct {
	FSXAttrName
	Value verbatim `arg:"" help:"The value."`
}

// Help is shown by --help.
func (*FSXAttrSet) Help() string { return (*FSXAttr).Help(nil) }

// Run implements the command.
func (c *FSXAttrSet) Run(ctx context.Context, env *Env) error {
	_, err := api.FSSetXAttr.Call(ctx, env.Client, c.request([]byte(c.Value)))
	return err
}

// FSXAttrRm removes an attribute.
type FSXAttrRm struct{ FSXAttrName }

// Help is shown by --help.
func (*FSXAttrRm) Help() string { return "Example:\n    bigc fs xattr rm /data/sales user.source" }

// Run implements the command.
func (c *FSXAttrRm) Run(ctx context.Context, env *Env) error {
	_, err := api.FSRemoveXAttr.Call(ctx, env.Client, c.request(nil))
	return err
}
