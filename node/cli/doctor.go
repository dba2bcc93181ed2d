package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"bigc/node/api"
)

// Doctor looks for trouble.
type Doctor struct{ Report }

// Help is shown by --help.
func (*Doctor) Help() string {
	return `It checks clocks, disks, file limits, ports, racks, versions, settings and blocks. It
works without a quorum, and exits with 1 if it finds anything.

Example:
    bigc doctor`
}

// Run implements the command.
func (c *Doctor) Run(ctx context.Context, env *Env) error {
	d, err := askWithin(ctx, env.Client, api.Doctor, 30*time.Second)
	if err != nil {
		return err
	}
	err = c.Print(env, d, func(w io.Writer) {
		fmt.Fprintf(w, "Nodes examined: %d. Findings: %d.\n", len(d.Nodes), len(d.Findings))
		printFindings(w, d.Findings)
	})
	if err == nil && len(d.Findings) > 0 {
		return ExitStatus(1)
	}
	return err
}

// Completion prints what makes the login shell complete bigc's commands and flags.
type Completion struct{}

// Help is shown by --help.
func (*Completion) Help() string {
	return "It is for your login shell: bash, zsh or fish.\n\nExample:\n    bigc completion >> ~/.bashrc"
}

// Run implements the command.
func (*Completion) Run(parsed *kong.Context) error {
	if err := new(kongplete.InstallCompletions).BeforeApply(parsed); err != nil {
		return fmt.Errorf("%w: for bash, put `complete -C bigc bigc` in ~/.bashrc", err)
	}
	return nil
}
