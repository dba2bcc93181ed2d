package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/znode"
	"bigc/node/api"
)

// ZKImport adds znodes from elsewhere.
type ZKImport struct {
	File         verbatim `arg:"" optional:"" help:"An export, or - to read it from stdin."`
	From         []string `placeholder:"HOST:PORT" help:"Copy from this running ZooKeeper instead."`
	Path         string   `placeholder:"ZNODE" help:"Take only this subtree."`
	AllowChanges bool     `help:"With --from, go on although the source is being written to."`
	DryRun       bool     `short:"n" help:"Read and check everything, and write nothing."`
}

// Help is shown by --help.
func (*ZKImport) Help() string {
	return `Keeps data, ACLs, versions, times and sequence counters, and raises this cluster's zxid above
the source's. It checks everything before it writes, and replaces no znode. For superusers.
With --from, the credentials in BIGC_ZK_AUTH go to the source.

Examples:
    bigc zk import app.jsonl
    bigc zk import --from zk1:2181,zk2:2181 --path /kafka`
}

// Run implements the command.
func (c *ZKImport) Run(ctx context.Context, env *Env) error {
	if (c.File == "") == (c.From == nil) {
		return fault.Invalid.Errorf("name one source: an export file, - for stdin, or --from HOST:PORT")
	}
	if c.Path != "" {
		if err := znode.CheckPath(c.Path); err != nil {
			return err
		}
	}
	// This finds out whether the caller may import, before the source is troubled.
	if _, err := api.ZKImport.Call(ctx, env.Client, api.ZKImportRequest{}); err != nil {
		return err
	}
	dieOnInterrupt()
	tree, err := c.read(env)
	if err == nil {
		err = tree.rehearse()
	}
	if err == nil {
		err = tree.checkRoom(ctx, env)
	}
	if err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	top, done := tree.znodes[0].Path, 0
	if c.DryRun {
		fmt.Fprintf(env.Stderr, "%d znodes at %s can be imported.\n", len(tree.znodes), Text(top))
		return nil
	}
	for _, batch := range tree.batches() {
		if _, err := api.ZKImport.Call(ctx, env.Client, batch); err != nil {
			return fmt.Errorf("the import stopped after %d of %d znodes; remove them with bigc zk rm -r, and run it again: %w", done, len(tree.znodes), err)
		}
		done += len(batch.Znodes)
	}
	fmt.Fprintf(env.Stderr, "Imported %d znodes at %s.\n", done, Text(top))
	return nil
}

func (c *ZKImport) read(env *Env) (tree subtree, err error) {
	switch {
	case c.From != nil:
		tree, err = readZooKeeper(c.From, cmp.Or(c.Path, "/"), c.AllowChanges)
	case c.File == "-":
		tree, err = readExport(env.Stdin)
	default:
		var file *os.File
		if file, err = os.Open(string(c.File)); err == nil {
			defer file.Close()
			tree, err = readExport(file)
		}
	}
	tree.znodes = slices.DeleteFunc(tree.znodes, func(z api.ZKRecord) bool { return c.Path != "" && !znode.Within(z.Path, c.Path) })
	if err == nil && len(tree.znodes) == 0 {
		err = fault.NotFound.Errorf("the source has nothing to copy at %s: check --path", cmp.Or(c.Path, "/"))
	}
	tree.countLatecomers()
	return tree, err
}

// countLatecomers brings a parent up to date with the children that were made after it was
// read. A sequence counter left behind would refuse every sequential create, for good.
func (t subtree) countLatecomers() {
	// A number further ahead than this is part of a name, such as a time, and no sequence number.
	const digits, reach = 10, 1 << 30
	type parent struct {
		*api.ZKRecord
		readAt int64
	}
	parents := make(map[string]parent, len(t.znodes))
	for i := range t.znodes {
		z := &t.znodes[i]
		if p, known := parents[znode.Parent(z.Path)]; known && z.Stat.Czxid > p.readAt {
			next := p.NextSequence()
			if n, err := strconv.ParseInt(z.Path[max(0, len(z.Path)-digits):], 10, 64); err == nil && n > next && n-next < reach {
				next = n
			}
			p.Sequence, p.Stat.Pzxid = next+1, max(p.Stat.Pzxid, z.Stat.Czxid)
		}
		parents[z.Path] = parent{z, z.Stat.Pzxid}
	}
}

// batches cuts the subtree into writes that hold up other clients only briefly.
func (t subtree) batches() (all []api.ZKImportRequest) {
	const most, overhead = 512 << 10, 256
	for rest := t.znodes; len(rest) > 0; {
		n := 0
		for size := 0; n < len(rest) && size < most; n++ {
			size += overhead + len(rest[n].Path) + len(rest[n].Data)
			for _, g := range rest[n].ACL {
				size += len(g.ID) + overhead/8
			}
		}
		all, rest = append(all, api.ZKImportRequest{Path: t.znodes[0].Path, Zxid: t.zxid, Znodes: rest[:n]}), rest[n:]
	}
	return all
}

// rehearse imports into an empty tree in memory, to meet any refusal before the first real write.
func (t subtree) rehearse() error {
	stage, top := znode.New(), t.znodes[0].Path
	for _, z := range t.znodes[1:] {
		if z.Path == top || !znode.Within(z.Path, top) {
			return fault.Invalid.Errorf("%s is not under the first znode, %s: keep the lines in their order", z.Path, top)
		}
	}
	apply := func(ops ...znode.Op) error {
		for _, op := range ops {
			if err := op.Vet(); err != nil {
				return err
			}
		}
		result, err := stage.Apply(state.Moment{}, znode.AppendWrite(nil, znode.Tenure{}, &znode.Identity{Rank: znode.Operator}, ops))
		if r, _ := result.(*znode.Result); err == nil && r.Refusal != "" {
			return ops[len(r.Done)].Explain(r.Refusal)
		}
		return err
	}
	for i := 1; i < len(top); i++ {
		if top[i] == '/' {
			if err := apply(znode.Op{Verb: znode.Create, Path: top[:i], ACL: znode.Open}); err != nil {
				return err
			}
		}
	}
	for _, batch := range t.batches() {
		if err := apply(batch.Ops()...); err != nil {
			return err
		}
	}
	return nil
}

// checkRoom makes sure that the import meets no znode but the root, and undoes no change to that.
func (t subtree) checkRoom(ctx context.Context, env *Env) error {
	top := t.znodes[0]
	page, err := api.ZKWalk.Call(ctx, env.Client, api.ZKWalkRequest{Path: top.Path, Whole: true, Alone: true})
	if errors.Is(err, fault.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	taken := func(path string) error {
		return fault.Exists.Errorf("%s exists here already: remove it with bigc zk rm -r, or choose another subtree with --path", path)
	}
	if top.Path != "/" {
		return taken(top.Path)
	}
	root := page.Znodes[0]
	if len(root.Data) > 0 && !bytes.Equal(root.Data, top.Data) || !slices.Equal(root.ACL.Grants(), znode.Open) && !slices.Equal(root.ACL, top.ACL) {
		return fault.Conflict.Errorf("this cluster's / has data or an ACL of its own, which would be lost: import each subtree with --path")
	}
	names, err := listZnode(ctx, env, api.ZKTarget{Path: "/"})
	for _, z := range t.znodes[1:] {
		if _, found := slices.BinarySearch(names, z.Path[1:]); found {
			return taken(z.Path)
		}
	}
	return err
}
