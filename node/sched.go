package node

import "bigc/sched/job"

func (n *Node) wireScheduler() error {
	_, err := n.openGroup("rm", job.NewMachine())
	return err
}
