package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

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

// FSHealth is fsck's report.
type FSHealth struct {
	Files []api.FileInfo `json:"files"`
	FSCounts
}

// FSCounts sums up a report. But for OpenFiles, its numbers count blocks.
type FSCounts struct {
	// Missing blocks have no sound replica on a node that is up.
	Missing int `json:"missing"`
	// Corrupt blocks have a damaged replica that has not been replaced yet.
	Corrupt         int `json:"corrupt"`
	UnderReplicated int `json:"under_replicated"`
	// Misplaced blocks have all their replicas in one rack, of several.
	Misplaced int `json:"misplaced"`
	OpenFiles int `json:"open_files"`

	files, blocks int
	size          Size
}

// Run implements the command. It prints each file as it comes, since there may be millions.
func (c *FSCheck) Run(ctx context.Context, env *Env) error {
	var counts FSCounts
	out := bufio.NewWriter(env.Stdout)
	err := walkFiles(ctx, env, api.FSListRequest{Path: string(c.Path), Blocks: true}, true, func(file api.FileInfo) error {
		if file.Dir {
			return nil
		}
		if counts.add(file); c.JSON {
			writeJSONFile(out, file, counts.files == 1)
		} else {
			c.printFile(out, file)
		}
		return nil
	})
	if hopeless(err) || err != nil && counts.files == 0 {
		return err
	}
	if counts.Missing > 0 {
		err = errors.Join(err, fault.Unavailable.Errorf("data is missing: start the nodes that are down (see `bigc status`), or restore the files from another copy"))
	}
	if c.JSON {
		counts.endJSON(out)
	} else {
		fmt.Fprintf(out, "%s, %s, %s: %d missing, %d corrupt, %d under-replicated, %d in one rack; %s\n",
			english.Plural(counts.files, "file", ""), english.Plural(counts.blocks, "block", ""), counts.size,
			counts.Missing, counts.Corrupt, counts.UnderReplicated, counts.Misplaced, english.Plural(counts.OpenFiles, "open file", ""))
	}
	return errors.Join(out.Flush(), err)
}

func (h *FSCounts) add(file api.FileInfo) {
	count := func(n *int, yes bool) {
		if yes {
			*n++
		}
	}
	h.files, h.blocks, h.size = h.files+1, h.blocks+len(file.Blocks), h.size+Size(file.Size)
	count(&h.OpenFiles, file.Open)
	for _, b := range file.Blocks {
		count(&h.Missing, len(b.Replicas) == 0)
		count(&h.UnderReplicated, len(b.Replicas) > 0 && len(b.Replicas) < b.Wanted && !b.Open)
		count(&h.Corrupt, len(b.Corrupt) > 0)
		count(&h.Misplaced, b.Misplaced)
	}
}

const openJSONFiles = `{"files": [`

func writeJSONFile(w io.Writer, file api.FileInfo, first bool) {
	before := ","
	if first {
		before = openJSONFiles
	}
	text, _ := json.Marshal(file)
	fmt.Fprintf(w, "%s\n  %s", before, text)
}

func (h *FSCounts) endJSON(w io.Writer) {
	if h.files == 0 {
		fmt.Fprint(w, openJSONFiles)
	}
	text, _ := json.Marshal(h)
	fmt.Fprintf(w, "\n], %s\n", text[len("{"):])
}

func (c *FSCheck) printFile(out io.Writer, file api.FileInfo) {
	var lines []string
	for i, b := range file.Blocks {
		if c.Blocks || len(b.Replicas) < b.Wanted || len(b.Corrupt) > 0 || b.Misplaced {
			lines = append(lines, fmt.Sprintf("  block %d\t%s\t%s\n", i, Size(b.Length), whereabouts(b)))
		}
	}
	note := ""
	if file.Open {
		note = ", open for writing"
	} else if len(lines) == 0 {
		return
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s (%s, replication %d%s)\n%s", Text(file.Path), Size(file.Size), file.Replication, note, strings.Join(lines, ""))
	_ = w.Flush() // out remembers a failure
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
	} else if b.Misplaced {
		columns = append(columns, "ONE RACK")
	}
	return strings.Join(columns, "\t")
}
