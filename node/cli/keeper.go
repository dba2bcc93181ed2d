package cli

import "bigc/sched/keeper"

// Keeper is the process that a node starts to be the parent of its tasks.
type Keeper struct {
	Dir verbatim `arg:""`
}

// Run keeps tasks until there are none, and no node.
func (c *Keeper) Run() error { return keeper.Main(keeper.Dir(c.Dir)) }
