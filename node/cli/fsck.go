package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"bigc/consensus/fault"
	"bigc/node/api"
)

// FSCheck reports on replicas.
type FSCheck struct {
	Report
	Path   filePath `arg:"" default:"/" help:"A file or directory. Default: /"`
	Blocks bool     `help:"Show where every block lies, by rack, and not only those in trouble."`
}

// Help is shown by --help.
func (*FSCheck) Help() string {
	return `It shows what the NameNode knows, and reads no data. It exits with 1 if a block
has no replica that can be read.

Example:
    bigc fs fsck --blocks /data`
}

// FSHealth is fsck's report. Its numbers count blocks.
type FSHealth struct {
	// Missing blocks have no sound replica on a node that is up.
	Missing int `json:"missing"`
	// Corrupt blocks have a damaged replica that has not been replaced yet.
	Corrupt         int            `json:"corrupt"`
	UnderReplicated int            `json:"under_replicated"`
	Files           []api.FileInfo `json:"files"`
}

// Run implements the command.
func (c *FSCheck) Run(ctx context.Context, env *Env) error {
	health := FSHealth{Files: []api.FileInfo{}}
	err := walkFiles(ctx, env, api.FSListRequest{Path: string(c.Path), Blocks: true}, true, func(info api.FileInfo) error {
		if !info.Dir {
			health.add(info)
		}
		return nil
	})
	if hopeless(err) || err != nil && len(health.Files) == 0 {
		return err
	}
	if health.Missing > 0 {
		err = errors.Join(err, fault.Unavailable.Errorf("data is missing: start the nodes that are down (see `bigc status`), or restore the files from another copy"))
	}
	return errors.Join(c.Print(env, health, func(w io.Writer) { c.print(w, health) }), err)
}

func (h *FSHealth) add(file api.FileInfo) {
	h.Files = append(h.Files, file)
	for _, b := range file.Blocks {
		if len(b.Replicas) == 0 {
			h.Missing++
		} else if len(b.Replicas) < b.Wanted {
			h.UnderReplicated++
		}
		if len(b.Corrupt) > 0 {
			h.Corrupt++
		}
	}
}

func (c *FSCheck) print(w io.Writer, h FSHealth) {
	var blocks int
	var size Size
	for _, file := range h.Files {
		blocks, size = blocks+len(file.Blocks), size+Size(file.Size)
		heading := fmt.Sprintf("%s (%s, replication %d)\n", Text(file.Path), Size(file.Size), file.Replication)
		for i, b := range file.Blocks {
			if c.Blocks || len(b.Replicas) < b.Wanted || len(b.Corrupt) > 0 {
				fmt.Fprintf(w, "%s  block %d\t%s\t%s\n", heading, i, Size(b.Length), whereabouts(b))
				heading = ""
			}
		}
	}
	fmt.Fprintf(w, "%s, %s, %s: %d missing, %d corrupt, %d under-replicated\n",
		english.Plural(len(h.Files), "file", ""), english.Plural(blocks, "block", ""), size, h.Missing, h.Corrupt, h.UnderReplicated)
}

func whereabouts(b api.FileBlock) string {
	racks := map[string][]string{}
	for note, replicas := range map[string][]api.Replica{"": b.Replicas, " (down)": b.Offline, " (corrupt)": b.Corrupt} {
		for _, r := range replicas {
			racks[r.Rack] = append(racks[r.Rack], r.Addr+note)
		}
	}
	var columns []string
	for _, rack := range slices.Sorted(maps.Keys(racks)) {
		slices.Sort(racks[rack])
		columns = append(columns, Text(rack)+": "+strings.Join(racks[rack], ", "))
	}
	if len(b.Replicas) == 0 {
		columns = append(columns, "MISSING")
	}
	return strings.Join(columns, "\t")
}
