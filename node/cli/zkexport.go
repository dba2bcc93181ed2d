package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"bigc/consensus/fault"
	"bigc/consensus/znode"
	"bigc/node/api"
)

// An export is lines of JSON: a record for each znode, parents first, and then its end,
// without which a file that was cut short would pass for a whole one.
type exportEnd struct {
	Znodes int   `json:"znodes"`
	Zxid   int64 `json:"zxid"`
}

type exportLine struct {
	api.ZKRecord
	End *exportEnd `json:"end"`
}

// maxExportLine has room for the largest znode and ACL.
const maxExportLine = 4 << 20

// subtree is copied znodes, parents first, and the last zxid of their tree.
type subtree struct {
	znodes []api.ZKRecord
	zxid   int64
}

// ZKExport writes an export.
type ZKExport struct {
	Path string `arg:"" optional:"" default:"/" help:"The top of the subtree. Default: /."`
}

// Help is shown by --help.
func (*ZKExport) Help() string {
	return `Writes a line of JSON for each znode, with its data, ACL, stat and sequence counter.
Ephemeral znodes and the cluster's own are left out.

Example:
    bigc zk export /app > app.jsonl`
}

// Run implements the command.
func (c *ZKExport) Run(ctx context.Context, env *Env) error {
	dieOnInterrupt()
	buffer := bufio.NewWriterSize(env.Stdout, 256<<10)
	out, end := json.NewEncoder(buffer), exportEnd{}
	err := walkZnodes(ctx, env, api.ZKWalkRequest{ZKTarget: zkTarget(c.Path), Whole: true}, func(page api.ZKWalkPage) error {
		if hidden := slices.DeleteFunc(page.Hidden, znode.Reserved); len(hidden) > 0 {
			return znode.ExplainRead(hidden[0], fault.Denied)
		}
		for _, z := range page.Znodes {
			if z.Stat.EphemeralOwner != 0 || znode.Reserved(z.Path) {
				continue
			}
			if slices.Contains(page.Masked, z.Path) {
				return errMasked(z.Path)
			}
			if err := out.Encode(z); err != nil {
				return err
			}
			end.Znodes++
		}
		end.Zxid = page.Zxid
		return nil
	})
	if err == nil && end.Znodes == 0 {
		return fault.Invalid.Errorf("%s is ephemeral or belongs to the cluster, so there is nothing to export: name another znode", c.Path)
	}
	if err != nil {
		return err
	}
	return errors.Join(out.Encode(map[string]exportEnd{"end": end}), buffer.Flush())
}

// errMasked refuses an ACL whose hashes the reader was not shown: its copy would lock the owners out.
func errMasked(path string) error {
	return fault.Denied.Errorf("the whole ACL of %s is shown only to its administrators: put the credentials of one in BIGC_ZK_AUTH", path)
}

func readExport(r io.Reader) (tree subtree, _ error) {
	lines := bufio.NewScanner(asText(r))
	lines.Buffer(make([]byte, 256<<10), maxExportLine)
	var end *exportEnd
	n := 1
	for ; lines.Scan(); n++ {
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		var line exportLine
		switch err := json.Unmarshal(text, &line); {
		case err != nil:
			return tree, fault.Invalid.Errorf("line %d is not as bigc zk export writes it: %v", n, err)
		case end != nil:
			return tree, fault.Invalid.Errorf("line %d comes after the end of the export: import one export at a time", n)
		case line.End != nil:
			end = line.End
		case line.Path == "" || line.Stat == api.ZnodeStat{}:
			return tree, fault.Invalid.Errorf("line %d lacks a path or a stat: give a file from bigc zk export", n)
		case !strings.HasPrefix(line.Path, "/"):
			return tree, fmt.Errorf("line %d: %w", n, znode.CheckPath(line.Path))
		case len(line.Data) != int(line.Stat.DataLength):
			return tree, fault.Invalid.Errorf("line %d has %d bytes of data, and its data_length is %d: correct one, or export again", n, len(line.Data), line.Stat.DataLength)
		default:
			tree.znodes = append(tree.znodes, line.ZKRecord)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return tree, fault.TooLarge.Errorf("line %d is longer than any znode's: give a file from bigc zk export", n)
	case err != nil:
		return tree, fmt.Errorf("read the export: %w", err)
	case end == nil:
		return tree, fault.Invalid.Errorf("the export has no end, so it was cut short: export again")
	case end.Znodes != len(tree.znodes):
		return tree, fault.Invalid.Errorf("the export has %d znodes, and its last line counts %d: correct the count, or export again", len(tree.znodes), end.Znodes)
	}
	tree.zxid = end.Zxid
	return tree, nil
}

// asText honours the byte order mark that an editor or PowerShell may have added.
func asText(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }
