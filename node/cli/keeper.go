package cli

import "bigc/sched/keeper"

// Keeper is the process that a node starts to be the parent of its tasks.
type Keeper struct {
	Dir  verbatim `arg:""`
	Stop bool     `help:"End the keeper and its tasks. Their node must have stopped."`
}

// Run keeps tasks until there are none, and no node.
func (c *Keeper) Run() error {
	if c.Stop {
		return keeper.Shutdown(keeper.Dir(c.Dir))
	}
	return keeper.Main(keeper.Dir(c.Dir))
}
